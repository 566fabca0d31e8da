"""This module has the daemon keep what is in the input, so that it outlasts the terminal."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from orca_client import DaemonError


class DraftKeeper:
    """This class sends the latest draft through `request`, one at a time.

    The input stays as it is when another session is opened, and so its text becomes the draft of that session.
    """

    def __init__(self, request: Callable[..., Awaitable[object]], give_back: Callable[[str], None]) -> None:
        self._request = request
        self._give_back = give_back
        self._session_id = self._text = ""
        self._unsent: dict[str, str] = {}
        self._storing: asyncio.Task[None] | None = None

    def note(self, text: str) -> None:
        """Takes the input's new text."""
        self._text = text
        if self._session_id:
            self._store(self._session_id, text)

    def take_opened(self, session_id: str, draft: str) -> None:
        """Puts the draft of the session that is now shown into the input, unless it is there already."""
        previous, self._session_id = self._session_id, session_id
        if previous and previous != session_id and self._text:
            self._store(previous, "")
        if previous != session_id and draft not in self._text:
            self._give_back(draft)
        elif self._text != draft:
            self._store(session_id, self._text)

    async def flush(self) -> None:
        if self._storing:
            await asyncio.wait([self._storing], timeout=1)

    def _store(self, session_id: str, text: str) -> None:
        self._unsent[session_id] = text
        if not self._storing or self._storing.done():
            self._storing = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._unsent:
            session_id, text = self._unsent.popitem()
            with suppress(DaemonError):  # the session may be gone, and the next key tries again
                await self._request("session/draft", sessionId=session_id, text=text, attachments=None if text else [])
