"""This module holds the prompts that were sent to a session and have not reached the model yet."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Literal

from harness import atomic
from harness.workspace.signals import Signal
from harness.workspace.text.secrets import Secrets
from orca_daemon.common.errors import UsageError
from orca_daemon.session.prompts.jobs import Job
from orca_daemon.session.prompts.prompt import Composed, Prompt, without_secrets
from orca_daemon.session.sender import Sender
from orca_daemon.wire.events import WireEvent

FORMAT = 1
MAX_WAITING = 1000
Status = Literal["starting", "queued", "steering", "held"]


@dataclass(slots=True, eq=False)
class QueuedPrompt:
    """This is a prompt in the queue. With the status `steering`, it joins the current run at the next turn. With the
    status `held`, it runs only when the user says so.
    """

    prompt: Prompt
    status: Status
    is_kept: bool
    """This is true if no request waits for the prompt to end. Such a prompt is stored, and is held instead of dropped
    if it cannot begin.
    """
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    sender: Sender | None = None
    """The prompt's run uses this client's flags, environment and keys. A prompt that was loaded has none yet."""
    can_be_held: bool = False
    """This is true for a steering prompt that goes back to the user as held if the run is stopped or fails before
    taking the prompt.
    """
    composed: Composed | None = None
    job: Job[WireEvent | None] | None = None
    has_begun: bool = False
    has_left_line: asyncio.Event = field(default_factory=asyncio.Event)
    """This event is set when the prompt's run begins, or when the prompt is stopped or fails before that."""


class Queue:
    """The queue holds a session's waiting prompts, oldest first. Prompts with `is_kept` are stored in `folder`, and
    `load` brings them back as held.
    """

    def __init__(self, folder: str, secrets: Secrets, warn: Callable[[str], object]) -> None:
        self.changed: Signal[[]] = Signal()
        self._path = os.path.join(folder, "queue.json")
        self._secrets = secrets
        self._warn = warn
        self._stored: dict[QueuedPrompt, object] = {}
        """This maps each stored prompt to its row in the queue's file."""
        self.entries: list[QueuedPrompt] = []

    def having(self, *statuses: Status) -> list[QueuedPrompt]:
        return [each for each in self.entries if each.status in statuses]

    def add(self, entry: QueuedPrompt) -> None:
        if len(self.entries) >= MAX_WAITING:
            raise UsageError(f"{MAX_WAITING:,} prompts are waiting already.")
        self.entries.append(entry)
        self._note_change()

    def mark(self, entry: QueuedPrompt, status: Status) -> None:
        entry.status = status
        self._note_change()

    def remove(self, *entries: QueuedPrompt) -> None:
        for entry in entries:
            self.entries.remove(entry)
        self._note_change()

    def load(self) -> None:
        try:
            with open(self._path, "rb") as file:
                stored = json.load(file)
            if stored["version"] != FORMAT:
                raise ValueError(f"its version is {stored['version']!r}, and this orca-daemon reads {FORMAT}")
            self.entries = [
                QueuedPrompt(Prompt(**each["prompt"]), "held", True, each["id"]) for each in stored["prompts"]
            ]
            self._stored = dict(zip(self.entries, stored["prompts"], strict=True))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, LookupError, TypeError) as error:
            self._warn(f"Cannot read the prompts that were waiting, in {self._path} ({error}).")

    def _note_change(self) -> None:
        kept = [each for each in self.entries if each.is_kept and (each.status != "starting" or each in self._stored)]
        if kept != list(self._stored):
            self._stored = {each: self._stored.get(each) or self._row(each) for each in kept}
            self._store()
        self.changed.send()

    def _row(self, entry: QueuedPrompt) -> object:
        text = self._secrets.mask(entry.prompt.text)
        attachments = without_secrets(entry.prompt.attachments, self._secrets)
        return {"id": entry.id, "prompt": asdict(entry.prompt) | {"text": text, "attachments": attachments}}

    def _store(self) -> None:
        try:
            if prompts := list(self._stored.values()):
                os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
                atomic.write(self._path, json.dumps({"version": FORMAT, "prompts": prompts}).encode())
            else:
                with suppress(FileNotFoundError):
                    os.unlink(self._path)
        except OSError as error:
            self._warn(f"Cannot store the waiting prompts ({error.strerror}). They last until the daemon ends.")
