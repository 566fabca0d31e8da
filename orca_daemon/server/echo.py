"""This module separates our own edit from the user's typing, among the changes that a client reports after
`workspace/applyEdit`.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from harness.kernel import ToolError
from harness.workspace.text import diff
from harness.workspace.text.lines import words_of
from harness.workspace.text.strings import Splice
from orca_daemon.server.document import BufferVersion

ECHO_SECONDS = 10.0  # some clients report changes only when the user pauses
DOUBT_SECONDS = 0.5
CATCH_UP_SECONDS = 0.2


class BufferChange(NamedTuple):
    before: BufferVersion
    splice: Splice
    after: BufferVersion


class Echo:
    """An echo watches the changes that the client reports, to confirm that one of our edits reached the buffer. The
    client's answer is not enough, because Neovim says `applied` even after it has skipped an edit.
    """

    def __init__(self, before: str, expected: str) -> None:
        self.typing: list[BufferChange] = []
        """These are the reported steps that are not known to be part of our edit."""
        self._before = before
        self._expected = expected
        self._checked = 0
        self._changed = asyncio.Event()

    def add(self, steps: Sequence[BufferChange]) -> None:
        self.typing += steps
        self._changed.set()

    async def confirm(self, applied: bool) -> bool:
        """Returns whether the edit is in the buffer, where `applied` is the client's answer. Raises `ToolError` if the
        reported changes leave the question open.
        """
        if not applied:
            await self._wait_for_any(CATCH_UP_SECONDS)  # trying again is no use before we have the newer text
            return False
        await self._wait_for_any(ECHO_SECONDS)
        if not self.typing:
            raise ToolError("The editor took the edit but has not shown it. Read the file to see whether it is there.")
        with suppress(TimeoutError):
            async with asyncio.timeout(DOUBT_SECONDS):
                while not self._take_ours():
                    self._changed.clear()
                    await self._changed.wait()
                return True
        return self._take_ours() or self._take_mixed()

    async def _wait_for_any(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.typing:
                    self._changed.clear()
                    await self._changed.wait()

    def _take_ours(self) -> bool:
        for index in range(self._checked, len(self.typing)):
            if self.typing[index].after.rope.holds(self._expected):
                del self.typing[: index + 1]
                return True
        self._checked = len(self.typing)
        return False

    def _take_mixed(self) -> bool:
        """Returns whether the buffer's latest text includes our edit, for a client that reports the edit and a
        keystroke as one change. If so, `typing` is cleared. Raises `ToolError` if the user typed inside the edited
        text.
        """
        now = self.typing[-1].after.text
        edit = diff.distance(self._before, self._expected)
        gained = diff.distance(self._before, now) - diff.distance(self._expected, now)
        gained_words = _words_apart(self._before, now) - _words_apart(self._expected, now)
        if abs(gained) < edit or gained * gained_words < 0:  # a formatter's work can mislead the count of characters
            raise ToolError("The user typed in the text being edited. Read the file to see whether the edit is there.")
        if gained > 0:
            self.typing.clear()
        return gained > 0


def _words_apart(one: str, other: str) -> int:
    counts = Counter(words_of(one))
    counts.subtract(words_of(other))
    return sum(map(abs, counts.values()))
