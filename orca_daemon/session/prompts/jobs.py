"""This module runs a session's jobs, such as runs, compactions and rewinds, one at a time."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

from harness.kernel.frozen import frozen
from harness.workspace.signals import Signal

T = TypeVar("T")
R = TypeVar("R")

WaitForTurn = Callable[[], Awaitable[None]]


@frozen
class Job(Generic[R]):
    """A job is one piece of a session's work. The task `work` can be cancelled. The task `end` follows it in any case,
    and returns the outcome.
    """

    work: asyncio.Task[Any]
    end: asyncio.Task[R]
    is_stoppable: bool

    async def outcome(self) -> R:
        """Waits for the job to end, and returns its outcome. Cancelling the caller cancels the work, and the caller
        still gets the outcome.
        """
        while not self.end.done():
            try:
                await asyncio.wait([self.end])
            except asyncio.CancelledError:
                self.cancel()
        return self.end.result()

    def cancel(self) -> None:
        if not self.work.cancelling():
            self.work.cancel()


class Jobs:
    def __init__(self) -> None:
        self.changed: Signal[[]] = Signal()
        self._jobs: deque[Job[Any]] = deque()

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def start(
        self,
        work: Callable[[WaitForTurn], Coroutine[Any, Any, T]],
        finish: Callable[[T | None], R],
        *,
        is_stoppable: bool = True,
    ) -> Job[R]:
        """Starts `work` at once, and passes it a function that waits for the earlier jobs.

        `finish` is called with the result of `work`, or with None if `work` was cancelled. Jobs finish in the order in
        which they started.
        """
        earlier = [self._jobs[-1].end] if self._jobs else []  # the newest job ends after all the others

        async def wait_for_turn() -> None:
            if earlier:
                await asyncio.wait(earlier)

        async def end() -> R:
            await asyncio.wait([task, *earlier])
            self._jobs.remove(job)
            try:
                return finish(None if task.cancelled() else task.result())
            finally:
                self.changed.send()

        task = asyncio.create_task(work(wait_for_turn))
        self._jobs.append(job := Job(task, asyncio.create_task(end()), is_stoppable))
        self.changed.send()
        return job

    def cancel(self) -> None:
        for job in self._jobs:
            if job.is_stoppable:
                job.cancel()

    async def idle(self) -> None:
        while self._jobs:
            await asyncio.wait([self._jobs[-1].end])

    async def stop(self) -> None:
        """Cancels every job, including jobs that start in the meantime, and waits until all have ended."""
        while self._jobs:
            for job in self._jobs:
                job.cancel()
            await asyncio.wait([self._jobs[0].end])
