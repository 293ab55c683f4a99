"""The hooks of the agent loop."""

import asyncio
import warnings
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    PrivateStateAttr,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command, StateSnapshot
from typing_extensions import NotRequired

from .._context import caller
from .._errors import NoRun, Refused
from .._gate import Gated, not_run, valid_unicode
from .._memory_tools import MemoryTool, memory_tools
from .._native import Policy, dumps
from .._replies import View
from .._requests import Scope
from .._run import Run
from .._store import Store
from . import _approvals, _messages, _reads
from ._arguments import arguments
from ._calls import Allowed, Result, answer
from ._thread import Recent, Thread, anchor

Update = dict[str, Any] | None


def _keep_first(old: str, new: str) -> str:
    return old or new


class _State(AgentState[Any]):
    hearsay_anchor: NotRequired[Annotated[str, PrivateStateAttr, _keep_first]]
    hearsay_prompt: NotRequired[Annotated[str, PrivateStateAttr, _keep_first]]


class HearsayMiddleware(AgentMiddleware[_State, Any, Any]):
    """Makes each thread of an agent one run, which sees every message and gates every tool call.

    List it after any middleware that changes prompts or tool calls, so that it sees what is really
    sent, and before `SummarizationMiddleware`, so that it sees what is summarised. An `ask`
    interrupts the graph: resume it with a person's `Answer`, or with `True` or `False`.

    Args:
        store: The store.
        scope: The scope of each new thread's run, or a function of the runtime that gives it.
            Every later step must have the same tenant and user, and no other key.
        memory: Adds the tools `remember` and `recall`, with this view. In a thread whose scope
            pins a key, they take none.
        trusted_only: The tools of whose results the model is shown the trusted fields only.
        trust_prompt_changes: Whether a system prompt that differs from the thread's first is still
            the host's voice. By default it taints the run, since it may quote what a tool fetched.
    """

    state_schema = _State

    def __init__(
        self,
        store: Store,
        *,
        scope: Scope | Callable[[Runtime[Any]], Scope] | None = None,
        memory: View | None = None,
        trusted_only: Collection[str] = (),
        trust_prompt_changes: bool = False,
    ) -> None:
        if isinstance(trusted_only, str):
            raise TypeError("trusted_only takes a list of tool names, not one str")
        policy = store.policy
        if unknown := set(trusted_only) - {*policy.sources, *policy.actions}:
            raise ValueError(f"trusted_only names {min(unknown)!r}, which the policy does not")
        self._store = store
        self._scope = scope
        self._trusted_only = frozenset(trusted_only)
        self._trust_prompt_changes = trust_prompt_changes
        self._recorded: Recent[None] = Recent()
        self._early: Recent[tuple[Gated, _reads.Reads]] = Recent()
        self._memory = _memory_tools(policy, memory, pinned=False)
        self._pinned_memory = _memory_tools(policy, memory, pinned=True)
        self.tools = [_offer(tool) for tool in self._memory.values()]
        self._pinned_tools = {name: _offer(tool) for name, tool in self._pinned_memory.items()}

    def run_of(self, snapshot: StateSnapshot) -> Run:
        """The run of a thread, from `agent.get_state(config)`. Close it when the thread is done."""
        thread_id = str(snapshot.config["configurable"]["thread_id"])
        if not (found := snapshot.values.get("hearsay_anchor")):
            advice = 'if the agent is a node, add its name to the config as "checkpoint_ns"'
            raise NoRun("no_run", f"no run has begun in this state; {advice}")
        return Thread.open(self._store, found, thread_id, self._recorded).run

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> Update:
        """Begins the run if the thread is new, and observes the user's turn."""
        thread_id = _thread_id(runtime)
        # An agent that a tool calls is a sub-agent: a model wrote its input, and not the user.
        outer = caller.get()
        is_new = not (found := state.get("hearsay_anchor"))
        if is_new:
            scope = self._scope_of(runtime)
            run = self._store.begin(**scope) if outer is None else outer.child(**scope)
            found = anchor(run, thread_id, scope)
        thread = self._thread({"hearsay_anchor": found}, runtime)
        turn = [] if outer else _messages.observe_turn(thread, state["messages"], is_new)
        sealed = {message.id for message in turn}
        thread.record_unseen(message for message in state["messages"] if message.id not in sealed)
        return {"hearsay_anchor": found, "messages": turn}

    @hook_config(can_jump_to=["tools"])
    def before_model(self, state: _State, runtime: Runtime[Any]) -> Update:
        """Records what is in the state before it can be summarised, and puts any open question."""
        thread = self._thread(state, runtime)
        if any(_messages.is_summary(m) and not thread.has_seen(m) for m in state["messages"]):
            advice = "list HearsayMiddleware before SummarizationMiddleware"
            warnings.warn(f"a summary of unknown messages taints the run; {advice}", stacklevel=1)
        thread.record_unseen(state["messages"])
        return _approvals.settle(thread, state["messages"])

    @hook_config(can_jump_to=["tools"])
    def after_agent(self, state: _State, runtime: Runtime[Any]) -> Update:
        """Puts the questions of `return_direct` tools, after which no model is called."""
        return _approvals.settle(self._thread(state, runtime), state["messages"])

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ExtendedModelResponse[Any]:
        """Records all that the model is about to be shown, and then its reply."""
        thread, request, update = self._before_reply(request)
        return self._after_reply(thread, request, handler(request), update)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        """Runs the tool only if the gate allows it, and observes what comes of it."""
        call = self._gate(request)
        if isinstance(call, ToolMessage):
            return call
        try:
            with call.running():
                result = handler(call.request)
        except GraphBubbleUp:
            raise
        except Exception as error:
            call.observe_exception(error)
            raise
        return call.observe(result)

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> Update:
        """As `before_agent`."""
        return await asyncio.to_thread(self.before_agent, state, runtime)

    @hook_config(can_jump_to=["tools"])
    async def abefore_model(self, state: _State, runtime: Runtime[Any]) -> Update:
        """As `before_model`."""
        return await asyncio.to_thread(self.before_model, state, runtime)

    @hook_config(can_jump_to=["tools"])
    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> Update:
        """As `after_agent`."""
        return await asyncio.to_thread(self.after_agent, state, runtime)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        """As `wrap_model_call`."""
        thread, request, update = await asyncio.to_thread(self._before_reply, request)
        response = await handler(request)
        return await asyncio.to_thread(self._after_reply, thread, request, response, update)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        """As `wrap_tool_call`."""
        call = await asyncio.to_thread(self._gate, request)
        if isinstance(call, ToolMessage):
            return call
        try:
            with call.running():
                result = await handler(call.request)
        except GraphBubbleUp:
            raise
        except Exception as error:
            await asyncio.to_thread(call.observe_exception, error)
            raise
        return await call.aobserve(result)

    def _scope_of(self, runtime: Runtime[Any]) -> Scope:
        return (self._scope(runtime) if callable(self._scope) else self._scope) or Scope()

    def _thread(self, state: Mapping[str, Any], runtime: Runtime[Any]) -> Thread:
        found = state.get("hearsay_anchor")
        thread = Thread.open(self._store, found, _thread_id(runtime), self._recorded)
        # At every step, since a resumed graph does not pass `before_agent`.
        thread.check_scope(self._scope_of(runtime))
        return thread

    def _before_reply(
        self, request: ModelRequest[Any]
    ) -> tuple[Thread, ModelRequest[Any], dict[str, Any]]:
        thread = self._thread(request.state, request.runtime)
        prompt = request.system_message
        first = request.state.get("hearsay_prompt") or thread.mac(prompt)
        if prompt is not None:
            if first == thread.mac(prompt) or self._trust_prompt_changes:
                _messages.observe_prompt(thread, prompt)
            thread.record_unseen([prompt])

        stored = {message.id for message in request.state["messages"]}
        messages, summaries = list(request.messages), []
        for index, message in enumerate(messages):
            is_fresh_summary = _messages.is_summary(message) and thread.note(message) is None
            if is_fresh_summary and message.id in stored:
                messages[index] = _messages.compact(thread, message)
                summaries.append(messages[index])
        thread.record_unseen(messages)
        if self._memory:
            messages = [_messages.with_label(thread, message) for message in messages]
            if thread.is_pinned():
                request = request.override(tools=[self._keyless(tool) for tool in request.tools])
        update = {"hearsay_prompt": first, **({"messages": summaries} if summaries else {})}
        return thread, request.override(messages=messages), update

    def _keyless(self, tool: BaseTool | dict[str, Any]) -> BaseTool | dict[str, Any]:
        return next((self._pinned_tools[own.name] for own in self.tools if own is tool), tool)

    def _after_reply(
        self,
        thread: Thread,
        request: ModelRequest[Any],
        response: ModelResponse[Any],
        update: dict[str, Any],
    ) -> ExtendedModelResponse[Any]:
        tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        for reply in response.result:
            if isinstance(reply, AIMessage):
                _messages.record_provider_tools(thread, reply)
                self._record_reply(thread.run, reply, tools)
        sealed = replace(response, result=[thread.seal(message) for message in response.result])
        return ExtendedModelResponse(sealed, Command(update=update))

    def _record_reply(self, run: Run, reply: AIMessage, tools: dict[str, BaseTool]) -> None:
        """Grounds it, and authorizes its reads before any runs, so that none steers the others.

        A read has no uses to spend and no condition to go stale. An action has both, so it is
        judged only when it is about to run.
        """
        policy, text = run.policy, valid_unicode(reply.text)
        names = (set(policy.sources) - set(policy.actions) - set(self._memory)) & set(tools)
        reads: dict[tuple[object, ...], tuple[str, dict[str, Any]]] = {}
        for call in reply.tool_calls:
            # Here and below, `_gate` meets the same refusal, and tells the model.
            with suppress(Refused):
                if call["name"] in names:
                    args = arguments(call, tools[call["name"]])
                    reads[_key(run, call, args)] = call["name"], args
        early: dict[tuple[object, ...], Gated] = {}
        if reads:
            with suppress(Refused):
                gated = _reads.authorize(run, text, [*reads.values()])
                early = dict(zip(reads, gated, strict=True))
        if not early:
            if text:
                run.ground(text)
            for key, (name, args) in reads.items():
                with suppress(Refused):
                    early[key] = Gated.authorize(run, name, args)
        together = _reads.Reads(sum(one.decision.allowed for one in early.values()))
        for key, one in early.items():
            self._early.put(key, (one, together))

    def _gate(self, request: ToolCallRequest) -> Allowed | ToolMessage:
        thread, call = self._thread(request.state, get_runtime()), request.tool_call
        # The state may have been edited since the model was called, this very call included.
        thread.record_unseen(request.state["messages"])
        if any(request.tool is tool for tool in self.tools):
            memory = self._pinned_memory if thread.is_pinned() else self._memory
            with thread.run.active():
                text = memory[call["name"]](**call["args"])
            return thread.seal(ToolMessage(text, name=call["name"], tool_call_id=call["id"]))
        try:
            args = arguments(call, request.tool)
            early = self._early.take(_key(thread.run, call, args))
            gated, reads = early or (Gated.authorize(thread.run, call["name"], args), None)
        except Refused as refusal:
            return answer(thread, call, not_run(refusal))
        if gated.decision.allowed:
            return Allowed(thread, gated, request, call["name"] in self._trusted_only, reads)
        if gated.decision.verdict == "ask":
            return _approvals.postpone(thread, call, gated)
        return answer(thread, call, not_run(gated.decision))


def _key(run: Run, call: ToolCall, args: dict[str, Any]) -> tuple[object, ...]:
    return run.id, call["id"], call["name"], dumps(args)


def _memory_tools(policy: Policy, view: View | None, *, pinned: bool) -> dict[str, MemoryTool]:
    offered = () if view is None else memory_tools(policy, view=view, pinned=pinned)
    return {tool.name: tool for tool in offered}


def _offer(tool: MemoryTool) -> BaseTool:
    return StructuredTool(
        name=tool.name, description=tool.description, args_schema=tool.parameters, func=tool
    )


def _thread_id(runtime: Runtime[Any]) -> str:
    info = runtime.execution_info
    if info is None or not info.thread_id:
        advice = 'call the agent with {"configurable": {"thread_id": ...}}'
        raise NoRun("no_thread", f"one thread is one run, so {advice}")
    return str(info.thread_id)
