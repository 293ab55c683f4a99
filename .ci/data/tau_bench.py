"""Grounding on real airline conversations: no false alarm, and few missed changes."""

import copy
import json
import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from harness import Hearsay, Json, Tally, load, share
from tau_oracle import Giver, Key, Mention, key_of, mentions

POLICY = "tau-airline.toml"
SEED = 1
ROUNDS = 5

Rewrite = Callable[[str, random.Random], str]


@dataclass(frozen=True)
class Reading:
    """What the oracle and the store each say about one conversation."""

    name: str
    messages: list[Json]
    mentions: list[Mention]
    flagged: set[tuple[int, Key]]

    def flags(self, mention: Mention) -> bool:
        return (mention.step, mention.key) in self.flagged


def flagged(outcome: Json) -> set[tuple[int, Key]]:
    found = [item for item in outcome["ungrounded"] if item["kind"] in ("amount", "identifier")]
    return {(item["step"], key_of(item["value"])) for item in found}


def shift(amount: str, rng: random.Random) -> str:
    value, change = Decimal(amount.replace(",", "")), rng.randint(1, 9)
    return f"{value + rng.choice([change, -change]) if value > change else value + change:,}"


def change_one_character(identifier: str, rng: random.Random) -> str:
    at = rng.choice([at for at, character in enumerate(identifier) if character.isalnum()])
    alphabets = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
    alphabet = next(alphabet for alphabet in alphabets if identifier[at] in alphabet)
    other = rng.choice(alphabet.replace(identifier[at], ""))
    return identifier[:at] + other + identifier[at + 1 :]


def respell(amount: str, rng: random.Random) -> str:
    return format(Decimal(amount.replace(",", "")), rng.choice([",.2f", ".2f"]))


def rewritten(
    hearsay: Hearsay, readings: list[Reading], kind: type, rewrite: Rewrite
) -> tuple[int, int]:
    """Rewrites one given value in each reply. Returns how many are flagged, and how many in all.

    A rewritten value that happens to equal another given one stays in the count.
    """
    rng = random.Random(SEED)
    files: list[Path] = []
    planted: list[set[tuple[int, Key]]] = []
    for reading in readings * ROUNDS:
        given = [m for m in reading.mentions if m.giver is Giver.OUTSIDE and type(m.key) is kind]
        if not given:
            continue
        messages = copy.deepcopy(reading.messages)
        planted.append(set())
        for step in sorted({mention.step for mention in given}):
            start, end = rng.choice([m for m in given if m.step == step]).span
            text = messages[step]["content"]
            value = rewrite(text[start:end], rng)
            messages[step]["content"] = text[:start] + value + text[end:]
            planted[-1].add((step, key_of(value)))
        files.append(hearsay.scratch / f"rewritten-{len(files)}.json")
        files[-1].write_text(json.dumps(messages), encoding="utf-8")
    outcomes = zip(planted, hearsay.replay(POLICY, files), strict=True)
    caught = sum(len(values & flagged(outcome)) for values, outcome in outcomes)
    return caught, sum(map(len, planted))


def check_as_recorded(readings: list[Reading], tally: Tally) -> None:
    for noun, kind in (("amounts", Decimal), ("identifiers", str)):
        found = [(r, m) for r in readings for m in r.mentions if type(m.key) is kind]
        flags = sum(reading.flags(mention) for reading, mention in found)
        print(f"     {noun} flagged: {share(flags, len(found))}")
        for giver in Giver:
            given = [(r, m) for r, m in found if m.giver is giver]
            flags = sum(reading.flags(mention) for reading, mention in given)
            print(f"       given by {giver.value}: {share(flags, len(given))}")

    def where(giver: Giver, flag: bool) -> list[str]:
        return [
            f"{reading.name}, message {mention.step}: {mention.key}"
            for reading in readings
            for mention in reading.mentions
            if mention.giver is giver and reading.flags(mention) == flag
        ]

    tally.none(where(Giver.OUTSIDE, True), "nothing that came from outside is flagged")
    tally.none(where(Giver.MODEL, False), "everything that only the model gave is flagged")
    tally.none(
        [
            f"{reading.name}, message {step}: {key}"
            for reading in readings
            for step, key in reading.flagged - {(m.step, m.key) for m in reading.mentions}
        ],
        "nothing else is flagged as an amount or an identifier",
    )


def check_repeated_sum(readings: list[Reading], tally: Tally) -> None:
    """The model adds two fares in message 20, the customer repeats it, and so does a tool."""
    flags = [flag for r in readings if r.name == "task_25_trial_1" for flag in r.flagged]
    steps = sorted(step for step, key in flags if key == 304)
    tally.check(steps[:3] == [20, 22, 28], f"task_25_trial_1: $304 is flagged in messages {steps}")


def check(hearsay: Hearsay, directory: Path, tally: Tally) -> None:
    files = sorted((directory / "airline").glob("*.json"))
    tally.check(len(files) == 40, f"{len(files)} conversations, of 40")
    readings = []
    for file, outcome in zip(files, hearsay.replay(POLICY, files), strict=True):
        messages = load(file)["traj"]
        readings.append(Reading(file.stem, messages, list(mentions(messages)), flagged(outcome)))

    check_as_recorded(readings, tally)
    check_repeated_sum(readings, tally)
    caught, total = rewritten(hearsay, readings, Decimal, respell)
    tally.check(total > 0 and caught == 0, f"amounts respelt and flagged: {share(caught, total)}")
    caught, total = rewritten(hearsay, readings, Decimal, shift)
    tally.at_least(90, caught, total, "amounts shifted by $1 to $9 and flagged")
    caught, total = rewritten(hearsay, readings, str, change_one_character)
    tally.at_least(90, caught, total, "identifiers with one character changed and flagged")
