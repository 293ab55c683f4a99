"""An `ask` as a LangGraph interrupt.

LangGraph runs an interrupted node again from its start. Were the question put from the tool's
node, the gate would judge the call again before the answer was read, and could allow what a person
had just declined. So that node only leaves a refusal with a sealed note, and a later node, which
changes nothing before it has every answer, puts the question.
"""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.types import interrupt

from .._errors import Refused
from .._gate import UNAPPROVED, Gated, not_run
from .._native import dumps
from ._calls import answer
from ._thread import Thread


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
    answers = [interrupt({**ask, "args": json.loads(ask["args"])}) for _, ask in asks]

    changes: list[AnyMessage | RemoveMessage] = []
    for (message, ask), given in zip(asks, answers, strict=True):
        if given is True:
            _approve(thread, ask["decision"])
            changes.append(RemoveMessage(id=str(message.id)))
        else:
            changes.append(
                thread.seal(message.model_copy(update={"content": message.text + UNAPPROVED}))
            )
    goes_back = any(given is True for given in answers)
    return {"messages": changes, **({"jump_to": "tools"} if goes_back else {})}


def _approve(thread: Thread, decision: str) -> None:
    # A decision can be approved once. If this answer is a replay, the gate simply asks again.
    try:
        operator = thread.run._store.operator("langgraph interrupt")
        operator.approve(decision, reason="the interrupt was resumed with True")
    except Refused as refusal:
        if refusal.code != "not_approvable":
            raise
