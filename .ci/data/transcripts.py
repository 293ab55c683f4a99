"""Real requests to three model APIs: every call and result is read, and a draft of them parses."""

import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Hearsay, Json, Tally, load

PROBES = ("from_tool", "from_user")


@dataclass(frozen=True)
class Result:
    """A tool's result, which is `holder[key]`."""

    tool: str
    failed: bool
    holder: Json
    key: str
    wrap: Callable[[str], Json]


@dataclass(frozen=True)
class Count:
    """What a log holds, by a reading of its API that shares nothing with the binary's."""

    messages: list[Json]
    calls: list[str]
    results: list[Result]


def responses(log: Json) -> Count:
    items = log["input"]
    names = {item["call_id"]: item["name"] for item in items if item.get("type") == "function_call"}
    outputs = [item for item in items if item.get("type") == "function_call_output"]
    results = [Result(names[item["call_id"]], False, item, "output", str) for item in outputs]
    return Count(items, list(names.values()), results)


def under(key: str, messages: list[Json], blocks: str) -> list[Json]:
    return [block[key] for message in messages for block in message[blocks] if key in block]


def gemini(log: Json) -> Count:
    calls = [call["name"] for call in under("functionCall", log["contents"], "parts")]
    results = [
        Result(part["name"], "error" in part["response"], part["response"], key, str)
        for part in under("functionResponse", log["contents"], "parts")
        for key in list(part["response"])[:1]
    ]
    return Count(log["contents"], calls, results)


def bedrock(log: Json) -> Count:
    names = {use["toolUseId"]: use["name"] for use in under("toolUse", log["messages"], "content")}
    results = [
        Result(names[r["toolUseId"]], r["status"] == "error", r, "content", lambda t: [{"text": t}])
        for r in under("toolResult", log["messages"], "content")
    ]
    return Count(log["messages"], list(names.values()), results)


APIS = {"responses": responses, "gemini": gemini, "bedrock": bedrock}


def misread_results(hearsay: Hearsay, log: Json, api: Callable[[Json], Count]) -> Iterator[str]:
    """Puts an address in each result in turn, and asks the gate whose it is."""
    address, policy, file = (
        "kim@example.com",
        hearsay.scratch / "p.toml",
        hearsay.scratch / "p.json",
    )
    for index in range(len(api(log).results)):
        marked = copy.deepcopy(log)
        count = api(marked)
        result = count.results[index]
        result.holder[result.key] = result.wrap(address)
        calls = [{"name": probe, "args": {"to": address}} for probe in PROBES]
        count.messages.append({"role": "assistant", "tool_calls": calls})
        file.write_text(json.dumps(marked), encoding="utf-8")
        policy.write_text(
            "".join(
                f'[sources.{source}]\n[actions.{probe}]\nallow = "checked"\n'
                f'require = [{{ argument = "to", from = "untrusted", sources = ["{source}"] }}]\n'
                for probe, source in zip(PROBES, (result.tool, "user"), strict=True)
            ),
            encoding="utf-8",
        )
        found = [call["decision"] for call in hearsay.replay(policy, [file])[0]["calls"][-2:]]
        if found != ["ask" if result.failed else "allow", "ask"]:
            yield f"result {index}, of {result.tool}: {found}"


def check(hearsay: Hearsay, data: Path, tally: Tally) -> None:
    draft = hearsay.draft(data)
    tally.none(hearsay.warnings(draft), "a draft of all the logs parses, with no warning")
    text = draft.read_text(encoding="utf-8")
    for name, api in APIS.items():
        files = sorted((data / name).glob("*.json"))
        faults, calls, results = [], 0, 0
        for file, outcome in zip(files, hearsay.replay(draft, files), strict=True):
            count = api(load(file))
            calls, results = calls + len(count.calls), results + len(count.results)
            judged = [(call["action"], call["decision"]) for call in outcome["calls"]]
            own = list(misread_results(hearsay, load(file), api))
            if judged != [(tool, "ask") for tool in count.calls]:
                own.append(f"the calls are {count.calls}, and replay has {judged}")
            own += [f"the draft lacks {t}" for t in count.calls if f"[sources.{t}]" not in text]
            faults += [f"{file.name}: {fault}" for fault in own]
        if not calls or not results:
            faults.append("no call or no result was found")
        tally.none(faults, f"{name}: {calls} calls and {results} results in {len(files)} logs")
