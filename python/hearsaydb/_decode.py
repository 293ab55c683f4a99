"""The library's replies as this package's types."""

from datetime import timedelta
from typing import Any

from ._native import Memory
from ._replies import (
    Call,
    Compacted,
    Decision,
    Finding,
    Grounding,
    Reason,
    Recalled,
    Remedy,
    ScratchpadEntry,
    Ungrounded,
)
from ._values import loads, timestamp


def answer(reply: str) -> dict[str, Any]:
    fields: dict[str, Any] = loads(reply)
    del fields["ok"]
    return fields


def recalled(reply: tuple[list[Memory], str]) -> Recalled:
    claims, rest = reply
    fields = loads(rest)
    remedies = [Remedy(**dated(remedy)) for remedy in fields["remedies"]]
    return Recalled(**fields | {"claims": claims, "remedies": remedies})


def dated(remedy: dict[str, Any]) -> dict[str, Any]:
    times = {key: remedy[key] and timestamp(remedy[key]) for key in ("last_worked", "last_failed")}
    return remedy | times


def decision(reply: str) -> Decision:
    fields = answer(reply)
    pairs = zip(fields["codes"], fields["reasons"], strict=True)
    reasons = [Reason(code=code, message=message) for code, message in pairs]
    return Decision(id=fields["id"], verdict=fields["decision"], reasons=reasons)


def grounding(reply: str) -> Grounding:
    fields = answer(reply)
    ungrounded = [Ungrounded(**value) for value in fields.pop("ungrounded")]
    return Grounding(**fields, ungrounded=ungrounded)


def scratchpad(reply: str) -> dict[str, ScratchpadEntry]:
    return {
        name: ScratchpadEntry(
            value=entry["value"],
            origin=entry["origin"],
            evidence=entry["evidence"],
            call=Call(source=entry["source"], args=entry["args"]),
            age=timedelta(milliseconds=entry["age_ms"]),
        )
        for name, entry in answer(reply)["fields"].items()
    }


def compacted(reply: str) -> Compacted:
    fields = answer(reply)
    findings = [Finding(**finding) for finding in fields.pop("findings")]
    return Compacted(**fields, findings=findings)
