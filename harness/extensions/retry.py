"""This module retries model requests and tool calls after transient failures."""

import asyncio
import random
from typing import cast

from harness.kernel import Extension, ModelError, RetryEvent, Run, ToolContext, ToolError

_BUSY = 503, 529


class ModelRetry(Extension):
    """This extension retries a model request after a transient error.

    It waits `first_delay` seconds, then twice as long each time, unless the server says how long to wait. If the server
    asks for more than `longest_wait`, the run fails at once. A server that is busy, or that limits our rate, gets twice
    as many `retries`, which by default outlast a per-minute limit.
    """

    def __init__(self, *, retries: int = 4, first_delay: float = 0.5, longest_wait: float = 120) -> None:
        self._retries = retries
        self._first_delay = first_delay
        self._longest_wait = longest_wait

    async def retry_model(self, error: ModelError, attempt: int, run: Run) -> bool:
        if attempt == 1:
            run.state[self] = 0
        if not error.transient:
            return False
        attempt = run.state[self] = cast(int, run.state.get(self, 0)) + 1  # refusals use up no retries
        if attempt > self._retries * (2 if error.code == "rate_limit" or error.status in _BUSY else 1):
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
    """This extension runs an idempotent call again after a transient `ToolError`, a lost connection or a timeout."""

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
