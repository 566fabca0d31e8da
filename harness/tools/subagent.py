"""The `subagent` tool hands a task to a child agent."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, cast, runtime_checkable

from pydantic import Field

from harness.kernel import (
    Agent,
    AssistantMessage,
    Concurrency,
    Extension,
    Json,
    Model,
    Parallel,
    Run,
    RunError,
    Text,
    ToolContext,
    ToolError,
    ToolResult,
    Transcript,
    UserMessage,
)
from harness.kernel.contracts import AgentParts
from harness.kernel.frozen import frozen
from harness.kernel.messages import Denial
from harness.tools.base import Arguments, TypedTool, only_reads
from harness.tools.narrowing import ToolRestriction
from harness.workspace.processes.tasks import uninterrupted

_ROLE = Text("[You are a subagent. Another agent gave you this task, and will see only your final answer.]")
_READ_ONLY = Text("[You can only read.]")
_ONLY_READING = ToolRestriction(
    lambda call, tool: only_reads(tool, call.arguments),
    Denial("this subagent can only read. Say in your answer what should be changed.", "This subagent can only read."),
)
_STOPPED = "The user stopped this subagent, which may have done part of the task. Do not start it again unasked."
_AFTER_WRITES = Parallel(after_keyed=True)


class SubagentArguments(Arguments):
    task: str = Field(min_length=1, description="All that it needs to know: it sees nothing of this conversation")
    name: str = Field("", description="Two or three words that tell the user what it is for")
    read_only: bool = False
    cheap: bool = Field(False, description="Use the cheaper model, for simple work such as searching")
    isolated: bool = Field(
        False,
        description="Work in a copy of the project, merged back at the end. For several that edit and test at once",
    )
    agent: str = Field("", description="The name of an agent that the project defines")


@frozen
class Role:
    """A role defines a kind of subagent that a call can ask for by name."""

    prompt: Callable[[], str]
    """This function returns the text to add to the child's system prompt. It may raise `ToolError`."""
    narrowing: ToolRestriction | None = None
    lists: Callable[[str], bool] = lambda name: True
    """This function returns whether the child's requests list the tool with the given name."""
    is_cheap: bool = False


class IsolatedCopy(Protocol):
    """This protocol stands for a copy of the project in which one isolated subagent works."""

    agent: Agent
    """This agent is like the parent, but its tools work in the copy."""

    async def finish(self) -> str:
        """Merges the work into the parent's project, releases the copy, and returns what to tell the parent."""

    async def abandon(self) -> str:
        """Releases the copy of a subagent that was stopped, merges nothing, and returns what to tell the parent."""


@runtime_checkable
class _ChoosesReach(Protocol):
    reaches_subagents: bool


@dataclass(slots=True)
class _Family:
    """A family holds the state that all the subagents of one prompt share, at any depth."""

    turns: int = 0
    agents: dict[tuple[object, ...], Agent] = field(default_factory=dict)


