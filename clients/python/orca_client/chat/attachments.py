"""This module tracks what goes with the next prompt besides its text, so that the chat can show it."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

Attachment = Mapping[str, Any]

_LABEL_CHARS = 40
_KEPT_OUTPUTS = 5  # as many as the daemon keeps


class Attachments:
    def __init__(self) -> None:
        self.returned: list[Attachment] = []
        """These came back with a prompt or a draft, and the chat sends them again."""
        self.commands: list[str] = []
        """These are the user's own commands whose output the daemon adds to the shown session's next prompt."""

    def add(self, attachments: Iterable[Attachment]) -> None:
        self.returned += [each for each in attachments if each not in self.returned]

    def take(self) -> list[Attachment]:
        """Returns the attachments that came back, and forgets them."""
        taken, self.returned = self.returned, []
        return taken

    def note_command(self, command: str) -> None:
        self.commands = [*self.commands, command][-_KEPT_OUTPUTS:]

    def labels(self) -> list[str]:
        """Returns a short line for each thing that goes with the next prompt."""
        labels = [*map(_label, self.returned), *(f"the output of !{each}" for each in self.commands)]
        lines = [" ".join(each.split()) for each in labels]
        return [each if len(each) <= _LABEL_CHARS else f"{each[: _LABEL_CHARS - 1]}…" for each in lines]


def _label(attachment: Attachment) -> str:
    if uri := attachment.get("uri"):
        return unquote(uri.rstrip("/").rpartition("/")[2])
    return str(attachment.get("label") or "an image")
