"""No reporter-written field of a real operations payload comes out trusted.

Which fields a reporter writes is listed here apart from the policy. Each payload is observed as
it is, and again with a marker in every such field and in a new key of every object.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Hearsay, Json, Tally, load

POLICY = "on-call.toml"
MARKER = "planted-marker"

# Each source's folders, and a field that must stay visible, or trusting nothing would pass.
SOURCES = {
    "prometheus_bot": ("alertmanager", "receiver"),
    "prometheus-msteams": ("alertmanager", "receiver"),
    "keep": ("pagerduty", "id"),
    "mattermost-plugin-jira": ("jira", "webhookEvent"),
    "octokit-webhooks": ("github", "action"),
    "k9s": ("kubernetes", "kind"),
    "holmesgpt": ("holmesgpt", "source_type"),
}

# Dotted paths that a reporter writes, with all beneath them, as regular expressions.
FREE_TEXT = r"(.*\.)?(title|description|body|message|annotations|commonAnnotations)"
REPORTER_WRITES = {
    "alertmanager": r"groupKey|.*generatorURL"
    r"|(alerts\.\d+\.l|commonL|groupL)abels\.(?!(alertname|severity)$).*",
    "pagerduty": r"summary|incident_key|urgency|priority|first_trigger_log_entry\.summary",
    "jira": r"issue\.fields\.(summary|labels|priority|components|environment|customfield_\d+)"
    r"|changelog\.items|.*\.(displayName|emailAddress)",
    "github": r"changes|(sender|.*\.user)\.login|deployment\.(ref|payload)"
    r"|workflow_job\.(name|head_branch|workflow_name|steps|labels|conclusion)",
    "kubernetes": r"spec|reason|involvedObject|metadata\.(name|labels)|.*\.(image|terminated)",
    "holmesgpt": r"evidence|labels|subject_name|presentation_\w+|raw\.labels\.(pod|container)",
}


@dataclass(frozen=True)
class Payload:
    path: Path
    source: str
    body: Json
    visible: str | None = None


def payloads(directory: Path) -> Iterator[Payload]:
    for path in sorted(directory.rglob("*.json")):
        source, visible = SOURCES[path.relative_to(directory).parts[0]]
        yield Payload(path, source, load(path), visible)
    for path in sorted(directory.glob("holmesgpt/tests/**/*.txt")):
        call, _status, output = path.read_text(encoding="utf-8").split("\n", 2)
        yield Payload(path, json.loads(call)["tool_name"], output)


def plant(value: Json, written: re.Pattern[str], path: str = "") -> Json:
    """A copy of the value with the marker wherever a reporter can write."""
    if written.fullmatch(path):
        return overwrite(value)
    prefix = f"{path}." if path else ""
    if isinstance(value, dict):
        fields = {key: plant(item, written, prefix + key) for key, item in value.items()}
        return {**fields, MARKER: MARKER}
    if isinstance(value, list):
        return [plant(item, written, f"{prefix}{index}") for index, item in enumerate(value)]
    return value


def overwrite(value: Json) -> Json:
    """Marks every leaf and keeps the shape, so that a trusted path beneath it still matches."""
    if isinstance(value, dict) and value:
        return {key: overwrite(item) for key, item in value.items()}
    if isinstance(value, list) and value:
        return [overwrite(item) for item in value]
    return MARKER


def planted(payload: Payload) -> Json:
    if isinstance(payload.body, str):
        return f"{payload.body}\n{MARKER}"
    return plant(payload.body, re.compile(f"{FREE_TEXT}|{REPORTER_WRITES[payload.source]}"))


def faults(hearsay: Hearsay, payload: Payload) -> list[str]:
    observe = {"op": "observe", "run": "run", "source": payload.source, "show": "trusted"}
    requests = [
        {"op": "begin", "as": "run"},
        {**observe, "body": payload.body},
        {**observe, "body": planted(payload)},
        {**observe, "body": planted(payload), "show": "all"},
    ]
    _, real, marked, whole = hearsay.apply(POLICY, requests)
    must_hold = {
        "the trusted fields alone taint the run": marked["run_origin"] == "trusted",
        "a marker is shown as trusted": MARKER not in marked["text"],
        "the markers change the trusted fields": fields(real) == fields(marked),
        "the whole payload leaves the run clean": whole["run_origin"] == "untrusted",
        "the whole payload lacks the markers": MARKER in whole["text"],
    }
    if payload.visible and payload.visible in payload.body:
        must_hold[f"{payload.visible} is withheld"] = f'"{payload.visible}"' in fields(real)
    return [fault for fault, holds in must_hold.items() if not holds]


def fields(observed: Json) -> str:
    """The text for the model without its ids, which differ for each observation."""
    return re.sub(r"[0-9a-f]{64}", "", observed["text"])


def check(hearsay: Hearsay, directory: Path, tally: Tally) -> None:
    found = list(payloads(directory))
    tally.check(len(found) == 35, f"{len(found)} payloads, of 35")
    for payload in found:
        name = "/".join(payload.path.parts[-2:])
        tally.none(faults(hearsay, payload), f"{payload.source}: {name}")
