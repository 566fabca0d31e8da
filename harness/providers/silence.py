"""This module tells the user when a server sends nothing, and gives up on a reply that has stalled."""

import asyncio
import itertools
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field

from harness.kernel import AssistantDelta, ModelError, NoticeEvent, ReasoningDelta, StreamItem

NOTICE_SECONDS = 20.0
HOSTED_LIMITS = 600.0, 120.0
OTHER_LIMITS = 3600.0, 300.0
"""Each of these pairs gives the seconds of silence that are allowed before a reply begins, and then within the reply.

A local server sends nothing while it reads a long prompt, and some servers send a call only when all of it is written.
"""
_OPENING_EVENTS = 3  # some servers send this many events before they have read the prompt


@dataclass(slots=True)
class _Progress:
    last_byte: float = field(default_factory=time.monotonic)
    events: int = 0
    has_text: bool = False


_progress: ContextVar[_Progress] = ContextVar("progress")


def note_bytes(*, is_event: bool = False) -> None:
    """Tells the `SilenceWatch` that is watching the current request, if there is one, that the server has sent
    something.
    """
    if progress := _progress.get(None):
        progress.last_byte = time.monotonic()
        if is_event:
            progress.events += 1


class SilenceWatch:
    """This class watches the replies of the server called `name` for long silences."""

    def __init__(self, name: str, *, is_hosted: bool = False) -> None:
        self._name = name
        self._first_limit, self._stall_limit = HOSTED_LIMITS if is_hosted else OTHER_LIMITS

    async def watching(self, items: AsyncGenerator[StreamItem, None]) -> AsyncGenerator[StreamItem, None]:
        """Yields `items`, and an occasional notice while the server is silent. Raises `ModelError` if a silence lasts
        too long.
        """
        progress, arrived = _Progress(), asyncio.Queue[StreamItem | None]()
        reader = asyncio.create_task(_read(items, progress, arrived))
        reader.add_done_callback(lambda _: arrived.put_nowait(None))
        timer = asyncio.create_task(self._time(progress, arrived))
        timer.add_done_callback(lambda _: arrived.put_nowait(None))
        try:
            while (item := await arrived.get()) is not None:
                yield item
            await (reader if reader.done() else timer)
        finally:
            for task in (reader, timer):
                task.cancel()
            await asyncio.gather(reader, timer, return_exceptions=True)

    async def _time(self, progress: _Progress, arrived: asyncio.Queue[StreamItem | None]) -> None:
        while True:
            since = progress.last_byte
            has_begun = progress.has_text or progress.events > _OPENING_EVENTS
            limit = self._stall_limit if has_begun else self._first_limit
            for seconds in _notice_times():
                await asyncio.sleep(since + min(seconds, limit) - time.monotonic())
                if progress.last_byte != since:
                    break
                if seconds >= limit:
                    raise self._give_up(limit, has_begun)
                what = "stopped in mid-answer, and has sent nothing" if has_begun else "has sent nothing"
                message = f"Waiting for {self._name}, which {what} for {_span(seconds)}."
                arrived.put_nowait(NoticeEvent("info", message, code="passing"))

    def _give_up(self, limit: float, has_begun: bool) -> ModelError:
        if has_begun:  # the next try gets a longer limit, in case the model really is this slow
            self._stall_limit = min(2 * limit, OTHER_LIMITS[0])
        when = " in mid-answer" if has_begun else ""
        message = f"{self._name} sent nothing for {_span(limit)}{when}."
        return ModelError(message, code="connection", transient=has_begun or limit < OTHER_LIMITS[0])


async def _read(
    items: AsyncGenerator[StreamItem, None], progress: _Progress, arrived: asyncio.Queue[StreamItem | None]
) -> None:
    _progress.set(progress)
    async with aclosing(items):
        async for item in items:
            progress.has_text |= isinstance(item, AssistantDelta | ReasoningDelta)
            arrived.put_nowait(item)


def _notice_times() -> Iterator[float]:
    """Yields the seconds of silence at which to tell the user: 20 seconds, 1, 3 and 5 minutes, and then every 5
    minutes.
    """
    return (NOTICE_SECONDS * factor for factor in itertools.chain((1, 3, 9), itertools.count(15, 15)))


def _span(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 120 else f"{seconds / 60:g} minutes"
