"""A model's arguments, as a LangChain tool will read them."""

import inspect
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, Tool
from pydantic import AliasChoices, AliasPath, BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from .._adapters.arguments import defaults_of, misfit, slips_among


def arguments(call: ToolCall, tool: BaseTool | None) -> dict[str, Any]:
    """What the tool will get, by its parameters' names and with their defaults.

    A default of `None` means left out. Arguments that do not fit the tool are refused.
    """
    given = call["args"]
    if tool is None:
        return given
    defaults = defaults_of({"properties": tool.args})
    defaults = {name: default for name, default in defaults.items() if default is not None}
    schema = tool.args_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        _check(tool, schema, given)
        given = _without_aliases(schema, given)
    elif isinstance(tool, Tool) and len(given) == 1:
        # It passes its one argument by position, whatever the model called it.
        given = dict.fromkeys(_first_parameter(tool) or given, *given.values())
    return {**defaults, **given}


def _check(tool: BaseTool, schema: type[BaseModel], given: dict[str, Any]) -> None:
    try:
        schema.model_validate(given)
    except ValidationError as invalid:
        injected = schema.model_fields.keys() - tool.args.keys()
        own = (
            error for error in invalid.errors() if error["loc"] and error["loc"][0] not in injected
        )
        if slips := slips_among(own):
            raise misfit(tool.name, slips) from invalid
    except Exception:
        # A validator may need the injected arguments. It runs again with them.
        return


def _without_aliases(schema: type[BaseModel], given: dict[str, Any]) -> dict[str, Any]:
    named = dict(given)
    config = schema.model_config
    takes_names = config.get("validate_by_name") or config.get("populate_by_name")
    for name, field in schema.model_fields.items():
        if field.validation_alias is not None and not takes_names:
            named.pop(name, None)
        # Backwards, since pydantic takes the first alias that is there.
        for alias in reversed(_aliases(field)):
            if (value := alias.search_dict_for_path(given)) is not PydanticUndefined:
                if alias.path[0] not in schema.model_fields:
                    named.pop(str(alias.path[0]), None)
                named[name] = value
    return named


def _aliases(field: FieldInfo) -> list[AliasPath]:
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [AliasPath(one) if isinstance(one, str) else one for one in choices if one is not None]


def _first_parameter(tool: Tool) -> list[str]:
    function = tool.func or tool.coroutine
    try:
        return list(inspect.signature(function).parameters)[:1] if function else []
    except ValueError:
        return []
