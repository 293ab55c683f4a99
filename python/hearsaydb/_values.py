"""Values on their way in and out of the store. The native module calls these by name."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

loads = json.JSONDecoder(parse_float=Decimal).decode
"""Reads JSON, with a `Decimal` for each number that has a point or an exponent."""


def simplify(value: Any) -> object:
    """A built-in stand-in for a value, one level deep, or the value itself if it has none."""
    if isinstance(value, Enum):
        return simplify(value.value)
    if isinstance(value, str | bytes | bytearray | memoryview | type):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "__pydantic_serializer__"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, AbstractSet):
        # In a fixed order, or one call would be spelt differently in each process.
        return sorted(value, key=repr)
    if isinstance(value, Sequence):
        return list(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | PurePath):
        return str(value)
    return value


def timestamp(text: str) -> datetime:
    """Reads the store's times, which `fromisoformat` cannot before Python 3.11."""
    return datetime.strptime(
        text, "%Y-%m-%dT%H:%M:%S.%f%z" if "." in text else "%Y-%m-%dT%H:%M:%S%z"
    )
