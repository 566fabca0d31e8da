"""Runs a session's work one piece at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

WaitForTurn = Callable[[], Awaitable[None]]


class Jobs:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, job: Callable[[WaitForTurn], Coroutine[Any, Any, T]]) -> T | None:
        """Starts `job` at once, with a way to wait for those before it. None if it was cancelled.

        Cancelling the caller cancels the job, and the caller still gets its outcome.
        """
        earlier = set(self._tasks)

        async def wait_for_turn() -> None:
            if earlier:
                await asyncio.wait(earlier)

        task = asyncio.create_task(job(wait_for_turn))
        self._tasks.add(task)
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            self._tasks.discard(task)
        return None if task.cancelled() else task.result()

    def cancel(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def stop(self) -> None:
        self.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)
