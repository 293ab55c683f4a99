"""Ready-made tools by which a model files and recalls claims."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from ._context import current_run
from ._errors import Refused
from ._gate import not_run
from ._native import Policy
from ._replies import View
from ._run import Run

_TEXT = {"type": "string"}
_KEY = {
    "service": {**_TEXT, "description": "The exact name of the service or subject."},
    "fault_family": {**_TEXT, "description": "The exact name of the sort of problem."},
}


@dataclass(frozen=True, kw_only=True)
class MemoryTool:
    """A tool's definition. Call it with the model's arguments, and show the model the text."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of its arguments."""
    _work: Callable[[Run, dict[str, Any]], str]

    def __call__(self, /, **args: object) -> str:
        run = current_run()
        expected = self.parameters["properties"]
        if args.keys() != expected.keys() or not all(
            _fits(args[name], schema["type"]) for name, schema in expected.items()
        ):
            shape = ", ".join(f"{name} ({schema['type']})" for name, schema in expected.items())
            return not_run(f"{self.name} takes exactly these arguments: {shape}")
        try:
            return self._work(run, args)
        except Refused as refusal:
            return not_run(refusal)

    def __repr__(self) -> str:
        return f"<MemoryTool {self.name}>"


def memory_tools(policy: Policy, *, view: View) -> tuple[MemoryTool, MemoryTool]:
    """The tools `remember` and `recall`, which work on the current run.

    Args:
        policy: Its claim types give the schema of `remember`.
        view: What `recall` returns. The model cannot change it.
    """
    if view not in get_args(View):
        raise ValueError(f'the view is "all" or "clean", not {view!r}')
    if not (schemas := policy.claim_schemas):
        raise ValueError("the policy declares no claim type, so there is nothing to remember")

    def look_up(run: Run, args: dict[str, Any]) -> str:
        return run.recall(args["service"], args["fault_family"], view=view).text

    remember = MemoryTool(
        name="remember",
        description="Files a claim for later conversations. Quote a value where you can.",
        parameters=_object(
            **_KEY,
            type={**_TEXT, "enum": list(schemas)},
            fields={"type": "object", "anyOf": [_quotable(*item) for item in schemas.items()]},
            evidence={
                "type": "array",
                "items": _TEXT,
                "description": "The ids, from their labels, of the observations that it rests on.",
            },
        ),
        _work=_file,
    )
    recall = MemoryTool(
        name="recall",
        description="Gives the claims that were filed under a service and fault family.",
        parameters=_object(**_KEY),
        _work=look_up,
    )
    return remember, recall


def _file(run: Run, args: dict[str, Any]) -> str:
    key = args["service"], args["fault_family"]
    memory = run.claim(*key, args["type"], args["fields"], evidence=args["evidence"])
    flag = f' quarantined="{", ".join(memory.reasons)}"' if memory.quarantined else ""
    return f'[filed claim {memory.id} kind="{memory.kind}" origin="{memory.origin}"{flag}]'


def _fits(value: object, json_type: str) -> bool:
    if json_type == "array":
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, dict if json_type == "object" else str)


def _object(**properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _quotable(claim_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    quote = _object(
        quote={**_TEXT, "description": "The id of an observation."},
        path={**_TEXT, "description": "The dotted path of the value to copy from it."},
    )
    fields = {name: {"anyOf": [field, quote]} for name, field in schema["properties"].items()}
    return {**schema, "description": f"The fields of a {claim_type}.", "properties": fields}
