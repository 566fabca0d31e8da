"""How extensions attach to the loop."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from harness.kernel.contracts import Delta, Request
from harness.kernel.errors import ModelError
from harness.kernel.events import ErrorEvent, Event, ResultEvent
from harness.kernel.messages import AssistantMessage, Call, Message, ToolResult

if TYPE_CHECKING:
    from harness.kernel.run import Run, ToolContext


class Extension:
    """Override the hooks that you need; the others cost nothing. Each hook runs in the order of the extensions.

    An `on_` hook is a plain function that only observes. The others are coroutines that can change the course.
    """

    reaches_subagents = True
    """If so, it also serves the runs of subagents, which have a `parent`."""

    async def before_turn(self, run: "Run") -> None:
        """May append user messages."""

    async def before_model(self, request: Request, run: "Run") -> Request:
        """Returns the request to send. Runs again for each retry."""
        return request

    async def retry_model(self, error: ModelError, attempt: int, run: "Run") -> bool:
        """Returns true, after any wait, to call the model again. `attempt` counts this turn's failures from 1."""
        return False

    async def after_model(self, message: AssistantMessage, run: "Run") -> AssistantMessage:
        """Returns the message to append."""
        return message

    async def before_tool(self, call: Call, context: "ToolContext") -> ToolResult | None:
        """Returns a result to answer the call without running it."""
        return None

    async def retry_tool(self, error: Exception, attempt: int, context: "ToolContext") -> bool:
        """Returns true to run the call again. Asked only about tools that are idempotent."""
        return False

    async def after_tool(self, call: Call, result: ToolResult, context: "ToolContext") -> ToolResult:
        """Returns the result that the model gets."""
        return result

    async def after_turn(self, run: "Run") -> None:
        """May append user messages. One that follows an answer makes the run go on."""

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


class Hooks:
    """The subscriptions of some extensions, compiled to one tuple for each hook."""

    before_turn: tuple[Callable[["Run"], Awaitable[None]], ...]
    before_model: tuple[Callable[[Request, "Run"], Awaitable[Request]], ...]
    retry_model: tuple[Callable[[ModelError, int, "Run"], Awaitable[bool]], ...]
    after_model: tuple[Callable[[AssistantMessage, "Run"], Awaitable[AssistantMessage]], ...]
    before_tool: tuple[Callable[[Call, "ToolContext"], Awaitable[ToolResult | None]], ...]
    retry_tool: tuple[Callable[[Exception, int, "ToolContext"], Awaitable[bool]], ...]
    after_tool: tuple[Callable[[Call, ToolResult, "ToolContext"], Awaitable[ToolResult]], ...]
    after_turn: tuple[Callable[["Run"], Awaitable[None]], ...]
    on_message: tuple[Callable[[Message, "Run"], None], ...]
    on_delta: tuple[Callable[[Delta, "Run"], None], ...]
    on_batch: tuple[Callable[[Sequence[Call], "Run"], None], ...]
    on_result: tuple[Callable[[Call, ToolResult, "Run"], None], ...]
    on_event: tuple[Callable[[Event, "Run"], None], ...]
    on_end: tuple[Callable[[ResultEvent | ErrorEvent, "Run"], None], ...]

    def __init__(self, extensions: Iterable[Extension]) -> None:
        extensions = tuple(extensions)
        for each in extensions:
            if isinstance(each, type):
                raise TypeError(f"pass an instance of {each.__name__}, not the class")
        for name in Hooks.__annotations__:
            hooks = tuple(hook for each in extensions if (hook := overridden(each, Extension, name)))
            for hook in hooks:
                if inspect.iscoroutinefunction(hook) == name.startswith("on_"):
                    raise TypeError(f"{hook!r} must {'not ' * name.startswith('on_')}be `async`")
            setattr(self, name, hooks)


def overridden(instance: object, base: type, name: str) -> Any:
    """The method `name` of `instance`, or None if it is missing or only the default of `base`."""
    method = getattr(instance, name, None)
    return None if getattr(method, "__func__", None) is getattr(base, name) else method
