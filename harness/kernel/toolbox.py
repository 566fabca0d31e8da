"""Finds the tool for a call, and runs it between the hooks."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.kernel.contracts import Concurrency, Tool, ToolSource
from harness.kernel.errors import RunError, ToolError
from harness.kernel.hooks import Hooks, overridden
from harness.kernel.messages import Call, Json, ToolResult
from harness.kernel.run import ToolContext

Runner = Callable[[Json, ToolContext], Coroutine[Any, Any, ToolResult]]

_MAX_RESOLVES = 4


@dataclass(frozen=True, slots=True)
class _Entry:
    run: Runner
    classify: Callable[[Json], Concurrency] | None
    resolve: Callable[[Call], Call] | None


class Toolbox:
    """An agent's tools, each joined to the agent's hooks once."""

    def __init__(self, tools: Iterable[Tool], sources: Sequence[ToolSource], hooks: Hooks) -> None:
        self._sources = sources
        self.tools: dict[str, Tool] = {}
        self._hooks = hooks
        self._entries: dict[str, _Entry] = {}
        self._direct: dict[str, _Entry] = {}
        for tool in tools:
            name = tool.spec.name
            if name in self.tools:
                raise ValueError(f"two tools are named {name!r}")
            self.tools[name] = tool
            entry = self._entries[name] = self._compile(tool)
            if entry.resolve is None:
                self._direct[name] = entry

    def find(self, name: str) -> Tool | None:
        return self.tools.get(name) or next(filter(None, (source.find(name) for source in self._sources)), None)

    def prepare(self, calls: Sequence[Call]) -> tuple[list[Call], list[Runner], dict[int, Concurrency]]:
        """Returns the resolved calls, what runs each, and by index the classes that are not the default."""
        resolved, runners, classes = list(calls), list[Runner](), dict[int, Concurrency]()
        direct = self._direct.get
        for call in calls:
            entry = direct(call.name)
            try:
                if entry is None or call.problem:
                    call = resolved[len(runners)] = self._resolve(call)
                    entry = self._find(call)
                if entry.classify:
                    classes[len(runners)] = entry.classify(call.arguments)
                runners.append(entry.run)
            except Exception as error:
                runners.append(partial(self._answer, failure(error)))
        return resolved, runners, classes

    def _resolve(self, call: Call) -> Call:
        for _ in range(_MAX_RESOLVES):
            entry = self._entries.get(call.name)
            if call.problem or not (entry and entry.resolve) or (target := entry.resolve(call)) == call:
                return call
            call = replace(target, id=call.id)
        raise ToolError("This call goes through too many tools. Call the one that you want by its name.")

    def _find(self, call: Call) -> _Entry:
        if call.problem:
            raise ToolError(call.problem)
        if (tool := self.find(call.name)) is None:
            names = ", ".join(name for name, tool in self.tools.items() if not tool.spec.deferred)
            raise ToolError(f"There is no tool named {call.name!r}. Use one of: {names}.")
        return self._entries.get(call.name) or self._compile(tool)

    def _compile(self, tool: Tool) -> _Entry:
        hooks = self._hooks
        hooked = hooks.before_tool or hooks.after_tool or hooks.retry_tool
        run: Runner = partial(self._run_hooked, tool) if hooked else tool.run
        return _Entry(run, overridden(tool, Tool, "classify"), overridden(tool, Tool, "resolve"))

    async def _run_hooked(self, tool: Tool, arguments: Json, context: ToolContext) -> ToolResult:
        context.output_so_far = NOT_STARTED
        for hook in self._hooks.before_tool:
            if (answer := await hook(context.call, context)) is not None:
                return await self._answer(answer, arguments, context)
        context.output_so_far = ""
        for attempt in itertools.count(1):
            try:
                result = checked(await tool.run(arguments, context))
                break
            except RunError:
                raise
            except Exception as error:
                if not (tool.spec.idempotent and await self._should_retry(error, attempt, context)):
                    result = failure(error)
                    break
        return await self._answer(result, arguments, context)

    async def _should_retry(self, error: Exception, attempt: int, context: ToolContext) -> bool:
        if isinstance(error.__context__, asyncio.CancelledError) and current_task().cancelling():
            return False  # it failed while it was being cancelled
        for hook in self._hooks.retry_tool:
            if await hook(error, attempt, context):
                return True
        return False

    async def _answer(self, result: ToolResult, arguments: Json, context: ToolContext) -> ToolResult:
        for hook in self._hooks.after_tool:
            result = await hook(context.call, result, context)
        return result


NOT_STARTED = "Not started: the run was stopped before this call began."


def current_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task is not None
    return task


def checked(result: object) -> ToolResult:
    if not isinstance(result, ToolResult):
        raise TypeError(f"the call returned {type(result).__name__}, not a ToolResult")
    return result


def failure(error: Exception) -> ToolResult:
    return ToolResult(str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}", True)


def stopped(output_so_far: str) -> ToolResult:
    """The result of a call that never finished. Pass `NOT_STARTED` for one that never began."""
    if output_so_far == NOT_STARTED:
        return ToolResult(NOT_STARTED, True)
    text = "Interrupted: this call was stopped before it finished, and may have done part of its work."
    return ToolResult(f"{text} Output so far:\n{output_so_far}" if output_so_far else text, True)
