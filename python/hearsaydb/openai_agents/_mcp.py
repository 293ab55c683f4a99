"""What the SDK drops of an MCP result: whether it is an error, and its structured content."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool
from agents.mcp import MCPToolCustomDataContext

from .._blocks import Content
from .._context import holding

_outcomes: ContextVar[list[MCPToolCustomDataContext]] = ContextVar("hearsaydb.mcp")


class _Extractor:
    """A server's `custom_data_extractor` is the one hook that is told both."""

    def __init__(self, own: Any) -> None:
        self._own = own

    async def __call__(self, outcome: MCPToolCustomDataContext) -> Any:
        _outcomes.get([]).append(outcome)
        data = self._own(outcome) if self._own else None
        return await data if inspect.isawaitable(data) else data


def watch(tool: FunctionTool) -> None:
    server: Any = tool._mcp_server_ref() if tool._mcp_server_ref else None
    own = getattr(server, "custom_data_extractor", None)
    if server is not None and not isinstance(own, _Extractor):
        server.custom_data_extractor = _Extractor(own)


@contextmanager
def listening() -> Iterator[list[MCPToolCustomDataContext]]:
    with holding(_outcomes, outcomes := list[MCPToolCustomDataContext]()):
        yield outcomes


def content_of(
    tool: FunctionTool, result: object, outcomes: list[MCPToolCustomDataContext]
) -> tuple[Content, bool]:
    """Any tool's result, and whether it may be a server's error."""
    is_block = isinstance(result, dict) and result.keys() == {"type", "text"}
    blocks = [result] if is_block else result
    if tool._mcp_server_ref is None:
        return Content.of(blocks), False
    if not outcomes or outcomes[-1].is_error:
        return Content.of(blocks), True
    return Content.of(blocks, outcomes[-1].structured_content), False


def as_sent(tool: FunctionTool, text: str) -> str:
    """The SDK takes out the nulls that it had a strict schema ask for."""
    normalize = getattr(tool._mcp_server_ref, "normalize_arguments", None)
    return str(normalize(text)) if normalize else text


def may_omit(tool: FunctionTool) -> list[str]:
    """A strict schema requires every argument, and only the server knows which it needs."""
    is_strict = tool._mcp_server_ref is not None and tool.strict_json_schema
    return list(tool.params_json_schema.get("properties", ())) if is_strict else []
