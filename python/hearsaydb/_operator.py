"""What only an operator may do. It all works on a store that agents have open."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from . import _native
from ._native import DEFAULT_TENANT, Memory, Policy
from ._replies import Origin, View
from ._values import loads, timestamp


@dataclass(frozen=True, kw_only=True)
class Record:
    """One event of the log."""

    position: int
    id: str
    time: datetime
    kind: str
    run: str | None
    origin: Origin
    flags: list[str]
    summary: str
    details: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Review:
    """What waits for an operator, newest first."""

    claims: list[Memory]
    """Quarantined claims that nobody has endorsed."""
    approvals: list[Record]
    """The unapproved `ask` decisions of open runs."""


@dataclass(frozen=True, kw_only=True)
class TaintedField:
    """An untrusted field of an observation. An outsider may have written both parts."""

    path: str
    excerpt: str


@dataclass(frozen=True, kw_only=True)
class Why:
    """A record, and as `causes` the records that it rests on or was tainted by."""

    relation: str
    id: str
    kind: str
    origin: Origin
    flags: list[str]
    summary: str
    notes: list[str]
    fields: list[TaintedField]
    causes: list[Why]


@dataclass(frozen=True, kw_only=True)
class AllowedAction:
    """An action that the gate allowed. `id` is the decision's."""

    id: str
    run: str
    action: str
    args: dict[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Impact:
    """How far something spread: to claims, to open runs, and to actions that cannot be undone."""

    claims: list[str]
    runs: list[str]
    actions: list[AllowedAction]


@dataclass(frozen=True, kw_only=True)
class Verified:
    """The answer to `Operator.verify`. Save `head` outside the store, for the next check."""

    head: str
    events: int


class Operator:
    """Looks into a store, decides what the gate left to a person, and cleans up.

    Get one from `Store.operator`. An id may be shortened to its first digits.
    """

    def __init__(self, store: _native.Store, name: str) -> None:
        self._name = name
        self._native = _native.Operator(store, name)

    def lookup(
        self,
        service: str,
        fault_family: str,
        *,
        tenant: str = DEFAULT_TENANT,
        view: View = "all",
        limit: int = 10,
    ) -> list[Memory]:
        """The claims that a run would recall. No run records them, so keep them out of prompts."""
        return self._native.lookup(tenant, service, fault_family, view, limit)

    def show(self, id: str) -> Record:
        """Any record, revoked and superseded ones too."""
        return _record(loads(self._native.show(id)))

    def why(self, id: str) -> Why:
        """Explains a record's origin, through what it cites and what its run had in context."""
        return _why(loads(self._native.why(id)))

    def review(self, *, limit: int = 100) -> Review:
        """The latest quarantined claims and pending approvals."""
        claims, approvals = self._native.review(limit)
        return Review(claims=claims, approvals=[_record(ask) for ask in loads(approvals)])

    def approve(self, decision_id: str, *, reason: str) -> None:
        """Approves an `ask`: the same call in the same run is then allowed once, for a while."""
        self._native.approve(decision_id, reason)

    def endorse(self, claim_id: str, *, reason: str) -> Memory:
        """Vouches for a claim by writing a trusted copy. The original stays as it was."""
        return self._native.endorse(claim_id, reason)

    def impact(self, id: str | None = None, *, source: str | None = None) -> Impact:
        """What `revoke` would reach. It changes nothing."""
        return _impact(loads(self._native.impact(id, source)))

    def revoke(self, id: str | None = None, *, source: str | None = None, reason: str) -> Impact:
        """Revokes an observation, claim, run or source, and all that had it in context."""
        return _impact(loads(self._native.revoke(id, source, reason)))

    def erase(self, id: str, *, reason: str) -> Impact:
        """Revokes a record, and removes its content and that of all it reached from the file."""
        return _impact(loads(self._native.erase(id, reason)))

    def set_policy(self, policy: Policy, *, reason: str) -> None:
        """Sets the policy for runs that begin from now on. Nothing stored is relabelled."""
        self._native.set_policy(policy, reason)

    def verify(self, *, saved_head: str | None = None) -> Verified:
        """Checks the whole store, and that its log holds `saved_head`, or raises `StoreError`."""
        return Verified(**loads(self._native.verify(saved_head)))

    def __repr__(self) -> str:
        return f"<Operator {self._name!r}>"


def _record(answer: dict[str, Any]) -> Record:
    time = timestamp(answer.pop("time"))
    return Record(**answer, time=time)


def _why(answer: dict[str, Any]) -> Why:
    fields = [TaintedField(**field) for field in answer.pop("fields")]
    causes = [_why(cause) for cause in answer.pop("causes")]
    return Why(**answer, fields=fields, causes=causes)


def _impact(answer: dict[str, Any]) -> Impact:
    actions = [AllowedAction(**action) for action in answer.pop("actions")]
    return Impact(**answer, actions=actions)
