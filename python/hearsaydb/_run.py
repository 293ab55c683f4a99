"""One model context."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, TypedDict

from . import _native
from ._context import holding, runs, threaded
from ._errors import Refused
from ._native import Memory, Policy
from ._replies import (
    Call,
    Compacted,
    Decision,
    Finding,
    Grounding,
    Observed,
    Origin,
    Reason,
    Recalled,
    Revealed,
    ScratchpadEntry,
    Ungrounded,
    View,
)
from ._values import loads

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._store import Store


class Scope(TypedDict, total=False):
    """What a run may touch. It is fixed when the run begins."""

    tenant: str
    """Whose memory the run files and recalls."""
    user: str
    """On whose behalf the run acts."""
    tools: Iterable[str]
    """The only sources and actions that the run may call."""
    resources: Mapping[str, Iterable[str]]
    """The only values that arguments of these names may have."""
    constraints: Iterable[str]
    """Texts that every compaction and restart gives back word for word."""
    fail_on_ungrounded: bool
    """Whether an ungrounded amount or identifier in a reply fails the run."""


class Run:
    """One model context: a fixed scope, and a record of all that the model was shown.

    Get one from `Store.begin`. Inside `with run:` it is the current run, and it is closed at the
    end. To keep it open for a later turn or another process, use `with run.active():`.
    """

    def __init__(self, store: Store, id: str) -> None:
        self._store = store
        self._id = id
        self._native = _native.Run(store._native, id)

    @property
    def id(self) -> str:
        """The id by which `Store.resume` finds it."""
        return self._id

    @property
    def origin(self) -> Origin:
        """The worst origin among all that it has been shown. It never improves."""
        return self._native.origin()

    @property
    def policy(self) -> Policy:
        """The policy that it began with, and keeps."""
        return self._native.policy()

    def observe(
        self,
        source: str,
        body: object,
        *,
        args: object = None,
        failed: bool = False,
        trusted_only: bool = False,
        allowed_by: Decision | str | None = None,
    ) -> Observed:
        """Records something from outside the model, and gives the text to show.

        Args:
            source: The tool's name, or `user` or `system`.
            body: What it gave.
            args: The call's arguments, by name. Readings and the scratchpad need them.
            failed: The call failed, so nothing in `body` is trusted.
            trusted_only: Shows the trusted fields only, and puts the rest behind a handle.
            allowed_by: The decision that allowed this very call. The run's origin at that moment
                then counts, so one result of parallel calls does not steer the others.
        """
        observing = (source, body, args, failed, trusted_only, decision_id(allowed_by))
        return Observed(**loads(self._native.observe(observing)))

    def reveal(self, handle: str) -> Revealed:
        """Shows withheld fields or a child's conclusion, and takes on their origin."""
        return Revealed(**loads(self._native.reveal(handle)))

    def claim(
        self,
        service: str,
        fault_family: str,
        claim_type: str,
        fields: object,
        *,
        evidence: Iterable[Observed | Memory | str] = (),
        supersedes: Memory | str | None = None,
    ) -> Memory:
        """Files a claim. The store computes its kind and origins.

        Args:
            service: With `fault_family`, the key that it is recalled by.
            fault_family: The other half of the key.
            claim_type: A type that the policy declares.
            fields: A mapping, dataclass or pydantic model. Any field may be an `Observed.quote`.
            evidence: At least one observation of this run, unless one is quoted, and any claims
                that the run recalled.
            supersedes: A claim under the same key, of no better standing, that this replaces.
        """
        content = (service, fault_family, claim_type, fields)
        replaced = None if supersedes is None else record_id(supersedes)
        return self._native.claim(content, record_ids(evidence), replaced)

    def recall(
        self, service: str, fault_family: str, *, view: View = "all", limit: int = 10
    ) -> Recalled:
        """Recalls claims of this run's tenant. The run takes on the origin of what it gets."""
        claims, text, run_origin = self._native.recall(service, fault_family, view, limit)
        return Recalled(claims=claims, text=text, run_origin=run_origin)

    def authorize(self, action: str, args: object = None) -> Decision:
        """Asks the gate whether a call may run, and logs the answer. An `allow` is one use."""
        answer = loads(self._native.authorize(action, args))
        reasons = [Reason(**reason) for reason in answer.pop("reasons")]
        return Decision(**answer, reasons=reasons)

    def ground(self, reply: str) -> Grounding:
        """Records a reply of the model, and lists the values in it that came from nowhere else."""
        answer = loads(self._native.ground(reply))
        ungrounded = [Ungrounded(**value) for value in answer.pop("ungrounded")]
        return Grounding(**answer, ungrounded=ungrounded)

    def scratchpad(self) -> dict[str, ScratchpadEntry]:
        """The fields that the policy's `[scratchpad]` names, as their sources last gave them."""
        return {
            name: ScratchpadEntry(
                value=entry["value"],
                origin=entry["origin"],
                evidence=entry["evidence"],
                call=Call(source=entry["source"], args=entry["args"]),
                age=timedelta(milliseconds=entry["age_ms"]),
            )
            for name, entry in loads(self._native.scratchpad()).items()
        }

    def compact(self, summary: str) -> Compacted:
        """Records the model's summary. The run, its origin and its scope stay as they are."""
        answer = loads(self._native.compact(summary))
        findings = [Finding(**finding) for finding in answer.pop("findings")]
        return Compacted(**answer, findings=findings)

    def child(self, **scope: Unpack[Scope]) -> Run:
        """Begins a run for a sub-agent, with this run's origin and at most its scope."""
        return Run(self._store, self._native.child(scope))

    def verifier(self, evidence: Iterable[Observed | str], **scope: Unpack[Scope]) -> Verifier:
        """Begins a child that gets only these observations, and so starts with their origin."""
        run, text = loads(self._native.verifier(scope, record_ids(evidence)))
        return Verifier(run=Run(self._store, run), text=text)

    def conclude(self, conclusion: str) -> str:
        """Closes a child run, and gives the handle by which its parent may reveal the text."""
        return self._native.conclude(conclusion)

    def restart(self) -> Restarted:
        """Begins a clean run from verified state, for a model with an empty context."""
        run, text, refetch, steered = loads(self._native.restart())
        return Restarted(
            run=Run(self._store, run),
            text=text,
            refetch=[Call(**call) for call in refetch],
            steered=[Call(**call) for call in steered],
        )

    def close(self) -> None:
        """Ends the run, if it is open. Its record stays, and every later call is refused."""
        try:
            self._native.close()
        except Refused as refusal:
            if refusal.code != "run_closed":
                raise

    aobserve = threaded(observe)
    aclaim = threaded(claim)
    arecall = threaded(recall)
    aauthorize = threaded(authorize)

    @contextmanager
    def active(self) -> Iterator[Run]:
        """Makes this the current run for a block, and leaves it open."""
        with holding(runs, (*runs.get(), self)):
            yield self

    def __enter__(self) -> Run:
        runs.set((*runs.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        self._leave()
        self.close()

    async def __aenter__(self) -> Run:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self._leave()
        await asyncio.to_thread(self.close)

    def _leave(self) -> None:
        # By identity, since generators can leave their blocks out of order.
        runs.set(tuple(run for run in runs.get() if run is not self))

    def __repr__(self) -> str:
        return f"<Run {self._id:.12}>"


@dataclass(frozen=True, kw_only=True)
class Verifier:
    """The answer to `Run.verifier`: the new run, and the text for its model."""

    run: Run
    text: str


@dataclass(frozen=True, kw_only=True)
class Restarted:
    """The answer to `Run.restart`: the new run, and the text for its model."""

    run: Run
    text: str
    refetch: list[Call]
    """The calls that wrote the trusted entries. A reading counts only once it is fetched again."""
    steered: list[Call]
    """The calls that a tainted run chose to make. They are not in `text`: the host decides."""


def record_id(record: Observed | Memory | str) -> str:
    return record.id if isinstance(record, Observed | Memory) else record


def record_ids(records: Iterable[Observed | Memory | str]) -> list[str]:
    if isinstance(records, str):
        raise TypeError("evidence takes a list of ids, not one str")
    return [record_id(record) for record in records]


def decision_id(decision: Decision | str | None) -> str | None:
    return decision.id if isinstance(decision, Decision) else decision
