"""Runs the calls of one batch."""

import asyncio
import sys
import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextvars import Context, copy_context
from functools import partial
from typing import Any

from harness.kernel.errors import RunError
from harness.kernel.messages import Call, ToolResult
from harness.kernel.order import Order
from harness.kernel.run import Run, ToolContext
from harness.kernel.toolbox import NOT_STARTED, checked, current_task, failure, stopped

_NONE_READY: deque[int] = deque(maxlen=0)  # even an empty one takes 760 bytes, which a lone call need not pay

if sys.version_info >= (3, 12):
    _start = partial(asyncio.Task, eager_start=True)
else:
    _start = asyncio.Task


class Batch:
    """A task costs more than most calls do, so tasks are made only when they can overlap something.

    A lone call runs inline. Otherwise one worker runs calls back to back for as long as each ends without suspending
    and leaves its task as it found it. After that, every call gets a task of its own. So no timeout, cancellation or
    context variable of one call reaches another.
    """

    def __init__(self, calls: Sequence[Call], run: Run) -> None:
        self.calls, self._runners, self._classes = run.agent._toolbox.prepare(calls)
        self._run = run
        self._results: list[ToolResult | None] = [None] * len(calls)
        self._interrupted: dict[int, ToolResult] = {}
        self._ready = _NONE_READY
        self._order: Order | None = None
        self._sharing = False
        self._stopping = False
        self._earlier_cancels = 0
        run._results = self._results

    async def dispatch(self) -> None:
        """Returns, or raises, only when no call is running any more."""
        for hook in self._run.agent._hooks.on_batch:
            hook(self.calls, self._run)
        if len(self.calls) == 1:
            self._earlier_cancels = current_task().cancelling()
            swallowed = await _in_own_context(self._work(0, None))
            if swallowed and self._is_stopping() and not _caught_by_task_group(swallowed):
                raise swallowed
        else:
            await _Workers(self).run()

    def results(self) -> list[ToolResult]:
        """One result for each call, in call order, also for those that did not finish."""
        return [r or self._interrupted.get(n) or stopped(NOT_STARTED) for n, r in enumerate(self._results)]

    def unfinished(self) -> list[int]:
        return [index for index, result in enumerate(self._results) if result is None]

    async def _work(self, index: int, variables: Context | None) -> None:
        """Runs one call. If given its task's context, it goes on with the ready ones while the task can be shared."""
        run, calls, runners, results = self._run, self.calls, self._runners, self._results
        ready, order, observers = self._ready, self._order, run.agent._hooks.on_result
        new = object.__new__
        if variables is not None:
            untouched, cancelling = variables.copy(), current_task().cancelling
        while True:
            context = new(ToolContext)  # a call of __init__ would be a fifth of this loop
            context.call = call = calls[index]
            context.run = run
            try:
                result = await runners[index](call.arguments, context)
                if type(result) is not ToolResult:
                    checked(result)
            except RunError as error:
                self._interrupted[index] = ToolResult(f"Failed, and stopped the run: {error}", True)
                raise
            except Exception as error:
                result = failure(error)
            except asyncio.CancelledError:
                result = self._interrupted[index] = stopped(getattr(context, "output_so_far", ""))
                if self._is_stopping():  # otherwise it was the call's own doing, and the others carry on
                    raise
            results[index] = result
            if observers:
                for hook in observers:
                    hook(call, result, run)
            if order is not None:
                ready.extend(order.finish(index))
            if variables is None or not (ready and self._sharing) or cancelling() or variables != untouched:
                return
            index = ready.popleft()

    def _is_stopping(self) -> bool:
        return self._stopping or (len(self.calls) == 1 and current_task().cancelling() > self._earlier_cancels)


class _Workers:
    """The tasks of a batch with several calls."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._loop = asyncio.get_running_loop()
        self._variables = copy_context()
        self._width = batch._run.agent.max_parallel_tools
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle: asyncio.Future[None] = self._loop.create_future()

    async def run(self) -> None:
        batch = self._batch
        if Order.constrains(batch._classes):
            batch._order = Order(len(batch.calls), batch._classes)
        batch._ready = deque(batch._order.start() if batch._order else range(len(batch.calls)))
        batch._sharing = True
        variables = self._variables.copy()
        self._watch(self._loop.create_task(batch._work(batch._ready.popleft(), variables), context=variables))
        self._loop.call_soon(self._spread)  # runs when that worker first suspends, or is done
        try:
            await self._idle
        finally:
            batch._stopping = True
            if self._tasks:
                await self._cancel()

    def _spread(self) -> None:
        batch, ready = self._batch, self._batch._ready
        batch._sharing = False
        started, room = list[asyncio.Task[None]](), self._width - len(self._tasks)
        while ready and len(started) < room and not self._idle.done():
            started.append(_start(batch._work(ready.popleft(), None), loop=self._loop, context=self._variables.copy()))
        for task in started:
            self._watch(task)

    def _watch(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._retire)

    def _retire(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if self._idle.done():
            return
        if error is not None:
            self._idle.set_exception(error)
        elif self._batch._ready:
            self._spread()
        elif not self._tasks:
            self._idle.set_result(None)

    async def _cancel(self) -> None:
        """A further cancellation is passed on to the calls, and does not end the wait for them."""
        self._batch._sharing = False
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.wait(self._tasks)
        except asyncio.CancelledError:
            if self._tasks:
                await self._cancel()
            raise


def _caught_by_task_group(cancel: asyncio.CancelledError) -> bool:
    """Before Python 3.13, a `TaskGroup` whose child fails cancels its own task and does not take that back."""
    trace = cancel.__traceback__
    return trace is not None and trace.tb_frame.f_globals.get("__name__") == "asyncio.taskgroups"


@types.coroutine
def _in_own_context(work: Coroutine[Any, Any, None]) -> Generator[Any, Any, asyncio.CancelledError | None]:
    """Awaits `work` in this task, with a copy of the context variables. Returns the last cancellation it swallowed."""
    within = copy_context().run
    step: Callable[[Any], Any] = work.send
    value: Any = None
    cancel = None
    while True:
        try:
            awaited = within(step, value)
        except StopIteration:
            return cancel
        try:
            step, value = work.send, (yield awaited)
        except BaseException as error:
            step, value = work.throw, error
            if isinstance(error, asyncio.CancelledError):
                cancel = error
