"""A LangGraph thread's run, and the proof of which messages that run has recorded.

Whoever can call a graph can write to its state, so nothing there is believed. The state holds
only the id of an *anchor*: an observation that names the thread and keeps a random key. Each
recorded message carries a *seal*, a MAC of its content under that key. A message that was edited,
injected or copied from another thread has no valid seal, and is observed as untrusted.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage, ToolMessage

from .._errors import NoRun, Refused
from .._gate import observe_unseen
from .._recent import Recent
from .._requests import Scope
from .._run import Run
from .._store import Store
from .._values import simplify

ANCHOR = "langchain.thread"
UNSEEN = "langchain.unseen"

_METADATA = "hearsay"
_SHOWN = (
    "content",
    "name",
    "additional_kwargs",
    "tool_calls",
    "invalid_tool_calls",
    "tool_call_id",
)

M = TypeVar("M", bound=BaseMessage)


def _as_checkpointed(value: object) -> object:
    """A checkpointer gives back a model or dataclass inside a message as a plain dict."""
    return repr(value) if (plain := simplify(value)) is value else plain


def _owner(scope: Scope) -> list[str | None]:
    return [scope.get("tenant"), scope.get("user")]


def _pin(scope: Scope) -> str | None:
    """A digest, since the gate takes the words in a call's arguments for the model's own."""
    key = [scope.get("service"), scope.get("fault_family")]
    return hashlib.sha256(json.dumps(key).encode()).hexdigest() if any(key) else None


def anchor(run: Run, thread_id: str, scope: Scope) -> str:
    """Ties a new run to a thread. No model sees these arguments, and no record shows the key."""
    key = secrets.token_hex(32)
    args = {"thread": thread_id, "owner": _owner(scope), "pin": _pin(scope), "key": key}
    return run.observe(ANCHOR, None, args=args, trusted_only=True).id


@dataclass(frozen=True, repr=False)
class Thread:
    run: Run
    _owner: list[str | None]
    """The tenant and the user that the host named when the thread began."""
    _pin: str | None
    _key: bytes
    _recorded: Recent[None]
    """The seals of recorded messages that cannot carry one, such as the system prompt."""

    @classmethod
    def open(cls, store: Store, anchor: object, thread_id: str, recorded: Recent[None]) -> Thread:
        stranger = NoRun("wrong_run", "the state names no run of this thread in this store")
        try:
            record = (operator := store.operator(ANCHOR)).show(str(anchor))
        except Refused as refusal:
            raise stranger from refusal
        args = record.details.get("args", {})
        key = operator._native.thread_key(record.id)
        if key is None or record.run is None or args.get("thread") != thread_id:
            raise stranger
        run = store.resume(record.run)
        return cls(run, args["owner"], args.get("pin"), bytes.fromhex(key), recorded)

    def check_scope(self, scope: Scope) -> None:
        if self._owner != _owner(scope):
            raise NoRun("wrong_run", "this thread began under another tenant or user")
        # The run would go on under its first key, and use that incident's proofs for this one.
        if self._pin is not None and _pin(scope) not in (None, self._pin):
            raise NoRun("wrong_run", "this thread began under another key; begin a new thread")

    def mac(self, message: BaseMessage | None, note: object = None) -> str:
        parts = [getattr(message, part, None) for part in ("type", "role", *_SHOWN)]
        text = json.dumps([parts, note], default=_as_checkpointed)
        return hmac.digest(self._key, text.encode(), "sha256").hex()[:32]

    def seal(self, message: M, note: dict[str, Any] | None = None) -> M:
        """A copy of a recorded message with its seal, which covers the note too."""
        mark = {"seal": self.mac(message, note or {}), **(note or {})}
        metadata = {**message.response_metadata, _METADATA: mark}
        return message.model_copy(update={"response_metadata": metadata})

    def note(self, message: BaseMessage) -> dict[str, Any] | None:
        """The note that the message was sealed with, or `None` if it has no valid seal."""
        mark = message.response_metadata.get(_METADATA)
        if not isinstance(mark, dict):
            return None
        note = dict(mark)
        seal = ascii(note.pop("seal", None))
        return note if hmac.compare_digest(seal, ascii(self.mac(message, note))) else None

    def has_seen(self, message: BaseMessage) -> bool:
        return self.note(message) is not None or self.mac(message) in self._recorded

    def mark_seen(self, message: BaseMessage) -> None:
        self._recorded.put(self.mac(message), None)

    def record_unseen(self, messages: Iterable[BaseMessage]) -> None:
        """Taints the run with each message that it has no record of."""
        for message in messages:
            if not self.has_seen(message):
                shown = {part: value for part in _SHOWN if (value := getattr(message, part, None))}
                tool = message.name if isinstance(message, ToolMessage) else None
                observe_unseen(self.run, UNSEEN, {"type": message.type, **shown}, tool)
                self.mark_seen(message)
