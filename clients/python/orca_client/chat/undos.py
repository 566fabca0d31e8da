"""This module follows up on an undo: it says what happened, offers the uncertain files, and brings things back.

The methods of `Undos` raise `DaemonError`.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from orca_client import DaemonError
from orca_client.chat.conversation import Conversation
from orca_client.chat.questions import Questions
from orca_client.chat.transcript import Transcript


class Undos:
    def __init__(self, conversation: Conversation, transcript: Transcript, questions: Questions) -> None:
        self._conversation = conversation
        self._request = conversation.request
        self._transcript = transcript
        self._questions = questions

    def report(self, result: Mapping[str, Any]) -> None:
        """Prints what an undo or a rewind has done, and what it has left."""
        self._transcript.note(result["summary"])
        if result["notUndone"]:
            self._transcript.note("\n".join(result["notUndone"]), "warning")

    async def offer(self, result: Mapping[str, Any]) -> None:
        """Offers the uncertain files that an undo or a rewind has left, and undoes those that the user picks."""
        if not (files := result["uncertain"]):
            return
        session_id = self._conversation.id
        picked = await self._questions.pick(result["offer"], [each["label"] for each in files])
        if ids := [id for index in picked for id in files[index]["changeIds"]]:
            self.report(await self._request("review/undo", sessionId=session_id, changeIds=ids))

    async def redo(self) -> None:
        redone = await self._request("review/redo")
        self._transcript.note(redone["summary"], "warning" if redone["left"] else "info")
        if redone["left"]:
            self._transcript.note("/undone opens that list.")

    async def replaced(self) -> dict[str, str]:
        """Returns the id and the description of everything that an undo has replaced, newest first."""
        files = (await self._request("review/undone"))["files"]
        return {each["undoneId"]: each["label"] + _when(each["undoneAt"]) for each in files}

    async def bring_back(self, undone_id: str) -> None:
        if undone_id not in await self.replaced():
            raise DaemonError(f"There is no entry {undone_id}. /undone lists them.")
        self._transcript.note((await self._request("review/bringBack", undoneId=undone_id))["summary"])


def _when(timestamp: str | None) -> str:
    return f" · {datetime.fromisoformat(timestamp).astimezone():%b %d %H:%M}" if timestamp else ""
