"""This module shows the output of a background process in the chat, as the process prints it."""

import asyncio

from orca_client import DaemonError
from orca_client.chat.conversation import Conversation
from orca_client.chat.drawing import styled
from orca_client.chat.transcript import Transcript

_MAX_LINES_AT_ONCE = 200


class Processes:
    def __init__(self, conversation: Conversation, transcript: Transcript) -> None:
        self._conversation = conversation
        self._transcript = transcript
        self._following: asyncio.Task[object] | None = None

    @property
    def is_following(self) -> bool:
        return self._following is not None

    async def running(self) -> dict[str, str]:
        return {str(each["processId"]): each["command"] for each in self._conversation.processes}

    async def all(self) -> dict[str, str]:
        listed = (await self._conversation.request("process/list"))["processes"]
        return {str(each["processId"]): each["command"] + ("" if each["running"] else " · ended") for each in listed}

    async def stop(self, number: str) -> None:
        await self._conversation.request("process/stop", processId=number)
        self._transcript.note(f"Stopped process {number}.")

    async def follow(self, number: str) -> None:
        """Prints the output until the process ends, another session is shown, or `stop_following` is called."""
        if (command := (await self.all()).get(number)) is None:
            raise DaemonError(f"There is no process {number}. /processes lists them.")
        self.stop_following()
        self._following = task = asyncio.current_task()
        self._transcript.say(styled((f"{number}  ", "cyan"), (command, "bold")))
        session_id, after, unfinished = self._conversation.id, 0, ""
        try:
            while True:
                output = await self._conversation.request("process/output", processId=number, after=after, wait=True)
                if self._conversation.id != session_id:
                    return
                *lines, unfinished = (unfinished + output["text"]).split("\n")
                self._print([*lines, unfinished] if output["ending"] and unfinished else lines)
                if output["ending"]:
                    self._transcript.note(output["ending"])
                    return
                after = output["end"]
        finally:
            if self._following is task:
                self._following = None

    def stop_following(self) -> None:
        if self._following:
            self._following.cancel()
            self._following = None

    def _print(self, lines: list[str]) -> None:
        if len(lines) > _MAX_LINES_AT_ONCE:
            lines = [f"… {len(lines) - _MAX_LINES_AT_ONCE} lines …", *lines[-_MAX_LINES_AT_ONCE:]]
        if lines:
            self._transcript.say(styled(("\n".join(lines), "")), close=True)
