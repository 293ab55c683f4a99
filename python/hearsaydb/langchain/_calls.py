"""One tool call, between LangChain's types and the gate."""

import asyncio
import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage, convert_to_messages
from langgraph.types import Command

from .._context import caller, holding
from .._errors import Refused
from .._gate import Gated
from .._native import dumps
from .._replies import Observed
from .._tool import guards_of, waiving
from ._messages import label, labelled, plain_text
from ._reads import Outcome, Reads
from ._thread import Thread

Result = ToolMessage | Command[Any]

# Where the kinds of LangChain tool keep the host's function.
_BODIES = ("func", "coroutine", "_run", "_arun")


def answer(thread: Thread, call: ToolCall, text: str, **note: object) -> ToolMessage:
    """A sealed message in place of the result of a tool that did not run."""
    message = ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
    return thread.seal(message, note)


class Allowed:
    """A call that may run.

    LangChain turns a tool's result into a string, in which the policy would find no fields and a
    `Decimal` is lost. So `request` has a copy of the tool that also keeps the value.
    """

    def __init__(
        self,
        thread: Thread,
        gated: Gated,
        request: ToolCallRequest,
        trusted_only: bool,
        reads: Reads | None,
    ) -> None:
        self._reads = reads
        self._observed: Observed | None = None
        self._thread = thread
        self._gated = gated
        bodies = [getattr(request.tool, body, None) for body in _BODIES]
        self._guards = [guard for body in bodies for guard in guards_of(body, gated.name)]
        self._trusted_only = trusted_only or any(guard.trusted_only for guard in self._guards)
        self._returned: list[object] = []
        self.request = request
        if (tool := request.tool) is not None:
            keeping = {"_run": self._keeping(tool._run), "_arun": self._keeping_async(tool._arun)}
            self.request = request.override(tool=tool.model_copy(update=keeping))

    def _keeping(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def keep(*args: object, **kwargs: object) -> object:
            self._returned.append(result := function(*args, **kwargs))
            return result

        return keep

    def _keeping_async(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        async def keep(*args: object, **kwargs: object) -> object:
            self._returned.append(result := await function(*args, **kwargs))
            return result

        return keep

    @contextmanager
    def running(self) -> Iterator[None]:
        run = self._thread.run
        if self._reads:
            self._reads.start()
        try:
            with run.active(), holding(caller, run), waiving(self._guards):
                yield
        except BaseException:
            if self._reads:
                self._reads.stop()
            raise

    def observe_exception(self, error: Exception) -> None:
        self._gated.observe_exception(error, trusted_only=self._trusted_only)

    def observe(self, result: Result) -> Result:
        """The result, with the store's text in the message that answers the call.

        Any other message that the tool adds stays unsealed, and so taints the run.
        """
        if self._reads and (outcome := self._outcome(self._reads, result)):
            self._observed = self._reads.observe(outcome)
        return cast("Result", self._observe(result))

    async def aobserve(self, result: Result) -> Result:
        """As `observe`. It waits for other reads without a thread, which they may need."""
        if self._reads and (outcome := self._outcome(self._reads, result)):
            self._observed = await self._reads.aobserve(outcome)
        return cast("Result", await asyncio.to_thread(self._observe, result))

    def _outcome(self, reads: Reads, result: Result) -> Outcome | None:
        """Only a plain answer shares the commit of the other reads."""
        if isinstance(result, ToolMessage) and result.tool_call_id == self.request.tool_call["id"]:
            failed = result.status == "error"
            return Outcome(self._gated, self._body(result), failed, self._trusted_only)
        reads.stop()
        return None

    def _body(self, message: ToolMessage) -> object:
        text = plain_text(message.content)
        return message.content if text is None else self._value(message, text)

    def _observe(self, result: object) -> object:
        if isinstance(result, list):
            return [self._observe(item) for item in result]
        if isinstance(result, Command) and isinstance(update := result.update, dict):
            if not isinstance(messages := update.get("messages"), list):
                return result
            observed = self._observe(convert_to_messages(messages))
            return replace(result, update={**update, "messages": observed})
        if isinstance(result, ToolMessage) and result.tool_call_id == self.request.tool_call["id"]:
            return self._observe_message(result)
        return result

    def _observe_message(self, message: ToolMessage) -> ToolMessage:
        text = plain_text(message.content)
        if self._observed:
            observed, is_whole = self._observed, True
        else:
            failed, body = message.status == "error", self._body(message)
            observed, is_whole = self._gated.observe(
                body, failed=failed, trusted_only=self._trusted_only
            )
        keeps_media = text is None and is_whole and not self._trusted_only
        content = labelled(label(observed), message.content) if keeps_media else observed.text
        # A new message, since a provider may also send the model what is in the other attributes.
        shown = ToolMessage(
            content,
            name=self._gated.name,
            id=message.id,
            tool_call_id=message.tool_call_id,
            status=message.status,
            artifact=message.artifact,
        )
        return self._thread.seal(shown)

    def _value(self, message: ToolMessage, text: str) -> object:
        """What the tool returned, unless that is not JSON or the message has changed since."""
        for value in self._returned[-1:]:
            if getattr(self.request.tool, "response_format", None) == "content_and_artifact":
                value = value[0] if isinstance(value, tuple) and value else value
            is_unchanged = message.content == _as_langchain_writes(value) or _is_texts(
                value, message
            )
            if is_unchanged and _is_json(value):
                return value
        return text


def _is_json(value: object) -> bool:
    try:
        dumps(value)
    except Refused:
        return False
    return True


def _as_langchain_writes(value: object) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return str(value)


def _is_texts(value: object, message: ToolMessage) -> bool:
    """LangChain takes a list of texts for content blocks, and leaves it as it is."""
    is_list = isinstance(value, list | tuple) and message.content == list(value)
    return is_list and all(isinstance(item, str) for item in message.content)
