"""A capability for Pydantic AI. It needs the extra `hearsaydb[pydantic-ai]`."""

from .._adapters import require as _require

_require("pydantic_ai", "pydantic-ai")

from ._capability import Hearsay  # noqa: E402

__all__ = ["Hearsay"]
