"""What an adapter must still know in another process, kept in the run's own record.

These frameworks have no place on a message for a seal, and whoever holds a history can edit it.
So nothing in a history is believed, and the store says which messages the run has recorded.
"""

import json
from collections.abc import Mapping
from threading import Lock
from typing import Any

from .._recent import Recent
from .._run import Run

SOURCE = "agent.journal"


class _Copy:
    def __init__(self) -> None:
        self.lock = Lock()
        self.entries: dict[str, Any] = {}
        self.position = 0


_copies: Recent[_Copy] = Recent(1024)


class Journal:
    """A map of one run, as it was when it was opened, and with what this process has written."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._copy = _copies.get(run.id) or _Copy()
        _copies.put(run.id, self._copy)
        self._catch_up()

    def get(self, key: str) -> Any:
        return self._copy.entries.get(key)

    def values(self, prefix: str) -> list[Any]:
        with self._copy.lock:
            return [v for key, v in self._copy.entries.items() if v and key.startswith(prefix)]

    def write(self, entries: Mapping[str, object]) -> None:
        """`None` removes an entry. It is all withheld, so it taints nothing and sources nothing."""
        if changed := {key: value for key, value in entries.items() if self.get(key) != value}:
            self._run.observe(SOURCE, changed, trusted_only=True)
            self._catch_up()

    def _catch_up(self) -> None:
        """Reads only what was added, so that a step costs the same however long the run is."""
        log, copy, limit = self._run._store.operator(SOURCE)._native.log, self._copy, 2
        with copy.lock:
            while True:
                records = json.loads(log(self._run.id, SOURCE, limit))
                if len(records) < limit or records[0]["position"] <= copy.position:
                    break
                limit *= 8
            for record in records:
                if record["position"] > copy.position:
                    body = record["details"].get("body")
                    copy.entries.update(body if isinstance(body, dict) else {})
                    copy.position = record["position"]
