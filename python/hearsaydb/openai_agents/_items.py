"""The SDK's items, as what a model is shown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._adapters.conversation import Piece

Item = Mapping[str, Any]

_TEXTS = {"input_text": "text", "output_text": "text", "text": "text", "refusal": "refusal"}
# The SDK adds and drops these as it stores and replays an item, and no model reads them.
_BOOKKEEPING = {"id", "status", "provider_data", "created_by"}
_MODELS_OWN = {"message", "function_call", "reasoning", "configuration_update"}


def pieces_of(items: Sequence[Item]) -> list[Piece]:
    tools = {item.get("call_id"): item.get("name") for item in items if "name" in item}
    return [piece_of(item, tools.get(item.get("call_id"))) for item in items]


def piece_of(item: Item, tool: str | None = None) -> Piece:
    kind, role = item.get("type") or "message", item.get("role")
    if kind == "message" and role == "user":
        return Piece("user", _plain(item.get("content")))
    if kind == "message" and role in ("system", "developer"):
        return Piece("system", _plain(item.get("content")))
    if kind == "message":
        return Piece("model", _plain(item.get("content")))
    if kind == "function_call":
        return Piece("model", [item.get("name"), item.get("arguments")])
    if kind == "function_call_output":
        return Piece("result", _plain(item.get("output")), tool)
    return Piece("other", {k: v for k, v in item.items() if v and k not in _BOOKKEEPING})


def _plain(content: object) -> object:
    """One text, unless there is an image or the like."""
    if not isinstance(content, list):
        return content
    texts = [p.get(_TEXTS.get(p.get("type", ""))) if isinstance(p, dict) else p for p in content]
    return "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else content


def providers_work(items: Sequence[Item]) -> Iterator[object]:
    """The hosted tools' items in a reply, and the citations of a search that left no item."""
    for item in items:
        if item.get("type") not in _MODELS_OWN:
            yield piece_of(item).content
        elif item.get("type") == "message":
            yield from filter(None, (part.get("annotations") for part in item.get("content", ())))


def labelled(line: str, item: Item) -> Any:
    content = item["content"]
    if isinstance(content, str):
        return {**item, "content": f"{line}\n{content}"}
    return {**item, "content": [{"type": "input_text", "text": line}, *content]}
