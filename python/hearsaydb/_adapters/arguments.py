"""A model's arguments, beside the schema of their tool.

Left to a framework, a model's slip would spend a use, and taint the run as a failed call.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .._errors import Refused
from .._gate import valid_unicode
from .._tool import Guard

# A validator writes these messages, and may quote what it has looked up.
_VALIDATORS_OWN = {"value_error", "assertion_error"}
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
# A value of any other type has come through a framework's validation.
_PLAIN = (str, int, float, bool, list, dict, type(None))


def misfit(tool: str, slips: Iterable[str]) -> Refused:
    message = f"the arguments do not fit {tool}: {'; '.join(slips)}"
    return Refused("malformed", valid_unicode(message))


def slips_among(errors: Iterable[Mapping[str, Any]]) -> list[str]:
    """Those errors of a validation that pydantic itself worded. Only they have a URL."""
    return [
        f"{'.'.join(map(str, error['loc'])) or 'the whole'}: {error['msg']}"
        for error in errors
        if "url" in error and error["type"] not in _VALIDATORS_OWN
    ]


def defaults_of(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {name: f["default"] for name, f in _properties(schema).items() if "default" in f}


def with_defaults(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The gate judges what the tool will get. `None`, where it is the default, means left out."""
    absent = {name for name, default in defaults.items() if default is None}
    whole = {**defaults, **given}
    return {name: value for name, value in whole.items() if value is not None or name not in absent}


def check(
    tool: str, given: Mapping[str, Any], schema: Mapping[str, Any], optional: Collection[str]
) -> None:
    """Refuses wrong names and plain types. What lies deeper is left to the tool."""
    fields = _properties(schema)
    required = schema.get("required") or ()
    slips = [f"{name}: it is missing" for name in required if name not in {*given, *optional}]
    for name, value in given.items():
        kinds = _kinds(fields.get(name, {}))
        fits = any(type(value) in _TYPES.get(kind, _PLAIN) for kind in kinds)
        if name not in fields and schema.get("additionalProperties") is False:
            slips.append(f"{name}: there is no such argument")
        elif type(value) in _PLAIN and not fits:
            slips.append(f"{name}: it must be of the type {' or '.join(kinds)}")
    if slips:
        raise misfit(tool, slips)


def check_ignored(tool: str, written: Collection[str], guards: Iterable[Guard]) -> None:
    """The decorator's `ignore` is for what the host fills in, so a model may not."""
    if taken := sorted({name for guard in guards for name in guard.ignored if name in written}):
        raise misfit(tool, [f"{name}: the host sets it, so leave it out" for name in taken])


def _kinds(field: Mapping[str, Any]) -> list[str]:
    """The type of a field, or of each of its choices, as an optional one has."""
    choices = field.get("anyOf")
    choices = choices if isinstance(choices, list) and choices else [field]
    return [str(one.get("type") if isinstance(one, Mapping) else None) for one in choices]


def _properties(schema: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    fields = schema.get("properties") or {}
    return {name: field if isinstance(field, Mapping) else {} for name, field in fields.items()}
