"""Tries again after failures that may pass."""

import asyncio
import random

from harness.kernel import Extension, ModelError, RetryEvent, Run, ToolContext, ToolError


class ModelRetry(Extension):
    """Waits `first_delay` seconds, then twice as long each time, unless the server names the wait.

    A named wait longer than `longest_wait` fails the run at once.
    """

    def __init__(self, *, retries: int = 4, first_delay: float = 0.5, longest_wait: float = 120) -> None:
        self._retries = retries
        self._first_delay = first_delay
        self._longest_wait = longest_wait

    async def retry_model(self, error: ModelError, attempt: int, run: Run) -> bool:
        if not error.transient or attempt > self._retries:
            return False
        delay = error.retry_after
        if delay is None:
            delay = min(self._first_delay * 2 ** (attempt - 1) * random.uniform(1, 1.25), self._longest_wait)
        elif delay > self._longest_wait:
            raise ModelError(f"{error} (it asks for a wait of {delay:,.0f} s)", code=error.code) from error
        run.emit(RetryEvent(attempt, round(delay, 2), str(error)))
        await asyncio.sleep(delay)
        return True


class ToolRetry(Extension):
    """Runs an idempotent call again after a transient `ToolError`, a lost connection or a timeout."""

    def __init__(self, *, retries: int = 2, first_delay: float = 0.2) -> None:
        self._retries = retries
        self._first_delay = first_delay

    async def retry_tool(self, error: Exception, attempt: int, context: ToolContext) -> bool:
        transient = (
            error.transient if isinstance(error, ToolError) else isinstance(error, ConnectionError | TimeoutError)
        )
        if not transient or attempt > self._retries:
            return False
        await asyncio.sleep(self._first_delay * 2 ** (attempt - 1))
        return True
