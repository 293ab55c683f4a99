"""Middleware for LangChain's `create_agent`. It needs the extra `hearsaydb[langchain]`."""

from .._adapters import require as _require

_require("langchain", "langchain")

from ._middleware import HearsayMiddleware  # noqa: E402

__all__ = ["HearsayMiddleware"]
