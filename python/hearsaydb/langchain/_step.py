"""One call of the model: all that it is shown, and then its reply."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain.agents.middleware.types import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from .._adapters import replies
from .._adapters.options import Options
from .._errors import Refused
from .._gate import Gated
from . import _messages
from ._arguments import arguments
from ._thread import Thread

Handler = Callable[[ModelRequest[Any]], ModelResponse[Any]]
AsyncHandler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]


class Step:
    """Making one records the request. `request` is then what to send."""

    def __init__(self, thread: Thread, request: ModelRequest[Any], options: Options) -> None:
        self._thread = thread
        self._options = options
        self._update: dict[str, Any] = {}
        self._genuine: set[str] | None = None
        """The model's own replies, if later middleware could put others in their place."""
        self._record_prompt(request, "hearsay_prompt")

        stored = {message.id for message in request.state["messages"]}
        messages = list(request.messages)
        for index, message in enumerate(messages):
            is_fresh_summary = _messages.is_summary(message) and thread.note(message) is None
            if is_fresh_summary and message.id in stored:
                messages[index] = _messages.compact(thread, message)
                self._update.setdefault("messages", []).append(messages[index])
        thread.record_unseen(messages)
        if options.memory:
            messages = [_messages.with_label(thread, message) for message in messages]
        self.request = request.override(messages=messages)

    def watching(self, call_model: Handler) -> Handler:
        """Records what later middleware makes of the request, as it is sent."""
        self._genuine = set()
        handed_on = self._macs(self.request.messages)

        def watched(request: ModelRequest[Any]) -> ModelResponse[Any]:
            self._record_changes(request, handed_on)
            return self._note_reply(call_model(request))

        return watched

    def awatching(self, call_model: AsyncHandler) -> AsyncHandler:
        """As `watching`."""
        self._genuine = set()
        handed_on = self._macs(self.request.messages)

        async def watched(request: ModelRequest[Any]) -> ModelResponse[Any]:
            await asyncio.to_thread(self._record_changes, request, handed_on)
            return self._note_reply(await call_model(request))

        return watched

    def record_reply(
        self, response: ModelResponse[Any]
    ) -> tuple[ExtendedModelResponse[Any], dict[Hashable, Gated]]:
        """Gives the response with its seals, and the reads that it has authorized."""
        thread, result = self._thread, []
        early: dict[Hashable, Gated] = {}
        # LangChain answers a call at once only if that call is the structured answer.
        answers = {m.tool_call_id for m in response.result if isinstance(m, ToolMessage)}
        for message in response.result:
            if self._genuine is not None and thread.mac(message) not in self._genuine:
                thread.record_unseen([message])
            if isinstance(message, AIMessage):
                _messages.record_provider_tools(thread, message)
                message = _messages.with_distinct_ids(message)
                said = [call["args"] for call in message.tool_calls if call["id"] in answers]
                text = replies.words_of([message.text, *said])
                early |= replies.record(thread.run, text, self._reads(message))
            result.append(thread.seal(message))
        sealed = replace(response, result=result)
        return ExtendedModelResponse(sealed, Command(update=self._update)), early

    def _record_prompt(self, request: ModelRequest[Any], key: str) -> None:
        mac = self._thread.mac(request.system_message)
        first = self._update.setdefault(key, request.state.get(key) or mac)
        is_trusted = first == mac or self._options.trust_prompt_changes
        _messages.observe_prompt(self._thread, request.system_message, is_trusted)

    def _record_changes(self, request: ModelRequest[Any], handed_on: set[str]) -> None:
        self._record_prompt(request, "hearsay_sent_prompt")
        thread = self._thread
        thread.record_unseen(m for m in request.messages if thread.mac(m) not in handed_on)

    def _note_reply(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        self._genuine = (self._genuine or set()) | self._macs(response.result)
        return response

    def _macs(self, messages: Iterable[BaseMessage]) -> set[str]:
        return set(map(self._thread.mac, messages))

    def _reads(self, reply: AIMessage) -> list[replies.Proposed]:
        tools = {tool.name: tool for tool in self.request.tools if isinstance(tool, BaseTool)}
        names = (replies.reads_of(self._thread.run) - set(self._options.keyed)) & set(tools)
        reads = []
        for call in reply.tool_calls:
            # The call itself meets the same refusal, and tells the model.
            with suppress(Refused):
                if call["name"] in names:
                    reads.append((call["id"], call["name"], arguments(call, tools[call["name"]])))
        return reads
