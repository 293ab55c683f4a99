"""The middleware that is listed after ours, and so stands between it and the tool or the model.

LangChain gives a hook one `handler` for all that follows, and no hook at the far end. But
that handler is a closure over the later hooks and the final step, so a copy of it can be given
another final step. If LangChain ever builds it otherwise, the order is refused.
"""

import inspect
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, TypeVar, cast

from .._errors import HearsayError

H = TypeVar("H", bound=Callable[..., Any])

_FACTORY = "langchain.agents.factory"
_BUILT_IN = "langchain.agents.middleware."
# The decorators' hooks are the host's code, and the emulator answers in a tool's place.
_NOT_PLAIN = {f"{_BUILT_IN}types", f"{_BUILT_IN}tool_emulator"}
_FINAL_STEPS = {"_execute_model_sync", "_execute_model_async"}


def _cells(function: Any) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _is_chain(handler: object) -> bool:
    is_langchains = isinstance(handler, FunctionType) and handler.__module__ == _FACTORY
    return is_langchains and getattr(handler, "__name__", None) not in _FINAL_STEPS


def _parts(function: Any, *names: set[str]) -> list[str]:
    found = [name for choices in names for name in choices & _cells(function).keys()]
    if len(found) != len(names):
        why = "with this version of LangChain, it cannot tell what later middleware runs"
        raise HearsayError("middleware_order", f"list HearsayMiddleware last: {why}")
    return found


def ending_in(handler: H, wrap: Callable[[H], H]) -> H:
    """The handler, with `wrap` applied to the step that really calls the tool or the model."""
    if not _is_chain(handler):
        return wrap(handler)
    _, final = _parts(handler, {"inner"}, {"execute", "handler"})
    cells = _cells(handler)
    cells[final] = CellType(wrap(cells[final].cell_contents))
    return cast(H, FunctionType(handler.__code__, handler.__globals__, closure=(*cells.values(),)))


def is_plain(handler: Callable[..., Any]) -> bool:
    """Whether all later hooks are LangChain's own, which run no tool and fetch no text."""
    if not _is_chain(handler):
        return True
    return _is_plain(_cells(handler)[_parts(handler, {"inner"})[0]].cell_contents)


def _is_plain(hook: Any) -> bool:
    if _is_chain(hook):
        parts = _parts(hook, {"outer"}, {"inner"})
        return all(_is_plain(_cells(hook)[part].cell_contents) for part in parts)
    module = str(getattr(inspect.unwrap(hook), "__module__", ""))
    return module.startswith(_BUILT_IN) and module not in _NOT_PLAIN
