"""This module runs work that must not be left half done, or must not hold up the event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

_LARGE_CHARS = 16_000  # comparing two such texts can take 10 ms


async def threaded_if_large(size: int, work: Callable[[], T]) -> T:
    """Calls `work`, which handles a text of `size` characters, and returns its result.

    For a large text the call runs in a thread, so that keystrokes do not have to wait.
    """
    return work() if size < _LARGE_CHARS else await asyncio.to_thread(work)


async def uninterrupted(work: Awaitable[T]) -> T:
    """Awaits `work` and returns its result. If the caller is cancelled, `work` finishes before the cancellation is
    raised.
    """
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:
                continue
        if not task.cancelled():
            task.exception()  # drop any error of the work, since the cancellation is raised instead
        raise
