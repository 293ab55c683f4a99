"""Times HearsayDB beside LangGraph's PostgresStore. Use a release build.

`cargo bench --bench fleet -- langgraph` starts a server and runs this. Its arguments are URLs of
one new store, by routes of different delay.
"""

import sys

import psycopg
from beside import fill, measure, report
from langgraph.store.postgres import PostgresStore

import hearsaydb

KEYS, PER_KEY, ROUNDS = 200, 100, 500


def main() -> None:
    for route, url in enumerate(sys.argv[1:], 1):
        database = url.partition("?")[0]
        with hearsaydb.Store(url) as ours, PostgresStore.from_conn_string(database) as theirs:
            if route == 1:
                theirs.setup()
                fill(ours, [theirs], KEYS, PER_KEY)
                with psycopg.connect(database) as connection:
                    connection.execute("ANALYZE")
            print(f"\nroute {route}: {KEYS} keys of {PER_KEY} items")
            # With one seed, the second route would repeat the first's claims.
            report(measure(ours, {"": theirs}, KEYS, ROUNDS, seed=route + 1))


if __name__ == "__main__":
    main()
