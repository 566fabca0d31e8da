"""This module defines tools and extensions, and what they can see and do during a run.

These classes refer to each other, so they share a file.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from harness.kernel.errors import ModelError
from harness.kernel.events import ErrorEvent, Event, ResultEvent, ToolProgressEvent
from harness.kernel.messages import AssistantMessage, Call, Json, Message, Receipt, ToolResult, Transcript, UserMessage
from harness.kernel.model import Delta, Model, Request, ToolSpec
from harness.kernel.order import Concurrency, Parallel


class Tool(Protocol):
    """A tool is something that the model can call. Only `spec` and `run` are required.

    A tool holds no state of a run, so that one instance can serve many runs.
    """

    spec: ToolSpec

    async def run(self, arguments: Json, context: "ToolContext") -> ToolResult:
        """Carries out one call. Any exception but a `RunError` becomes a failed result."""

    def classify(self, arguments: Json) -> Concurrency:
        """Returns how the call may overlap the other calls of its batch.

        The arguments have not been validated yet. If this method raises, the call fails with the exception's message.
        """
        return Parallel()

    def resolve(self, call: Call) -> Call:
        """Returns the call that is to run, which may name another tool or have other arguments.

        Hooks and scheduling see only the resolved call. If this method raises, the call fails.
        """
        return call


class ToolSource(Protocol):
    """A tool source supplies deferred tools that are not known when the agent is built, such as an MCP server's."""

    def find(self, name: str) -> Tool | None:
        """Returns the tool with this name, or None, without waiting.

        The returned tool may find out whether it really exists only when it is run.
        """

    async def specs(self) -> Sequence[ToolSpec]:
        """Returns the specs of the source's tools, for a search.

        It returns the same object for as long as nothing has changed, so that the search index is kept.
        """

    def describe(self) -> str:
        """Returns one line that tells the model what the source offers. The line is shown when a search finds
        nothing.
        """


class Extension:
    """An extension attaches to the agent loop through hooks.

    Override the hooks that you need; the others cost nothing. Each hook runs in the order of the extensions. An `on_`
    hook is a plain function that only observes. The other hooks are coroutines that can change what the run does.
    """

    reaches_subagents = True
    """If this is true, the extension also serves the runs of subagents, which have a `parent`."""

    async def before_turn(self, run: "Run") -> None:
        """Runs before each turn, and may append user messages."""

    async def before_model(self, request: Request, run: "Run") -> Request:
        """Returns the request to send to the model. This hook runs again for each retry."""
        return request

    async def retry_model(self, error: ModelError, attempt: int, run: "Run") -> bool:
        """Returns true, after any wait, to call the model again. `attempt` counts this turn's failures from 1."""
        return False

    async def after_model(self, message: AssistantMessage, run: "Run") -> AssistantMessage:
        """Returns the message to append to the transcript, which may differ from the model's `message`."""
        return message

    async def before_tool(self, call: Call, context: "ToolContext") -> ToolResult | None:
        """Returns a result to answer the call without running it, or None to let the call go on."""
        return None

    async def retry_tool(self, error: Exception, attempt: int, context: "ToolContext") -> bool:
        """Returns true to run a failed call again. This hook is asked only about tools that are idempotent."""
        return False

    async def after_tool(self, call: Call, result: ToolResult, context: "ToolContext") -> ToolResult:
        """Returns the result that the model gets."""
        return result

    async def after_turn(self, run: "Run") -> None:
        """Runs after each turn, and may append user messages. A message after the final answer keeps the run going."""

    def on_message(self, message: Message, run: "Run") -> None:
        """Sees each message before anything acts on it."""

    def on_delta(self, delta: Delta, run: "Run") -> None:
        """Sees text and reasoning as they stream."""

    def on_batch(self, calls: Sequence[Call], run: "Run") -> None:
        """Sees the resolved calls, in call order, before any starts."""

    def on_result(self, call: Call, result: ToolResult, run: "Run") -> None:
        """Sees each call's final result as soon as it has one, also after a cancellation."""

    def on_event(self, event: Event, run: "Run") -> None:
        """Sees what tools, models and extensions pass to `Run.emit`."""

    def on_end(self, end: ResultEvent | ErrorEvent, run: "Run") -> None:
        """Runs exactly once for each run, however it ends."""


class AgentParts:
    """This class holds the model, tools, extensions and limits of an `Agent`, without the loop that runs them."""

    def __init__(
        self,
        model: Model,
        *,
        tools: Iterable[Tool] = (),
        tool_sources: Iterable[ToolSource] = (),
        extensions: Iterable[Extension] = (),
        system: str = "",
        max_turns: int = 100,
        max_parallel_tools: int = 128,
    ) -> None:
        if max_turns < 1 or max_parallel_tools < 1:
            raise ValueError("max_turns and max_parallel_tools must be at least 1")
        self.model = model
        self.system = system
        self.max_turns = max_turns
        self.max_parallel_tools = max_parallel_tools
        self.tool_sources = tuple(tool_sources)
        self.extensions = tuple(extensions)
        self.tools: Mapping[str, Tool] = _by_name(tools)
        self._hooks = {name: _subscribers(self.extensions, name) for name in _HOOK_NAMES}
        self._listed = tuple(tool.spec for tool in self.tools.values() if not tool.spec.deferred)

    def _find_tool(self, name: str) -> Tool | None:
        return self.tools.get(name) or next(filter(None, (source.find(name) for source in self.tool_sources)), None)


