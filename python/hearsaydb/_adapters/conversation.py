"""A framework's messages, as the current run records them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Lock
from typing import Literal

from .._context import caller, current_run, holding
from .._gate import Gated, label, observe_anyhow, observe_unseen
from .._run import Run
from .._values import simplify
from .journal import Journal

UNSEEN = "agent.unseen"
PROVIDER_TOOL = "agent.provider_tool"

_NOT_USERS: tuple[Literal["model", "result"], ...] = ("model", "result")
# Agents that one tool calls side by side must not each begin the call's child, and lose one.
_beginning = Lock()
# The answer that the host's code is now working on, and the id of the run whose model wrote it.
_answer: ContextVar[tuple[str, object] | None] = ContextVar("hearsaydb.answer", default=None)


@dataclass(frozen=True)
class Piece:
    """Something that a model is shown, without the ids and times that a framework adds."""

    role: Literal["user", "system", "model", "result", "other"]
    content: object
    """A `str` if it is text alone."""
    tool: str | None = None

    @property
    def key(self) -> str:
        return f"seen {digest([self.role, self.content])}"


def digest(value: object) -> str:
    def plain(value: object) -> object:
        return repr(value) if (simple := simplify(value)) is value else simple

    text = json.dumps(value, sort_keys=True, default=plain, skipkeys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Conversation:
    """It holds nothing that the store does not, so each hook opens its own."""

    def __init__(self) -> None:
        self.run, outer = current_run(), caller.get()
        # A model wrote the input of an agent that a tool calls, and not the user.
        self._has_user = outer is None
        if outer is not None and outer.run.id == self.run.id:
            with _beginning:
                self.run = child_of(outer.run, outer.decision.id) or _begin_child(outer)
        self.journal = Journal(self.run)

    def observe_turn(self, pieces: Sequence[Piece]) -> None:
        """Observes what the user has just said, at the end of a turn's input.

        That is the last message alone, since anything before it may have been put into the history
        since the last turn. A new run has no such past, so it may open with several.
        """
        speakers = ("user", "system")
        is_opening = not self.journal.get("begun") and all(p.role in speakers for p in pieces)
        said = [p for p in (pieces if is_opening else pieces[-1:]) if p.role in speakers]
        if (answer := _answer.get()) is not None:
            own = list(_texts_in(answer[1])) if answer[0] == self.run.id else []
            self.mark_seen(*(p for p in said if p.role == "user" and p.content in own))
        elif self._has_user:
            relayed = [piece for piece in said if self._is_relayed(piece)]
            self.mark_seen(*relayed)
            self.journal.write({p.key: self._observe("user", p) for p in said if p not in relayed})

    @contextmanager
    def answering(self, answer: object) -> Iterator[None]:
        """For the time that the host's code works on an answer. An agent it calls has no user."""
        with holding(_answer, (self.run.id, answer)):
            yield

    def observe_request(
        self, prompts: Iterable[tuple[Piece, bool]], pieces: Iterable[Piece]
    ) -> None:
        """Records all that a model is about to be shown.

        Each prompt comes with whether it is surely the host's. Any other is trusted only at the
        run's first request, since later it may quote what a tool fetched.
        """
        entries: dict[str, object] = {}
        is_first = not self.journal.get("begun")
        trusted = [(prompt, is_hosts or is_first) for prompt, is_hosts in prompts]
        for piece, is_trusted in [*trusted, *((piece, False) for piece in pieces)]:
            if piece.key in entries or self.has_seen(piece):
                continue
            if is_trusted:
                self._observe("system", piece)
            else:
                body = {"role": piece.role, "content": piece.content}
                observe_unseen(self.run, UNSEEN, body, piece.tool)
            entries[piece.key] = True
        self.journal.write({**entries, "begun": True})

    def observe_provider(self, used: Sequence[object]) -> None:
        """A tool that the provider runs passes no gate, and shows up only in the reply."""
        if used:
            observe_anyhow(self.run, PROVIDER_TOOL, used, failed=True)

    def has_seen(self, piece: Piece) -> bool:
        return bool(self.journal.get(piece.key))

    def mark_seen(self, *pieces: Piece) -> None:
        self.journal.write({piece.key: True for piece in pieces if not self.has_seen(piece)})

    def label_of(self, piece: Piece) -> str | None:
        """For a turn of the user, the line from which the model takes the id to cite."""
        return line if isinstance(line := self.journal.get(piece.key), str) else None

    def _is_relayed(self, piece: Piece) -> bool:
        """Whether it is a reply or a result of this run, which the host hands to another agent."""
        return any(self.has_seen(Piece(role, piece.content)) for role in _NOT_USERS)

    def _observe(self, source: str, piece: Piece) -> str:
        # An attachment is not the user's words, and nothing can tell who made it.
        is_text = isinstance(piece.content, str)
        line = label(observe_anyhow(self.run, source, piece.content, failed=not is_text))
        # A repeated turn keeps its first label, or the provider's cache of the prompt would miss.
        return self.label_of(piece) or line


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value := simplify(value), str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def child_of(run: Run, decision_id: str) -> Run | None:
    """The run of the agent that an allowed call has called, if it has called one."""
    found = Journal(run).get(f"child {decision_id}")
    return Run(run._store, found) if found else None


def _begin_child(outer: Gated) -> Run:
    child = outer.run.child()
    # It starts with the origin of the model that wrote these.
    words = [Piece("user", text) for text in outer.args.values() if isinstance(text, str)]
    Journal(child).write({piece.key: True for piece in words})
    Journal(outer.run).write({f"child {outer.decision.id}": child.id})
    return child
