"""The reads of one reply, observed with one commit.

A read that has its result waits for the others that are running, and the last records them all.
Each is still on disk before LangChain gets it.
"""

import asyncio
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from threading import Lock

from .._errors import Refused
from .._gate import Gated
from .._native import Measured
from .._replies import Observed

# For the reads that are running. Beside a tool this slow, one more commit costs nothing.
_LONGEST_WAIT = 0.5
# For one that has not started, and may be waiting for the very thread that waits for it.
_WAIT_FOR_A_START = 0.02


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a read gave."""

    gated: Gated
    body: object
    failed: bool
    trusted_only: bool
    observed: Future[Observed | None] = field(default_factory=Future)
    """`None` if the store refused the batch, so that each must be observed by itself."""


class Reads:
    def __init__(self, count: int) -> None:
        self._lock = Lock()
        self._unstarted = count
        self._running = 0
        self._changed = time.monotonic()
        self._waiting: list[Outcome] = []

    def start(self) -> None:
        with self._lock:
            self._unstarted -= 1
            self._running += 1

    def stop(self, outcome: Outcome | None = None) -> None:
        with self._lock:
            self._running -= 1
            self._changed = time.monotonic()
            self._waiting += [outcome] if outcome else []

    def observe(self, outcome: Outcome) -> Observed | None:
        since = time.monotonic()
        self.stop(outcome)
        try:
            while self._waits(outcome, since):
                wait([outcome.observed], _WAIT_FOR_A_START / 4)
        finally:
            self._record(outcome)
        return outcome.observed.result()

    async def aobserve(self, outcome: Outcome) -> Observed | None:
        since = time.monotonic()
        self.stop(outcome)
        observed = asyncio.wrap_future(outcome.observed)
        try:
            while self._waits(outcome, since):
                await asyncio.wait([observed], timeout=_WAIT_FOR_A_START / 4)
        finally:
            await asyncio.to_thread(self._record, outcome)
        return await asyncio.shield(observed)

    def _waits(self, outcome: Outcome, since: float) -> bool:
        now = time.monotonic()
        with self._lock:
            may_start = self._unstarted > 0 and now - self._changed < _WAIT_FOR_A_START
            is_early = (self._running > 0 or may_start) and now - since < _LONGEST_WAIT
            return is_early and outcome in self._waiting

    def _record(self, own: Outcome) -> None:
        with self._lock:
            if own not in self._waiting:
                return
            outcomes, self._waiting = self._waiting, []
        try:
            for outcome, observed in zip(outcomes, _observe_all(outcomes), strict=True):
                outcome.observed.set_result(observed)
        except BaseException as error:
            for outcome in outcomes:
                outcome.observed.set_exception(error)


def _observe_all(outcomes: list[Outcome]) -> list[Observed | None]:
    try:
        with outcomes[0].gated.run._store.transaction() as transaction:
            pending = [
                transaction.observe(
                    outcome.gated.run,
                    outcome.gated.name,
                    Measured(outcome.body),
                    args=outcome.gated.args,
                    failed=outcome.failed,
                    trusted_only=outcome.trusted_only,
                    allowed_by=outcome.gated.decision,
                )
                for outcome in outcomes
            ]
    except Refused:
        return [None] * len(outcomes)
    return [answer.result() for answer in pending]
