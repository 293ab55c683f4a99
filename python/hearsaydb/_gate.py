"""The steps around a tool call, which the decorator and the middleware share."""

import reprlib
from dataclasses import dataclass
from typing import Any

from ._errors import Refused
from ._native import dumps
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

    def observe(self, result: object, *, failed: bool, trusted_only: bool) -> tuple[Observed, bool]:
        """Records the result, and tells whether it was taken whole.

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
            return record(result, failed), True
        except Refused as refusal:
            if refusal.code not in UNSTORABLE:
                raise
            note = f"the tool ran, but its result cannot be stored: {refusal}"
            return record({"error": note, "excerpt": excerpt(result)}, True), False

    def observe_exception(self, error: Exception, *, trusted_only: bool) -> Observed:
        body = {"error": type(error).__name__, "message": excerpt(error)}
        return self.observe(body, failed=True, trusted_only=trusted_only)[0]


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
