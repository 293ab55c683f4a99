"""An `ask` as a LangGraph interrupt.

LangGraph runs an interrupted node again from its start. Were the question put from the tool's
node, the gate would judge the call again before the answer was read, and could allow what a person
had just declined. So that node only leaves a refusal with a sealed note, and a later node, which
changes nothing before it has every answer, puts the question.
"""

import hmac
import logging
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.types import interrupt

from .._asks import Said, as_shown, heard, log_answer, question_of
from .._gate import Gated, not_run
from ._calls import answer
from ._thread import Thread

_CHANNEL = "langgraph interrupt"
_METADATA = "hearsay_ask"
_logger = logging.getLogger("hearsaydb")


def postpone(thread: Thread, call: ToolCall, gated: Gated) -> ToolMessage:
    """The question has a seal of its own, since other middleware may add to the message's text."""
    message, question = answer(thread, call, not_run(gated.decision)), question_of(gated)
    seal = thread.mac(None, [message.tool_call_id, question])
    message.response_metadata[_METADATA] = {"question": question, "seal": seal}
    return message


def _question(thread: Thread, message: ToolMessage) -> Any:
    if not isinstance(mark := message.response_metadata.get(_METADATA), dict):
        # Where the first release put it.
        return (thread.note(message) or {}).get("ask")
    seal = thread.mac(None, [message.tool_call_id, mark.get("question")])
    return mark["question"] if hmac.compare_digest(ascii(mark.get("seal")), ascii(seal)) else None


def open_asks(thread: Thread, messages: Sequence[AnyMessage]) -> list[tuple[ToolMessage, Any]]:
    """The messages that `settle` will remove or replace, each with its question."""
    latest = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
    results = [message for message in latest if isinstance(message, ToolMessage)][::-1]
    return [(message, ask) for message in results if (ask := _question(thread, message))]


def settle(thread: Thread, messages: Sequence[AnyMessage]) -> dict[str, Any] | None:
    """Puts each open question, and sends the approved calls back to the tools' node."""
    asks = open_asks(thread, messages)
    if not asks:
        return None
    answers = [_put(as_shown(thread.run, ask)) for _, ask in asks]

    changes: list[AnyMessage | RemoveMessage] = []
    for (message, ask), said in zip(asks, answers, strict=True):
        if (text := log_answer(thread.run, ask["decision"], said)) is None:
            changes.append(RemoveMessage(id=str(message.id)))
        else:
            call = ToolCall(name=ask["action"], args={}, id=message.tool_call_id)
            changes.append(answer(thread, call, text).model_copy(update={"id": message.id}))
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
