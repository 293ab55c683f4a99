"""The hooks of the agent loop."""

import asyncio
import warnings
from collections.abc import Awaitable, Callable, Collection, Mapping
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
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import StateSnapshot
from typing_extensions import NotRequired

from .._adapters import replies
from .._adapters.arguments import check_ignored
from .._adapters.options import Options
from .._context import caller
from .._errors import NoRun, Refused
from .._gate import Gated, not_run
from .._memory_tools import MemoryTool
from .._native import dumps
from .._recent import Recent
from .._replies import View
from .._requests import Scope
from .._run import Run
from .._store import Store
from . import _approvals, _later, _messages
from ._arguments import arguments
from ._attempts import Attempts
from ._calls import Allowed, Result, answer, guards_on
from ._reads import Reads
from ._step import Step
from ._thread import Thread, anchor

Update = dict[str, Any] | None


def _keep_first(old: str, new: str) -> str:
    return old or new


class _State(AgentState[Any]):
    hearsay_anchor: NotRequired[Annotated[str, PrivateStateAttr, _keep_first]]
    hearsay_prompt: NotRequired[Annotated[str, PrivateStateAttr, _keep_first]]
    hearsay_sent_prompt: NotRequired[Annotated[str, PrivateStateAttr, _keep_first]]


class HearsayMiddleware(AgentMiddleware[_State, Any, Any]):
    """Makes each thread of an agent one run, which sees every message and gates every tool call.

    It judges each call that really runs, whatever other middleware edits or retries. List it before
    `SummarizationMiddleware`, so that it sees what is summarised. An `ask` interrupts the graph:
    resume it with a person's `Answer`, or with `True` or `False`.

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
        self._options = options = Options.of(store, memory, trusted_only, trust_prompt_changes)
        self._store = store
        self._scope = scope
        self._recorded: Recent[None] = Recent()
        self._early: Recent[tuple[Gated, Reads]] = Recent()
        self.tools = [_offer(tool) for tool in options.keyed.values()]
        self._pinned_tools = {name: _offer(tool) for name, tool in options.pinned.items()}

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
            run = self._store.begin(**scope) if outer is None else outer.run.child(**scope)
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
        asks = {message.id for message, _ in _approvals.open_asks(thread, state["messages"])}
        thread.record_unseen(message for message in state["messages"] if message.id not in asks)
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
        step = self._before_reply(request)
        watched = handler if _later.is_plain(handler) else _later.ending_in(handler, step.watching)
        return self._after_reply(step, watched(step.request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        """Runs the tool only if the gate allows it, and observes what comes of it."""
        return Attempts(self._gate).make(request, handler)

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
        step = await asyncio.to_thread(self._before_reply, request)
        watched = handler if _later.is_plain(handler) else _later.ending_in(handler, step.awatching)
        return await asyncio.to_thread(self._after_reply, step, await watched(step.request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        """As `wrap_tool_call`."""
        return await Attempts(self._gate).amake(request, handler)

    def _scope_of(self, runtime: Runtime[Any]) -> Scope:
        return (self._scope(runtime) if callable(self._scope) else self._scope) or Scope()

    def _thread(self, state: Mapping[str, Any], runtime: Runtime[Any]) -> Thread:
        found = state.get("hearsay_anchor")
        thread = Thread.open(self._store, found, _thread_id(runtime), self._recorded)
        # At every step, since a resumed graph does not pass `before_agent`.
        thread.check_scope(self._scope_of(runtime))
        return thread

    def _before_reply(self, request: ModelRequest[Any]) -> Step:
        thread = self._thread(request.state, request.runtime)
        if self._options.memory_tools(thread.run) is self._options.pinned:
            request = request.override(tools=[self._keyless(tool) for tool in request.tools])
        return Step(thread, request, self._options)

    def _keyless(self, tool: BaseTool | dict[str, Any]) -> BaseTool | dict[str, Any]:
        return next((self._pinned_tools[own.name] for own in self.tools if own is tool), tool)

    def _after_reply(self, step: Step, response: ModelResponse[Any]) -> ExtendedModelResponse[Any]:
        sealed, early = step.record_reply(response)
        together = Reads(sum(one.decision.allowed for one in early.values()))
        for key, one in early.items():
            self._early.put(key, (one, together))
        return sealed

    def _gate(self, request: ToolCallRequest, ahead: Allowed | None) -> Allowed | ToolMessage:
        thread, call = self._thread(request.state, get_runtime()), request.tool_call
        # It is the tool that runs, whatever name other middleware has left in the call.
        name = call["name"] if request.tool is None else request.tool.name
        # The state may have been edited since the model was called, this very call included.
        thread.record_unseen(request.state["messages"])
        own = self._options.keyed.get(name)
        if own is not None and getattr(request.tool, "func", None) is own:
            with thread.run.active():
                text = self._options.memory_tools(thread.run)[name](**call["args"])
            return thread.seal(ToolMessage(text, name=name, tool_call_id=call["id"]))
        guards = guards_on(request.tool, name)
        try:
            check_ignored(name, _written(request), guards)
            args = arguments(call, request.tool)
            if ahead and (ahead.gated.name, dumps(ahead.gated.args)) == (name, dumps(args)):
                gated, reads = ahead.gated, ahead.reads
            else:
                early = self._early.take(replies.key_of(thread.run, (call["id"], name, args)))
                gated, reads = early or (Gated.authorize(thread.run, name, args), None)
        except Refused as refusal:
            return answer(thread, call, not_run(refusal))
        if gated.decision.allowed:
            return Allowed(thread, gated, request, self._options.withholds(name, guards), reads)
        if gated.decision.verdict == "ask":
            return _approvals.postpone(thread, call, gated)
        return answer(thread, call, not_run(gated.decision))


def _written(request: ToolCallRequest) -> set[str]:
    """The call's arguments, less those that other middleware has added to the model's."""
    call, messages = request.tool_call, reversed(request.state["messages"])
    reply = next((message for message in messages if isinstance(message, AIMessage)), AIMessage(""))
    own = next((made for made in reply.tool_calls if made["id"] == call["id"]), call)
    return call["args"].keys() & own["args"].keys()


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
