"""The user's turn, the prompt and the model's reply."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, SystemMessage

from .._gate import label, observe_anyhow, valid_unicode
from ._thread import Thread

PROVIDER_TOOL = "langchain.provider_tool"
# Where providers say what they have looked up, when they report no call of their own.
_TRACES = (
    "annotations",
    "citations",
    "grounding_metadata",
    "search_results",
    "tool_outputs",
    "executed_tools",
)


def plain_text(content: str | list[Any]) -> str | None:
    """A message's content as one text, or `None` if it holds an image or the like."""
    if isinstance(content, str):
        return content
    texts = [
        block.get("text") if isinstance(block, dict) and block.get("type") == "text" else block
        for block in content
    ]
    return "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None


def labelled(line: str, content: str | list[Any]) -> str | list[Any]:
    if isinstance(content, str):
        return f"{line}\n{content}"
    return [{"type": "text", "text": line}, *content]


def is_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"


def observe_turn(thread: Thread, messages: Sequence[AnyMessage], is_new: bool) -> list[AnyMessage]:
    """Observes what the user has just said, and gives those messages with their seals.

    That is the last message alone, since anything before it may have been put into the state
    since the last turn. A new thread has no such past, so it may open with several.
    """

    def is_users(message: BaseMessage) -> bool:
        return isinstance(message, HumanMessage | SystemMessage) and not is_summary(message)

    sealed = []
    for message in messages if is_new and all(map(is_users, messages)) else messages[-1:]:
        if is_users(message) and thread.note(message) is None:
            # An attachment is not the user's words, and nothing can tell who made it.
            text = plain_text(message.content)
            body = message.content if text is None else text
            observed = observe_anyhow(thread.run, "user", body, failed=text is None)
            sealed.append(thread.seal(message, {"label": label(observed)}))
    return sealed


def observe_prompt(thread: Thread, prompt: SystemMessage | None, is_trusted: bool) -> None:
    if prompt is None:
        return
    if is_trusted and not thread.has_seen(prompt):
        text = plain_text(prompt.content)
        body = prompt.content if text is None else text
        observe_anyhow(thread.run, "system", body, failed=text is None)
        thread.mark_seen(prompt)
    thread.record_unseen([prompt])


def compact(thread: Thread, summary: AnyMessage) -> AnyMessage:
    """The summary as the model's own words, after the run's constraints and scratchpad."""
    text = thread.run.compact(valid_unicode(summary.text)).text
    # The state keeps the original if the call to the model then fails.
    thread.mark_seen(summary)
    return thread.seal(summary.model_copy(update={"content": text}))


def with_label(thread: Thread, message: AnyMessage) -> AnyMessage:
    if isinstance(message, HumanMessage) and (line := (thread.note(message) or {}).get("label")):
        return message.model_copy(update={"content": labelled(line, message.content)})
    return message


def record_provider_tools(thread: Thread, reply: AIMessage) -> None:
    """A tool that the provider runs, such as a web search, passes no gate. It shows here."""
    used: list[object] = [
        block
        for block in reply.content_blocks
        if block["type"].startswith("server_tool") or _traces(block)
    ]
    raw = [] if used or isinstance(reply.content, str) else reply.content
    beside = [*raw, reply.additional_kwargs, reply.response_metadata]
    used += filter(None, map(_traces, beside))
    if used:
        observe_anyhow(thread.run, PROVIDER_TOOL, used, failed=True)


def _traces(part: object) -> dict[str, object]:
    return {key: part[key] for key in _TRACES if part.get(key)} if isinstance(part, dict) else {}


def with_distinct_ids(reply: AIMessage) -> AIMessage:
    """LangChain takes one answer for the answer to every call that has its id."""
    taken: set[str | None] = {None}
    calls = []
    for call in reply.tool_calls:
        calls.append({**call, "id": f"call_{uuid4().hex}"} if call["id"] in taken else call)
        taken.add(call["id"])
    return reply if calls == reply.tool_calls else reply.model_copy(update={"tool_calls": calls})
