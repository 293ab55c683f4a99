"""Checks a new binary on stores that the released one wrote: `upgrade.py RELEASED NEW`."""

import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import history
from binary import CheckError, Json, Store, require

LISTINGS = [
    ["log", "--limit", "10000"],
    ["runs", "--limit", "10000"],
    ["review", "--limit", "10000"],
    ["recall", *history.KEY.values(), "--limit", "10000"],
    ["recall", *history.KEY.values(), "--clean"],
    ["policy", "show"],
    ["stats"],
]
MAY_CHANGE = {"summary", "text", "file_bytes"}


@dataclass(frozen=True)
class Upgrade:
    """The two binaries, and what the released one wrote."""

    released: Path
    new: Path
    original: Path
    export: bytes
    head: str
    calls: list[history.Call]

    def path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.original.parent)) / "store"

    def copy(self, binary: Path) -> Store:
        return Store(binary, Path(shutil.copy(self.original, self.path())))

    def imported(self) -> Store:
        store = Store(self.new, self.path())
        store.raw("init")
        store.raw("import", stdin=self.export)
        return store

    def require_the_same_answers(self, store: Store) -> None:
        wrong = []
        with store.apply() as pipe:
            for call in self.calls:
                reply = pipe.do("authorize", run=call.run, action=call.action, args=call.args)
                if (answer := (reply["decision"], reply["codes"][0])) != call.answer:
                    wrong.append(f"{call.action} {call.args} got {answer}, not {call.answer}")
        require(not wrong, "\n".join(wrong))
        store.raw("verify", "--head", self.head)


def require_kept(old: Json, new: Json, at: str) -> None:
    """`new` holds all of `old`, and may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            require(key in new, f"{at}/{key} is missing")
            if key not in MAY_CHANGE or at.endswith("/fields"):
                require_kept(value, new[key], f"{at}/{key}")
    elif isinstance(old, list) and isinstance(new, list):
        require(len(old) == len(new), f"{at} had {len(old)} items, and now has {len(new)}")
        for index, pair in enumerate(zip(old, new, strict=True)):
            require_kept(*pair, f"{at}/{index}")
    else:
        require(old == new, f"{at} was {old!r}, and is now {new!r}")


def the_release_gives_the_answers_expected_here(upgrade: Upgrade) -> None:
    upgrade.require_the_same_answers(upgrade.copy(upgrade.released))


def a_released_store_opens_whole(upgrade: Upgrade) -> None:
    old, new = upgrade.copy(upgrade.released), upgrade.copy(upgrade.new)
    for listing in LISTINGS:
        require_kept(old.json(*listing), new.json(*listing), listing[0])


def a_released_store_verifies(upgrade: Upgrade) -> None:
    head = upgrade.copy(upgrade.new).json("verify", "--head", upgrade.head)["head"]
    require(head == upgrade.head, "opening the store moved its head")


def uses_and_approvals_stay_as_they_were(upgrade: Upgrade) -> None:
    upgrade.require_the_same_answers(upgrade.copy(upgrade.new))


def the_export_is_the_released_one_byte_for_byte(upgrade: Upgrade) -> None:
    version = json.loads(upgrade.export.splitlines()[0])["hearsay_export"]["version"]
    require(version == 1, f"the release exported version {version}")
    store = upgrade.copy(upgrade.new)
    require(store.raw("export") == upgrade.export, "the exports differ")
    store.raw("compact")
    require(store.raw("export") == upgrade.export, "the exports differ after `compact`")


def the_released_export_imports_with_its_uses_and_approvals(upgrade: Upgrade) -> None:
    store = upgrade.imported()
    require(store.raw("export") == upgrade.export, "it is exported differently")
    upgrade.require_the_same_answers(store)


def a_released_process_fails_closed_once_the_new_binary_has_opened_its_file(
    upgrade: Upgrade,
) -> None:
    old = upgrade.copy(upgrade.released)
    new = Store(upgrade.new, old.path)
    with old.apply() as pipe:
        run = pipe.make("begin")
        child = pipe.make("begin", parent=run)
        seen = pipe.do("observe", run=run, source="ticket", body={"id": "T3"}, show="trusted")
        decision = pipe.do("authorize", run=run, action="page")["decision"]
        require(decision == "allow", "the release did not allow the call even before")
        before = old.raw("export")

        new.raw("stats")

        claim = {**history.KEY, "type": "cause", "fields": {"text": "x"}, "evidence": [seen["id"]]}
        writes: list[tuple[str, Json]] = [
            ("authorize", {"run": run, "action": "page"}),
            ("authorize", {"run": run, "action": "once", "args": {"to": "checkout"}}),
            ("begin", {}),
            ("begin", {"parent": run}),
            ("observe", {"run": run, "source": "user", "body": "Go on."}),
            ("reveal", {"run": run, "handle": seen["handle"]}),
            ("claim", {"run": run, **claim}),
            ("recall", {"run": run, **history.KEY}),
            ("ground", {"run": run, "text": "A reply."}),
            ("compact", {"run": run, "summary": "A summary."}),
            ("conclude", {"run": child, "text": "Done."}),
            ("restart", {"run": run}),
            ("close", {"run": run}),
        ]
        # Twice, since a process may open the file afresh after a fault.
        replies = [(op, pipe.ask(op, **fields)) for op, fields in writes * 2]
    done = {f"{op} {reply.get('decision', '')}".strip() for op, reply in replies if reply["ok"]}
    require(not done, f"the released process went on: {', '.join(sorted(done))}")
    require(new.raw("export") == before, "the released process wrote to the log")
    new.raw("verify")


CHECKS = [
    the_release_gives_the_answers_expected_here,
    a_released_store_opens_whole,
    a_released_store_verifies,
    uses_and_approvals_stay_as_they_were,
    the_export_is_the_released_one_byte_for_byte,
    the_released_export_imports_with_its_uses_and_approvals,
    a_released_process_fails_closed_once_the_new_binary_has_opened_its_file,
]


def main() -> int:
    released, new = (Path(argument).resolve() for argument in sys.argv[1:])
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        store = Store(released, Path(folder) / "store")
        calls = history.write(store)
        export, head = store.raw("export"), store.json("verify")["head"]
        upgrade = Upgrade(released, new, store.path, export, head, calls)
        for check in CHECKS:
            name = check.__name__.replace("_", " ")
            try:
                check(upgrade)
                print(f"ok   {name}")
            except CheckError as fault:
                print(f"FAIL {name}\n     {fault}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
