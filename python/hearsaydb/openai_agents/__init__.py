"""Protection for the OpenAI Agents SDK. It needs the extra `hearsaydb[openai-agents]`."""

from .._adapters import require as _require

_require("agents", "openai-agents")

from ._agent import protect  # noqa: E402
from ._tools import ask_of  # noqa: E402

__all__ = ["ask_of", "protect"]
