"""The steps around a tool call, which the decorator and the frameworks' adapters share."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ._blocks import Content
from ._context import caller, holding
from ._errors import Refused
from ._native import Measured, dumps
from ._replies import Decision, Observed
from ._run import Run
from ._values import loads

UNSTORABLE = {"malformed", "too_large", "too_deep"}
_EXCERPT_CHARACTERS = 20_000


@dataclass(frozen=True)
class Gated:
    """A call that has been put before the gate."""

    run: Run
    name: str
    args: dict[str, Any]
    decision: Decision

    @classmethod
    def authorize(cls, run: Run, name: str, args: object) -> "Gated":
        # A copy, since the tool may change its arguments before its result is observed.
        copy = loads(dumps(args))
        return cls(run, name, copy, run.authorize(name, copy))

    @contextmanager
    def running(self) -> Iterator[None]:
        """For the time that the tool works."""
        with self.run.active(), holding(caller, self):
            yield

    def observe(self, result: object, *, failed: bool, trusted_only: bool) -> Observed:
        """Records the result.

        The tool has run by now, so a result that the store cannot take must not pass for no call.
        An excerpt is recorded in its place, as a failure, so that nothing in it is trusted.
        """

        def record(body: object, failed: bool) -> Observed:
            return self.run.observe(
                self.name,
                body,
                args=self.args,
                failed=failed,
                trusted_only=trusted_only,
                allowed_by=self.decision,
            )

        try:
            return record(Measured(result), failed)
        except Refused as refusal:
            if refusal.code not in UNSTORABLE:
                raise
            note = f"the tool ran, but its result cannot be stored: {refusal}"
            return record({"error": note, "excerpt": excerpt(result)}, True)

    def show(self, content: Content, *, failed: bool, trusted_only: bool) -> str | list[Any]:
        """Records a result that may have media, and gives what the model is to see of it."""
        if content.media and not trusted_only:
            # First, so that the fields are the latest reading. No policy trusts a failure.
            self.run.observe(self.name, content.kinds(), args={"media": True}, failed=True)
        text = self.observe(content.body, failed=failed, trusted_only=trusted_only).text
        return text if trusted_only else content.shown(text)

    def observe_exception(self, error: Exception, *, trusted_only: bool) -> Observed:
        body = {"error": type(error).__name__, "message": excerpt(error)}
        return self.observe(body, failed=True, trusted_only=trusted_only)


def observe_anyhow(run: Run, source: str, body: object, *, failed: bool = False) -> Observed:
    """Records a message's content. What the store cannot take whole is untrusted."""
    try:
        return run.observe(source, body, failed=failed)
    except Refused as refusal:
        if refusal.code not in UNSTORABLE:
            raise
        return run.observe(source, excerpt(body), failed=True)


def observe_unseen(run: Run, source: str, body: object, tool: object = None) -> None:
    """Taints a run with a message that it has no record of, and that may be a result of `tool`."""
    # As a failure, which no policy can declare to be trusted.
    observe_anyhow(run, source, body, failed=True)
    if isinstance(tool, str) and tool in run.policy.sources:
        # It may quote an error of that tool, and so be private, or be revoked with its source.
        run.observe(tool, "a message that may quote this tool", args={"seen": False}, failed=True)


def label(observed: Observed) -> str:
    """The first line of an observation's text, from which the model takes the id to cite."""
    return observed.text.partition("\n")[0]


def not_run(why: Decision | Refused | str) -> str:
    """The text for a model whose call was stopped."""
    return f"[the call was not made] {why}"


def excerpt(value: object) -> str:
    """The start of any value, as valid Unicode."""
    short = reprlib.Repr()
    short.maxlevel = 3
    short.maxdict = short.maxlist = short.maxtuple = short.maxset = 20
    short.maxstring = short.maxother = 1000
    try:
        text = str(value) if isinstance(value, str | Exception) else short.repr(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    return valid_unicode(text[:_EXCERPT_CHARACTERS])


def valid_unicode(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