class Run:
    """A run holds the state of the agent's work on one prompt, from its start to its end."""

    __slots__ = ("_cleanups", "_results", "agent", "parent", "prompt", "request", "state", "transcript", "turn")

    def __init__(
        self,
        agent: AgentParts,
        transcript: Transcript,
        parent: "ToolContext | None" = None,
        prompt: UserMessage | None = None,
    ) -> None:
        self.agent = agent
        self.transcript = transcript
        self.parent = parent
        """In a subagent's run, this is the context of the call that started the subagent. Otherwise it is None."""
        self.prompt = prompt or UserMessage(())
        self.turn = 0
        self.request = Request("", ())
        """This is the request that the model was last sent."""
        self.state: dict[object, object] = {}
        """An extension can keep data here for the length of the run, under a key of its own."""
        self._results: Sequence[ToolResult | None] = ()
        self._cleanups: list[Callable[[], None]] = []

    @property
    def root(self) -> "Run":
        return self.parent.run.root if self.parent else self

    def at_end(self, cleanup: Callable[[], None]) -> None:
        self._cleanups.append(cleanup)

    def append(self, message: Message) -> None:
        """Adds a message to the transcript. If an `on_message` hook raises, the message is not added."""
        for hook in self.agent._hooks["on_message"]:
            hook(message, self)
        self.transcript.messages.append(message)

    def emit(self, event: Event) -> None:
        for hook in self.agent._hooks["on_event"]:
            hook(event, self)


class ToolContext:
    """A tool context gives a tool access to its call and to the run. `call` has been through `Tool.resolve`, so its
    name and arguments may differ from what the model sent.
    """

    __slots__ = ("call", "output_so_far", "run")

    def __init__(self, call: Call, run: Run) -> None:
        self.call = call
        self.run = run
        self.output_so_far = ""
        """A tool may set this to its partial output while it is being cancelled. The text goes into the call's
        result.
        """

    @property
    def call_id(self) -> str:
        return self.call.id

    @property
    def session_id(self) -> str:
        return self.run.transcript.session_id

    @property
    def tool(self) -> Tool | None:
        """Returns the tool that the call names, or None if no such tool exists."""
        return self.run.agent._find_tool(self.call.name)

    def progress(self, text: str) -> None:
        """Shows the user more of the call's output. The model does not see this text."""
        self.run.emit(ToolProgressEvent(self.call.id, text))

    async def check(self, arguments: Json) -> ToolResult | None:
        """Runs the `before_tool` hooks again for this call, with other arguments.

        Returns the result with which a hook refused the call, or None if no hook did.
        """
        return await ToolContext(Call(self.call.id, self.call.name, arguments), self.run)._refusal()

    def receipts(self) -> Iterator[Receipt]:
        """Yields the receipts in the request that produced this call, oldest first."""
        for message in self.run.request.messages:
            if not isinstance(message, AssistantMessage):
                yield from message.receipts

    def batch_receipts(self) -> Iterator[Receipt]:
        """Yields the receipts of the finished calls of this batch, whose results the model has not seen yet."""
        for result in filter(None, self.run._results):
            yield from result.receipts

    async def _refusal(self) -> ToolResult | None:
        for hook in self.run.agent._hooks["before_tool"]:
            answer: ToolResult | None = await hook(self.call, self)
            if answer is not None:
                return answer
        return None


_HOOK_NAMES = [name for name, value in vars(Extension).items() if inspect.isfunction(value)]


def overridden(instance: object, base: type, name: str) -> Any:
    """Returns the method `name` of `instance`, or None if the method is missing or is the default from `base`.

    `instance` need not inherit from `base`.
    """
    method = getattr(instance, name, None)
    return None if inspect.ismethod(method) and method.__func__ is vars(base)[name] else method


def _subscribers(extensions: Sequence[Extension], name: str) -> tuple[Callable[..., Any], ...]:
    if classes := [each for each in extensions if isinstance(each, type)]:
        raise TypeError(f"pass an instance of {classes[0].__name__}, not the class")
    hooks = tuple(hook for each in extensions if (hook := overridden(each, Extension, name)))
    for hook in hooks:
        if inspect.iscoroutinefunction(hook) == name.startswith("on_"):
            must = "must not" if name.startswith("on_") else "must"
            raise TypeError(f"{hook!r} {must} be `async`")
    return hooks


def _by_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    found: dict[str, Tool] = {}
    for tool in tools:
        if tool.spec.name in found:
            raise ValueError(f"two tools are named {tool.spec.name!r}")
        found[tool.spec.name] = tool
    return found
