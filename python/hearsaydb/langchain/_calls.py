"""One tool call, between LangChain's types and the gate."""

import asyncio
import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import (
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from .._blocks import Content
from .._errors import Refused
from .._gate import Gated
from .._native import Measured, dumps
from .._tool import Guard, guards_of, waiving
from ._messages import plain_text
from ._reads import Outcome, Reads
from ._thread import Thread

Result = ToolMessage | Command[Any]

# Where the kinds of LangChain tool keep the host's function.
_BODIES = ("func", "coroutine", "_run", "_arun")


def answer(thread: Thread, call: ToolCall, text: str) -> ToolMessage:
    """A sealed message in place of the result of a tool that did not run."""
    message = ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
    return thread.seal(message)


def guards_on(tool: BaseTool | None, name: str) -> list[Guard]:
    return [guard for body in _BODIES for guard in guards_of(getattr(tool, body, None), name)]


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
        self.gated = gated
        self.reads = reads
        self._is_running = False
        self._text: str | None = None
        self._thread = thread
        self._guards = guards_on(request.tool, gated.name)
        self._trusted_only = trusted_only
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
        if self.reads:
            self.reads.start()
            self._is_running = True
        try:
            with self.gated.running(), waiving(self._guards):
                yield
        except BaseException:
            self._stop()
            raise

    def _stop(self) -> None:
        if self.reads and self._is_running:
            self.reads.stop()
        self._is_running = False

    def observe_exception(self, error: Exception) -> None:
        """Withheld, since a retry may follow. A message that is made of it taints the run."""
        if not isinstance(error, GraphBubbleUp):
            self.gated.observe_exception(error, trusted_only=True)

    def withhold(self, result: Result) -> None:
        """Records a result that later middleware did not hand on."""
        self._stop()
        self._trusted_only = True
        self._observe(result)

    def observe(self, result: Result) -> Result:
        """The result, with the store's text in the message that answers the call.

        Any other message that the tool adds taints the run.
        """
        if self.reads and (outcome := self._outcome(result)):
            observed = self.reads.observe(outcome)
            self._text = observed.text if observed else None
        return cast("Result", self._observe(result))

    async def aobserve(self, result: Result) -> Result:
        """As `observe`. It waits for other reads without a thread, which they may need."""
        if self.reads and (outcome := self._outcome(result)):
            observed = await self.reads.aobserve(outcome)
            self._text = observed.text if observed else None
        return cast("Result", await asyncio.to_thread(self._observe, result))

    def _outcome(self, result: Result) -> Outcome | None:
        """Only a plain answer shares the commit of the other reads."""
        if self._is_running and isinstance(result, ToolMessage) and self._is_answer(result):
            content = self._content(result)
            if not content.media:
                failed = result.status == "error"
                return Outcome(self.gated, content.body, failed, self._trusted_only)
        self._stop()
        return None

    def _is_answer(self, message: ToolMessage) -> bool:
        return message.tool_call_id == self.request.tool_call["id"]

    def _observe(self, result: object) -> object:
        if isinstance(result, list):
            return [self._observe(item) for item in result]
        if isinstance(result, Command) and isinstance(update := result.update, dict):
            if not isinstance(messages := update.get("messages"), list):
                return result
            observed = self._observe(convert_to_messages(messages))
            return replace(result, update={**update, "messages": observed})
        if isinstance(result, ToolMessage) and self._is_answer(result):
            return self._observe_message(result)
        if isinstance(result, HumanMessage | SystemMessage):
            # Left unsealed at the end of the state, it would pass for the next turn of the user.
            self._thread.record_unseen([result])
            return self._thread.seal(result)
        return result

    def _observe_message(self, message: ToolMessage) -> ToolMessage:
        content = self._text or self.gated.show(
            self._content(message),
            failed=message.status == "error",
            trusted_only=self._trusted_only,
        )
        # A new message, since a provider may also send the model what is in the other attributes.
        shown = ToolMessage(
            content,
            name=self.gated.name,
            id=message.id,
            tool_call_id=message.tool_call_id,
            status=message.status,
            artifact=message.artifact,
        )
        return self._thread.seal(shown)

    def _content(self, message: ToolMessage) -> Content:
        """What the tool returned, unless that is not JSON or the message has changed since."""
        structured = None
        for value in self._returned[-1:]:
            if getattr(self.request.tool, "response_format", None) == "content_and_artifact":
                value = value[0] if isinstance(value, tuple) and value else value
            is_unchanged = message.content == _as_langchain_writes(value)
            if (is_unchanged or _is_texts(value, message)) and _is_json(value):
                return Content(value)
            # Where LangChain's MCP tools put `structuredContent`.
            is_mcp = isinstance(value, list) and isinstance(message.artifact, dict)
            if is_mcp and message.content == value:
                structured = message.artifact.get("structured_content")
        if isinstance(message.content, str):
            return Content(message.content)
        texts = [plain_text([block]) for block in message.content]
        media = [block for block, text in zip(message.content, texts, strict=True) if text is None]
        return Content.of_parts([text for text in texts if text is not None], media, structured)


def _is_json(value: object) -> bool:
    try:
        dumps(Measured(value))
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
    is_texts = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    return is_texts and message.content == list(cast("list[str]", value))
