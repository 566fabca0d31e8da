"""This module runs the calls of one batch with their hooks, as many at once as their concurrency classes allow."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context, copy_context
from dataclasses import replace

from harness.kernel.contracts import Run, Tool, ToolContext, overridden
from harness.kernel.errors import RunError, ToolError
from harness.kernel.messages import Call, Json, ToolResult
from harness.kernel.order import Concurrency, Parallel, Schedule

_MAX_RESOLVES = 8

_Known = tuple[Tool, Callable[[Call], Call] | None, Callable[[Json], Concurrency] | None]
"""This tuple holds a tool and its `resolve` and `classify` methods. A method is None unless the tool defines it."""


class Batch:
    """A batch runs the tool calls of one turn.

    A task costs more than most calls do, so tasks are made only when they can overlap something. One task runs calls
    back to back for as long as each call ends without suspending and leaves the task's state unchanged. After that,
    every call gets a task of its own. So no timeout, cancellation or context variable of one call reaches another.
    """

    def __init__(self, calls: Sequence[Call], run: Run) -> None:
        self.calls = list(calls)
        """These are the calls after their tools have resolved them."""
        self._run = run
        self._known: dict[str, _Known] = {}
        self._classes: dict[int, Concurrency] = {}
        self._tools = list(map(self._prepare, range(len(calls))))
        is_ordered = not all(type(each) is Parallel for each in self._classes.values())
        self._order = Schedule(len(calls), self._classes) if is_ordered else None
        self._ready = deque(self._order.start() if self._order else range(len(calls)))
        self._results: list[ToolResult | None] = [None] * len(calls)
        self._interrupted: dict[int, ToolResult] = {}
        self._variables = copy_context()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_first_task_alone = True
        self._end: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        run._results = self._results

    async def dispatch(self) -> None:
        """Runs all the calls. It returns, or raises, only when no call is running any more."""
        for hook in self._run.agent._hooks["on_batch"]:
            hook(self.calls, self._run)
        self._start_tasks(1)
        asyncio.get_running_loop().call_soon(self._start_more)  # runs when that task first suspends, or is done
        try:
            await self._end
        finally:
            await self._cancel_tasks()

    def results(self) -> list[ToolResult]:
        """Returns one result for each call, in call order, including the calls that did not finish."""
        return [r or self._interrupted.get(n) or ToolResult.unfinished(None) for n, r in enumerate(self._results)]

    def unfinished(self) -> list[int]:
        return [index for index, result in enumerate(self._results) if result is None]

    def _prepare(self, index: int) -> Tool | ToolResult:
        """Resolves and classifies a call. Returns its tool, or its result if it cannot run."""
        call = self.calls[index]
        try:
            for _ in range(_MAX_RESOLVES):
                tool, resolve, classify = self._known.get(call.name) or self._find(call)
                if call.problem:
                    raise ToolError(call.problem)
                if resolve and (target := resolve(call)) != call:
                    call = self.calls[index] = replace(target, id=call.id)
                    continue
                if classify:
                    self._classes[index] = classify(call.arguments)
                return tool
            raise ToolError("This call goes through too many tools. Call the one that you want by its name.")
        except Exception as error:
            return _failure(error)

    def _find(self, call: Call) -> _Known:
        if (tool := self._run.agent._find_tool(call.name)) is None:
            names = ", ".join(spec.name for spec in self._run.agent._listed)
            raise ToolError(call.problem or f"There is no tool named {call.name!r}. Use one of: {names}.")
        self._known[call.name] = tool, overridden(tool, Tool, "resolve"), overridden(tool, Tool, "classify")
        return self._known[call.name]

    def _start_tasks(self, count: int) -> None:
        create_task, on_end = self._end.get_loop().create_task, self._task_ended
        for _ in range(count):
            variables = self._variables.copy()
            task = create_task(self._work(self._ready.popleft(), variables), context=variables)
            self._tasks.add(task)
            task.add_done_callback(on_end, context=variables)

    def _start_more(self) -> None:
        self._is_first_task_alone = False
        if self._ready and not self._end.done():
            self._start_tasks(min(len(self._ready), self._run.agent.max_parallel_tools - len(self._tasks)))

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if (error := None if task.cancelled() else task.exception()) and not self._end.done():
            self._end.set_exception(error)
        self._start_more()
        if not self._tasks and not self._end.done():
            self._end.set_result(None)

    async def _cancel_tasks(self) -> None:
        """Cancels the running calls and waits for them to end.

        A further cancellation is passed on to the calls, and does not end the wait.
        """
        for task in self._tasks:
            task.cancel()
        try:
            if self._tasks:
                await asyncio.wait(self._tasks)
        except asyncio.CancelledError:
            await self._cancel_tasks()
            raise

    async def _work(self, index: int, variables: Context) -> None:
        """Runs the call at `index`, and then further ready calls for as long as this task can be shared."""
        run, hooks = self._run, self._run.agent._hooks
        shared = asyncio.current_task() if self._is_first_task_alone else None
        while True:
            context, tool, has_begun = ToolContext(self.calls[index], run), self._tools[index], False
            try:
                if isinstance(tool, ToolResult):
                    result = tool
                elif hooks["before_tool"] and (refusal := await context._refusal()):
                    result = refusal
                else:
                    has_begun = True
                    result = await self._attempt(tool, context)
                for hook in hooks["after_tool"]:
                    result = await hook(context.call, result, context)
                result = _checked(result)
            except RunError as error:
                self._interrupted[index] = ToolResult(f"Failed, and stopped the run: {error}", True)
                raise
            except Exception as error:
                result = _failure(error)
            except asyncio.CancelledError:
                result = self._interrupted[index] = ToolResult.unfinished(context.output_so_far if has_begun else None)
                if self._end.done():  # otherwise the call cancelled itself, and the other calls carry on
                    raise
            self._results[index] = result
            for hook in hooks["on_result"]:
                hook(context.call, result, run)
            if self._order:
                self._ready += self._order.finish(index)
            may_go_on = self._ready and self._is_first_task_alone and variables == self._variables
            if not (may_go_on and shared and not shared.cancelling()):
                return
            index = self._ready.popleft()

    async def _attempt(self, tool: Tool, context: ToolContext) -> ToolResult:
        """Runs the tool. If an idempotent tool raises, runs it again for as long as a `retry_tool` hook asks for
        that.
        """
        attempt = 0
        while True:
            try:
                return _checked(await tool.run(context.call.arguments, context))
            except RunError:
                raise
            except Exception as error:
                attempt += 1
                hooks = self._run.agent._hooks["retry_tool"] if tool.spec.idempotent and not self._end.done() else ()
                if not await any_agrees(hooks, error, attempt, context):
                    return _failure(error)


async def any_agrees(hooks: Sequence[Callable[..., Awaitable[bool]]], *arguments: object) -> bool:
    """Calls the hooks in order until one returns true, and returns whether any did."""
    for hook in hooks:
        if await hook(*arguments):
            return True
    return False


def _checked(result: object) -> ToolResult:
    if not isinstance(result, ToolResult):
        raise TypeError(f"the call returned {type(result).__name__}, not a ToolResult")
    return result


def _failure(error: Exception) -> ToolResult:
    return ToolResult(str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}", True)
