"""Times HearsayDB beside LangGraph's SqliteStore, in one process. Use a release build.

The two sides take turns, call by call, so that a noisy machine slows both alike.
"""

import argparse
import random
import sqlite3
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from time import perf_counter

from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

import hearsaydb

FOUND = 10
WORDS = ["pool", "disk", "cache", "queue", "replica", "lock", "index", "quota", "slow", "full"]

Key = tuple[str, str]


def key(number: int) -> Key:
    return f"service-{number // 10:05}", f"fault-{number % 10}"


def lesson(rng: random.Random) -> dict[str, str]:
    return {name: " ".join(rng.choices(WORDS, k=12)) for name in ("cause", "remedy")}


def name(rng: random.Random) -> str:
    return rng.randbytes(16).hex()


def fill(ours: hearsaydb.Store, theirs: list[SqliteStore], keys: int, per_key: int) -> None:
    """Each round files once under every key, so one key's items are not neighbours in the file."""
    rng = random.Random(1)
    for _ in range(per_key):
        items = [(key(number), lesson(rng)) for number in range(keys)]
        with ours.begin() as run, ours.transaction() as tx:
            seen = tx.observe(run, "get_metrics", {"p99_ms": 4100})
            for topic, fields in items:
                tx.claim(run, *topic, "root_cause", fields, evidence=[seen])
        for store in theirs:
            # In parts, since SQLite limits the variables of one statement.
            for start in range(0, keys, 1000):
                part = items[start : start + 1000]
                store.batch([PutOp(topic, name(rng), fields) for topic, fields in part])


def measure(
    ours: hearsaydb.Store, default: SqliteStore, wal: SqliteStore, keys: int, rounds: int
) -> dict[str, list[float]]:
    rng, operator = random.Random(2), ours.operator("bench")

    # Both sides decode every item that they find.
    def lookup(topic: Key) -> list[object]:
        return [memory.fields for memory in operator.lookup(*topic, limit=FOUND)]

    def recall(run: hearsaydb.Run, topic: Key) -> list[object]:
        return [memory.fields for memory in run.recall(*topic, limit=FOUND).claims]

    def search(store: SqliteStore, topic: Key) -> list[object]:
        return [item.value for item in store.search(topic, limit=FOUND)]

    def anywhere() -> Key:
        return key(rng.randrange(keys))

    times = defaultdict(list)
    for _ in range(rounds):
        # A new run each round, or a recall that showed nothing new would skip its commit.
        with ours.begin() as run:
            evidence = [run.observe("get_metrics", {"p99_ms": 4100})]
            topic, fields = anywhere(), lesson(rng)
            calls: dict[str, Callable[[], object]] = {
                "claim": partial(run.claim, *topic, "root_cause", fields, evidence=evidence),
                "put": partial(default.put, topic, name(rng), fields),
                "put (WAL)": partial(wal.put, topic, name(rng), fields),
                "lookup": partial(lookup, anywhere()),
                "recall": partial(recall, run, anywhere()),
                "search": partial(search, default, anywhere()),
                "search (WAL)": partial(search, wal, anywhere()),
            }
            for label in rng.sample(list(calls), len(calls)):
                start = perf_counter()
                found = calls[label]()
                times[label].append(perf_counter() - start)
                if isinstance(found, list) and len(found) != FOUND:
                    raise RuntimeError(f"{label} found {len(found)} items, not {FOUND}")
    return times


def report(times: dict[str, list[float]]) -> None:
    median = {label: statistics.median(taken) for label, taken in times.items()}
    for label in sorted(times):
        tail = statistics.quantiles(times[label], n=10)[-1]
        print(f"{label:<14} median {median[label] * 1e6:7.0f} us   p90 {tail * 1e6:7.0f} us")
    for ours, theirs in [("claim", "put"), ("lookup", "search"), ("recall", "search")]:
        plain, wal = (median[ours] / median[label] for label in (theirs, f"{theirs} (WAL)"))
        print(f"{ours} / {theirs}: {plain:.2f}, and {wal:.2f} with WAL")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--per-key", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--folder", help="where to put the files; it must be on a real disk")
    options = parser.parse_args()
    if not FOUND <= options.per_key <= options.items or options.rounds < 2:
        parser.error(f"it takes at least {FOUND} items under each key, and 2 rounds")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        ours = stack.enter_context(hearsaydb.Store(folder / "bench.hearsay"))
        default = stack.enter_context(SqliteStore.from_conn_string(str(folder / "default.sqlite")))
        tuned = sqlite3.connect(folder / "wal.sqlite", isolation_level=None)
        stack.enter_context(closing(tuned))
        tuned.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        wal = SqliteStore(tuned)
        for store in (default, wal):
            store.setup()

        keys = options.items // options.per_key
        fill(ours, [default, wal], keys, options.per_key)
        print(f"{keys} keys of {options.per_key} items, SQLite {sqlite3.sqlite_version}")
        for file in ("bench.hearsay", "default.sqlite"):
            print(f"{file:<14} {(folder / file).stat().st_size / 1e6:.0f} MB")
        report(measure(ours, default, wal, keys, options.rounds))


if __name__ == "__main__":
    main()