class Subagent(TypedTool[SubagentArguments]):
    """This tool runs a child agent, which has its parent's tools, system prompt and extensions, and its own transcript.

    Each agent has at most `max_width` children at work at once, and further children wait. `max_total_turns` limits all
    the subagents of one prompt together. Without `cheap_model`, every child uses its parent's model. `isolate` makes a
    copy of the project for a call, or raises `RunError`; without `isolate`, no child can be isolated. While a
    child works, `stoppers` has a function that stops it alone, under the id of its call.
    """

    name = "subagent"
    verb = "Subagent"
    kind = "think"
    description = (
        "Delegate a task to a child agent with a fresh context, and get its answer. "
        "Several calls in one turn run side by side."
    )
    arguments = SubagentArguments
    other_names: ClassVar = {"task": "prompt message instructions", "name": "description"}
    deferred = True

    def __init__(
        self,
        *,
        cheap_model: Callable[[], Awaitable[Model]] | None = None,
        max_depth: int = 3,
        max_width: int = 8,
        max_total_turns: int = 1000,
        roles: Mapping[str, Role] | None = None,
        isolate: Callable[[ToolContext], Awaitable[IsolatedCopy]] | None = None,
        stoppers: dict[str, Callable[[], None]] | None = None,
    ) -> None:
        if min(max_depth, max_width, max_total_turns) < 1:
            raise ValueError("max_depth, max_width and max_total_turns must be at least 1")
        super().__init__()
        self._cheap_model = cheap_model
        self._roles = roles or {}
        self._isolate = isolate
        self._stoppers = {} if stoppers is None else stoppers
        self._max_depth = max_depth
        self._max_width = max_width
        self._turn_limit = _TurnLimit(max_total_turns)

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Turns `subagent_type` into `agent` if it names a known role, and otherwise drops it.

        Other harnesses have subagent types of their own, which mean nothing here.
        """
        kind = str(arguments.pop("subagent_type", "")).lower().rpartition(":")[2]  # a plugin's name may come first
        return {"agent": kind, **arguments} if kind in self._roles else arguments

    def classify(self, arguments: Json) -> Concurrency:
        return _AFTER_WRITES

    def only_reads(self, arguments: Json) -> bool:
        return True  # if the parent may only read, the child inherits that restriction

    async def execute(self, arguments: SubagentArguments, context: ToolContext) -> ToolResult:
        scope = asyncio.timeout(None)

        def stop() -> None:
            if not scope.expired():
                scope.reschedule(0)

        try:
            async with scope:
                self._stoppers[context.call.id] = stop
                return await self._execute(arguments, context)
        except TimeoutError:
            if not scope.expired():
                raise
            said = f" It last said:\n{context.output_so_far}" if context.output_so_far else ""
            return ToolResult(f"{_STOPPED}{said}", True, {"kind": "answer", "text": "You stopped it."})
        finally:
            del self._stoppers[context.call.id]

    async def _execute(self, arguments: SubagentArguments, context: ToolContext) -> ToolResult:
        run = context.run
        if _depth(run) >= self._max_depth:
            raise ToolError(f"Subagents go only {self._max_depth} deep. Do this task yourself.")
        if arguments.agent and arguments.agent.lower() not in self._roles:
            raise ToolError(f"There is no such agent. There are: {', '.join(list(self._roles)[:50]) or 'none'}.")
        if self not in run.state:
            run.state[self] = asyncio.Semaphore(self._max_width)
        async with cast(asyncio.Semaphore, run.state[self]):
            can_write = not (arguments.read_only or _ONLY_READING in run.agent.extensions)
            if not (arguments.isolated and can_write):
                return await self._delegate(run.agent, arguments, context)
            try:
                if not self._isolate:
                    raise RunError("No copy of the project can be made here.", code="config")
                apart = await self._isolate(context)
            except RunError as error:
                raise ToolError(f"{error} Call it again without `isolated`.") from None
            try:
                result = await self._delegate(apart.agent, arguments, context)
            except BaseException:
                context.output_so_far = f"{context.output_so_far}\n{await uninterrupted(apart.abandon())}".strip()
                raise
            said = await uninterrupted(apart.finish())
            return replace(result, text=f"{result.text}\n{said}")

    async def _delegate(self, parent: AgentParts, arguments: SubagentArguments, context: ToolContext) -> ToolResult:
        run, transcript = context.run, Transcript(session_id=context.session_id)
        transcript.call_ids = run.transcript.call_ids
        notes = [_ROLE, _READ_ONLY] if arguments.read_only else [_ROLE]
        task = UserMessage((Text(arguments.task), *notes))
        try:
            end = await (await self._child(parent, run, arguments)).run(task, transcript, parent=context)
        except RunError as error:
            return _failure(f"The subagent failed: {error}", transcript)
        except asyncio.CancelledError:
            context.output_so_far = _last_words(transcript)
            raise
        if end.status == "max_turns":
            return _failure(f"The subagent used all of its {run.agent.max_turns} turns.", transcript)
        return ToolResult(end.text or "(The subagent ended without an answer.)", receipts=({"report": True},))

    async def _child(self, parent: AgentParts, run: Run, arguments: SubagentArguments) -> Agent:
        """Returns the agent that runs the task. An agent keeps no conversation, so siblings can share one agent."""
        agents = _family(run).agents
        role = self._roles.get(arguments.agent.lower()) or Role(lambda: "")
        is_cheap = arguments.cheap or role.is_cheap
        model = await self._cheap_model() if is_cheap and self._cheap_model else run.agent.model
        if (key := (parent, id(model), arguments.read_only, arguments.agent)) not in agents:
            is_limited = any(isinstance(each, _TurnLimit) for each in parent.extensions)
            narrowings = [each for each in run.agent.extensions if isinstance(each, ToolRestriction)]
            own = [None if is_limited else self._turn_limit, *narrowings, role.narrowing]
            if arguments.read_only:
                own.append(_ONLY_READING)
            inherited = filter(reaches_subagents, parent.extensions)
            agents[key] = Agent(
                model,
                tools=[tool for name, tool in parent.tools.items() if role.lists(name)],
                tool_sources=parent.tool_sources,
                extensions={id(each): each for each in (*own, *inherited) if each}.values(),
                system="\n\n".join(filter(None, [parent.system, role.prompt()])),
                max_turns=parent.max_turns,
                max_parallel_tools=parent.max_parallel_tools,
            )
        return agents[key]


class _TurnLimit(Extension):
    def __init__(self, limit: int) -> None:
        self._limit = limit

    async def before_turn(self, run: Run) -> None:
        family = _family(run)
        if family.turns >= self._limit:
            raise RunError(f"the subagents of this prompt have used all {self._limit:,} turns.", code="max_turns")
        family.turns += 1


def reaches_subagents(extension: object) -> bool:
    """Returns whether the extension also serves subagents.

    An extension need not inherit from `Extension`. If it has no `reaches_subagents` attribute, the default is true.
    """
    return not isinstance(extension, _ChoosesReach) or extension.reaches_subagents


def _family(run: Run) -> _Family:
    state = run.root.state
    if _Family not in state:
        state[_Family] = _Family()
    return cast(_Family, state[_Family])


def _depth(run: Run) -> int:
    return _depth(run.parent.run) + 1 if run.parent else 0


def _failure(reason: str, transcript: Transcript) -> ToolResult:
    said = _last_words(transcript)
    return ToolResult(
        f"{reason} It may have done part of the task." + (f" It last said:\n{said}" if said else ""), True
    )


def _last_words(transcript: Transcript) -> str:
    return next((m.text for m in reversed(transcript.messages) if isinstance(m, AssistantMessage) and m.text), "")
