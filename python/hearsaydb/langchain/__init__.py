"""Middleware for LangChain's `create_agent`. It needs the extra `hearsaydb[langchain]`."""

from importlib.util import find_spec as _find_spec

if _find_spec("langchain") is None:
    raise ImportError("hearsaydb.langchain needs LangChain: install hearsaydb[langchain]")

from ._middleware import HearsayMiddleware

__all__ = ["HearsayMiddleware"]
