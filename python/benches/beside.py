"""The same work on HearsayDB and on LangGraph's stores.

The sides take turns, call by call, so that a noisy machine slows all alike.
"""

import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from time import perf_counter

from langgraph.store.base import BaseStore, PutOp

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


def fill(ours: hearsaydb.Store, theirs: Iterable[BaseStore], keys: int, per_key: int) -> None:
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
    ours: hearsaydb.Store, theirs: dict[str, BaseStore], keys: int, rounds: int, seed: int = 2
) -> dict[str, list[float]]:
    rng, operator = random.Random(seed), ours.operator("bench")

    # Both sides decode every item that they find.
    def lookup(topic: Key) -> list[object]:
        return [memory.fields for memory in operator.lookup(*topic, limit=FOUND)]

    def recall(run: hearsaydb.Run, topic: Key) -> list[object]:
        return [memory.fields for memory in run.recall(*topic, limit=FOUND).claims]

    def search(store: BaseStore, topic: Key) -> list[object]:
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
                "lookup": partial(lookup, anywhere()),
                "recall": partial(recall, run, anywhere()),
            }
            for suffix, store in theirs.items():
                calls[f"put{suffix}"] = partial(store.put, topic, name(rng), fields)
                calls[f"search{suffix}"] = partial(search, store, anywhere())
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
        for label in sorted(label for label in times if label.startswith(theirs)):
            print(f"{ours} / {label}: {median[ours] / median[label]:.2f}")
