"""This module makes sure that a hosted sandbox is deleted after use. The Daytona and E2B launchers share it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from harness.workspace.processes.tasks import uninterrupted

T = TypeVar("T")

_TRIES = 3

_log = logging.getLogger(__name__)


@asynccontextmanager
async def rented(name: str, create: Awaitable[T], delete: Callable[[T], Awaitable[object]]) -> AsyncIterator[T]:
    """Yields the sandbox that `create` makes, and always deletes it, even if cancelled during the creation."""
    creation = asyncio.ensure_future(create)
    try:
        yield await uninterrupted(creation)
    finally:
        if not creation.exception():
            await uninterrupted(_deleted(name, creation.result(), delete))


async def _deleted(name: str, sandbox: T, delete: Callable[[T], Awaitable[object]]) -> None:
    for tries in range(1, _TRIES + 1):
        try:
            await delete(sandbox)
            return
        except Exception as error:  # each SDK, and each of their transports, has errors of its own
            if tries == _TRIES:
                _log.error("Could not delete the sandbox labelled %s, which is left to time out: %s", name, error)
            else:
                await asyncio.sleep(tries)
