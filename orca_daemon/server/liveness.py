"""This module finds out whether an editor still answers, so that one that is suspended or frozen holds nobody up."""

import asyncio
import time
from collections.abc import Callable

_RECENT_SECONDS = 0.25


class Liveness:
    """This class is told of each message from one editor. `ping` sends the editor a request that changes nothing."""

    def __init__(self, ping: Callable[[], object]) -> None:
        self.is_silent = False
        """This is true from the time that a check has failed until the editor's next message."""
        self._ping = ping
        self._heard_at = 0.0
        self._has_spoken = asyncio.Event()

    def note_message(self) -> None:
        self.is_silent, self._heard_at = False, time.monotonic()
        self._has_spoken.set()

    def note_gone(self) -> None:
        self.is_silent = True
        self._has_spoken.set()

    async def check(self, seconds: float) -> bool:
        """Returns whether the editor answers within `seconds`. It does not wait for one that is known to be silent.

        An edit that was sent to a frozen editor would land whenever that wakes, long after it was given up.
        """
        if not self.is_silent and time.monotonic() > self._heard_at + _RECENT_SECONDS:
            self._has_spoken.clear()
            self._ping()
            try:
                await asyncio.wait_for(self._has_spoken.wait(), seconds)
            except TimeoutError:
                self.is_silent = True
        return not self.is_silent
