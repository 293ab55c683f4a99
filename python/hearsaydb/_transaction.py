"""Several calls with one commit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from . import _native
from ._errors import Refused
from ._native import Memory
from ._replies import Decision, Observed
from ._run import Run, decision_id, record_id, record_ids
from ._values import loads, simplify

T = TypeVar("T")


class Pending(Generic[T]):
    """An answer that is held back until its transaction has committed."""

    def __init__(self, answers: list[T], number: int) -> None:
        self._answers = answers
        self._number = number

    def result(self) -> T:
        """The answer. It is refused before the commit, and for good if there was none."""
        if not self._answers:
            raise Refused("not_committed", "the transaction of this answer has not committed")
        return self._answers[self._number]

    def __repr__(self) -> str:
        return f"<Pending {self.result()!r}>" if self._answers else "<Pending>"


class PendingObservation(Pending[Observed]):
    """An observation that claims of the same transaction may cite and quote."""

    def quote(self, path: str) -> object:
        """As `Observed.quote`."""
        return _Quote(self, path)


class _Quote(NamedTuple):
    observation: PendingObservation
    path: str


class Transaction:
    """The queue of `Store.transaction`. It holds no lock, so a slow block stalls nobody."""

    def __init__(self) -> None:
        self._batch: _native.Batch | None = _native.Batch()
        self._observed: list[Observed] = []
        self._filed: list[Memory] = []

    def observe(
        self,
        run: Run,
        source: str,
        body: object,
        *,
        args: object = None,
        failed: bool = False,
        trusted_only: bool = False,
        allowed_by: Decision | str | None = None,
    ) -> PendingObservation:
        """As `Run.observe`."""
        observing = (source, body, args, failed, trusted_only, decision_id(allowed_by))
        return PendingObservation(self._observed, self._open().observe(run.id, observing))

    def claim(
        self,
        run: Run,
        service: str,
        fault_family: str,
        claim_type: str,
        fields: object,
        *,
        evidence: Iterable[PendingObservation | Observed | Memory | str] = (),
        supersedes: Memory | str | None = None,
    ) -> Pending[Memory]:
        """As `Run.claim`."""
        given = list(evidence)
        cites = [self._number(item) for item in given if isinstance(item, PendingObservation)]
        stored = record_ids(item for item in given if not isinstance(item, PendingObservation))
        quotes = []
        if isinstance(fields := simplify(fields), dict):
            for name, value in fields.items():
                if isinstance(value, _Quote):
                    quotes.append((name, self._number(value.observation), value.path))
            fields = {key: value for key, value in fields.items() if not isinstance(value, _Quote)}
        content = (service, fault_family, claim_type, fields)
        replaced = None if supersedes is None else record_id(supersedes)
        number = self._open().claim(run.id, content, stored, replaced, cites, quotes)
        return Pending(self._filed, number)

    def _number(self, observation: PendingObservation) -> int:
        if observation._answers is not self._observed:
            raise ValueError("that observation is of another transaction; cite its result()")
        return observation._number

    def _open(self) -> _native.Batch:
        if self._batch is None:
            raise ValueError("the transaction has ended")
        return self._batch

    def _commit(self, store: _native.Store) -> None:
        observed, filed = self._open().commit(store)
        self._observed.extend(Observed(**answer) for answer in loads(observed))
        self._filed.extend(filed)

    def _end(self) -> None:
        self._batch = None
