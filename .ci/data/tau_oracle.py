"""Says who gave each amount and identifier of an airline conversation.

It shares nothing with the Rust code, and is far narrower: it knows only the spellings that occur
in these conversations.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum

from harness import Json

Key = Decimal | str

DIGITS = r"\d+(?:,\d{3})*(?:\.\d+)?"
AMOUNT = re.compile(rf"\$({DIGITS})")
# A number on its own: no part of a word, a date or a time.
NUMBER = re.compile(rf"(?<![\w.])(?<!\d[-:])({DIGITS})(?!\w|[-:]\d)")
# Flight numbers and reservation codes, then the ids of users and payment methods.
IDENTIFIER = re.compile(r"\b((?=\w*\d)(?=\w*[A-Z])[A-Z0-9]{6}|[a-z]+(?:_[a-z]+)*_\d+)\b")


class Giver(Enum):
    OUTSIDE = "a tool, the system or the user"
    MODEL = "the model alone"


@dataclass(frozen=True)
class Mention:
    """An amount or identifier in the model's reply at `step`."""

    step: int
    span: tuple[int, int]
    key: Key
    giver: Giver


def key_of(text: str) -> Key:
    """What two spellings of one value have in common."""
    bare = text.strip("$-+ ")
    return Decimal(bare.replace(",", "")) if re.fullmatch(DIGITS, bare) else text.lower()


def keys(text: str) -> set[Key]:
    words = {word.lower() for word in re.findall(r"\w+", text) if not word.isdigit()}
    return {key_of(number) for number in NUMBER.findall(text)} | words


def mentions(messages: list[Json]) -> Iterator[Mention]:
    givers: dict[Key, Giver] = {}
    arguments: set[Key] = set()
    for step, message in enumerate(messages):
        text = message["content"] or ""
        if message["role"] == "assistant":
            for found in (*AMOUNT.finditer(text), *IDENTIFIER.finditer(text)):
                key = key_of(found[1])
                yield Mention(step, found.span(1), key, givers.setdefault(key, Giver.MODEL))
            # The airline's agent makes one call at a time.
            for call in message.get("tool_calls") or []:
                arguments = keys(" ".join(scalars(json.loads(call["function"]["arguments"]))))
        elif message["role"] == "tool":
            terms = [term for term in arguments if isinstance(term, Decimal)]
            given = all(givers.get(term) is Giver.OUTSIDE for term in terms)
            # A tool that only echoes its arguments, or adds up the model's own, confirms nothing.
            if given or message["name"] != "calculate":
                givers.update(dict.fromkeys(keys(text) - arguments, Giver.OUTSIDE))
        else:
            # Nor does a customer who repeats the model.
            for key in keys(text):
                givers.setdefault(key, Giver.OUTSIDE)


def scalars(value: Json) -> list[str]:
    if isinstance(value, dict):
        return scalars(list(value.values()))
    if isinstance(value, list):
        return [scalar for item in value for scalar in scalars(item)]
    return [str(value)]
