"""An `ask` as a LangGraph interrupt.

LangGraph runs an interrupted node again from its start. Were the question put from the tool's
node, the gate would judge the call again before the answer was read, and could allow what a person
had just declined. So that node only leaves a refusal with a sealed note, and a later node, which
changes nothing before it has every answer, puts the question.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.types import interrupt

from .._asks import Said, heard, settled
from .._errors import Refused
from .._gate import Gated, not_run
from .._native import dumps
from ._calls import answer
from ._thread import Thread

_CHANNEL = "langgraph interrupt"
_logger = logging.getLogger("hearsaydb")


def postpone(thread: Thread, call: ToolCall, gated: Gated) -> ToolMessage:
    decision = gated.decision
    question = {
        "action": gated.name,
        # As JSON, which every checkpointer gives back as it was. The seal depends on that.
        "args": dumps(gated.args),
        "decision": decision.id,
        "reasons": [reason.message for reason in decision.reasons],
    }
    return answer(thread, call, not_run(decision), ask=question)


def settle(thread: Thread, messages: Sequence[AnyMessage]) -> dict[str, Any] | None:
    """Puts each open question, and sends the approved calls back to the tools' node."""
    latest = list(takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages)))
    notes = [(message, thread.note(message) or {}) for message in reversed(latest)]
    asks = [(message, note["ask"]) for message, note in notes if "ask" in note]
    if not asks:
        return None
    answers = [_put(_shown(thread, ask)) for _, ask in asks]

    changes: list[AnyMessage | RemoveMessage] = []
    for (message, ask), said in zip(asks, answers, strict=True):
        if (text := _log(thread, ask["decision"], said)) is None:
            changes.append(RemoveMessage(id=str(message.id)))
        else:
            changes.append(thread.seal(message.model_copy(update={"content": text})))
    goes_back = any(isinstance(change, RemoveMessage) for change in changes)
    return {"messages": changes, **({"jump_to": "tools"} if goes_back else {})}


def _put(question: dict[str, Any]) -> Said | None:
    # LangGraph keeps a resume value, and gives it to the next interrupt if the graph is invoked
    # with `None`. So an `Answer` holds only for the decision that it names.
    while True:
        given = interrupt(question)
        said = heard(given, _CHANNEL)
        is_named = said is not None and isinstance(given, Mapping)
        if not is_named or given.get("decision") == question["decision"]:
            return said
        if "decision" not in given:
            _logger.warning('an Answer needs the interrupt\'s "decision", so it is asked again')


def _shown(thread: Thread, ask: dict[str, Any]) -> dict[str, Any]:
    """The question as plain JSON. The track record is read now, and is not kept in the state."""
    known: dict[str, Any] = {"label": None, "key": None, "remedy": None, "tainted_by": []}
    # An erased decision cannot be shown, and must not keep the thread from going on.
    with suppress(Refused):
        question = json.loads(
            thread.run._store.operator(_CHANNEL)._native.question(ask["decision"])
        )
        known = {name: question[name] for name in known}
    return {**ask, "args": json.loads(ask["args"]), **known}


def _log(thread: Thread, decision: str, said: Said | None) -> str | None:
    """Logs an answer, and gives the text for the model unless the call goes back to the gate."""
    if said is None or not said[0]:
        return str(settled(thread.run, decision, said))
    # Not `settled`, which would authorize now, and the tools' node then spend a second use.
    try:
        thread.run._store.operator(said[1]).approve(decision, reason=said[2])
    except Refused as refusal:
        # A decision can be approved once. If this answer is a replay, the gate simply asks again.
        return None if refusal.code == "not_approvable" else not_run(refusal)
    return None
