"""The memory tools in OpenAI's strict mode, where every property is required."""

import copy

import jsonschema
import pytest
from agents.strict_schema import ensure_strict_json_schema

from hearsaydb import Policy, Store, memory_tools

KEY = {"service": "checkout", "fault_family": "slow"}
POLICY = """
sources.user.trusted = ["*"]
claims.cause.fields = { text = "text", since = "timestamp?" }
claims.baseline.fields = { p99_ms = "integer", mood = ["up", "down"] }
"""


@pytest.mark.parametrize("pinned", [False, True])
def test_calls_fit_the_strict_schemas_and_are_taken(pinned):
    store, key = Store.in_memory(policy=Policy(POLICY)), {} if pinned else KEY
    remember, recall = memory_tools(store.policy, view="all", pinned=pinned)

    def strictly(tool, **args):
        jsonschema.validate(key | args, ensure_strict_json_schema(copy.deepcopy(tool.parameters)))
        return tool(**key | args)

    def file(kind, fields, supersedes=None):
        return strictly(
            remember, type=kind, fields=fields, evidence=[seen.id], supersedes=supersedes
        )

    with store.begin(**KEY if pinned else {}) as run:
        seen = run.observe("user", {"cause": "a full pool", "p99_ms": 120})
        first = file("cause", {"text": "the disk", "since": None}).split()[2]
        assert 'kind="fact"' in file("cause", {"text": seen.quote("cause"), "since": None}, first)
        assert file("baseline", {"p99_ms": 120, "mood": "up"}).startswith("[filed claim ")
        assert strictly(recall, type=None).count("[claim ") == 2
        assert strictly(recall, type="cause").endswith('> {"text":"a full pool"}')
        with pytest.raises(jsonschema.ValidationError):
            file("cause", {"text": None, "since": None})


def test_a_call_that_leaves_out_what_is_optional_fits_the_plain_schema():
    remember, _ = memory_tools(Policy(POLICY), view="all")
    args = {**KEY, "type": "cause", "fields": {"text": "the disk"}, "evidence": []}
    assert jsonschema.Draft202012Validator(remember.parameters).is_valid(args)
