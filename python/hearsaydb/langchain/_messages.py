"""The user's turn, the prompt and the model's reply."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, SystemMessage

from .._gate import valid_unicode
from .._replies import Observed
from ._thread import Thread

PROVIDER_TOOL = "langchain.provider_tool"


def plain_text(content: str | list[Any]) -> str | None:
    """A message's content as one text, or `None` if it holds an image or the like."""
    if isinstance(content, str):
        return content
    texts = [
        block.get("text") if isinstance(block, dict) and block.get("type") == "text" else block
        for block in content
    ]
    return "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None


def label(observed: Observed) -> str:
    """The first line of an observation's text, from which the model takes the id to cite."""
    return observed.text.partition("\n")[0]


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
            observed = thread.observe("user", body, failed=text is None)
            sealed.append(thread.seal(message, {"label": label(observed)}))
    return sealed


def observe_prompt(thread: Thread, prompt: SystemMessage) -> None:
    if not thread.has_seen(prompt):
        text = plain_text(prompt.content)
        thread.observe("system", prompt.content if text is None else text, failed=text is None)
        thread.mark_seen(prompt)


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
    # A tool that the provider runs, such as a web search, passes no gate and shows up only here.
    used = [block for block in reply.content_blocks if block["type"].startswith("server_tool")]
    if used:
        thread.observe(PROVIDER_TOOL, used, failed=True)
