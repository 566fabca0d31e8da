"""This module waits for an engine that is still loading its model."""

import asyncio
import time
from collections.abc import Iterator

from harness.kernel import ModelError, NoticeEvent

LOADING_SECONDS = 900


class LoadingWait:
    def __init__(self, name: str) -> None:
        self._name = name
        self._deadline = time.monotonic() + LOADING_SECONDS
        self._waits = 0

    def notices(self) -> Iterator[NoticeEvent]:
        if not self._waits:
            yield NoticeEvent("info", f"Waiting for {self._name}, which is loading its model.", code="passing")

    async def wait(self) -> None:
        """Sleeps before the next try. Raises `ModelError` once `LOADING_SECONDS` have passed."""
        if time.monotonic() > self._deadline:
            raise ModelError(f"{self._name} is still loading after {LOADING_SECONDS // 60} minutes.", code="loading")
        self._waits += 1
        await asyncio.sleep(min(0.05 * self._waits, 1))
