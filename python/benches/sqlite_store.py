"""Times HearsayDB beside LangGraph's SqliteStore, in one process. Use a release build."""

import argparse
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from beside import FOUND, fill, measure, report
from langgraph.store.sqlite import SqliteStore

import hearsaydb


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
        report(measure(ours, {"": default, " (WAL)": wal}, keys, options.rounds))


if __name__ == "__main__":
    main()
