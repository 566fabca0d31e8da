"""This module brings the newest notes into a conversation that is new, and again after a compaction if they have
changed.
"""

import itertools
from collections.abc import Callable, Sequence

from harness.context import view
from harness.kernel import AssistantMessage, Extension, Message, Run, RunError
from harness.workspace import Workspace
from orca_daemon.addons.memory.notes import Note, notebooks
from orca_daemon.common.launch import Launch
from orca_daemon.common.notices import lasting_notice

MAX_BYTES = 1000

_HEADING = "[Notes that you saved in earlier sessions:]"
_MORE = "[{} more: search them with the memory tool.]"


class RecentNotes(Extension):
    """This extension adds the newest notes to the transcript as a message.

    They stay out of the system prompt, where each new note would lose the provider's cache.
    """

    def __init__(self, workspace: Workspace, launch: Launch, root: str, warn: Callable[[str], object]) -> None:
        self._root = root
        self._launch = launch
        self._workspace = workspace
        self._warn = warn

    async def before_turn(self, run: Run) -> None:
        is_due = run.state.pop(self, False) or (run.turn == 1 and _is_fresh(run.transcript.messages))
        if is_due and (text := _digest(self._newest_first())):
            message = lasting_notice("memory", text, self._workspace.secrets)
            if message.text != view.lasting(run.transcript).get("memory"):
                run.append(message)

    def on_message(self, message: Message, run: Run) -> None:
        if view.is_compaction(message):
            run.state[self] = True

    def _newest_first(self) -> list[Note]:
        """Returns the notes, newest first, alternating the two scopes so that neither crowds the other out."""
        lists = []
        for book in notebooks(self._root, self._launch).values():
            try:
                lists.append(reversed(book.notes()))
            except RunError as error:
                self._warn(str(error))
        return [note for pair in itertools.zip_longest(*lists) for note in pair if note]


def _is_fresh(messages: Sequence[Message]) -> bool:
    for message in reversed(messages):
        if view.is_compaction(message):
            break
        if isinstance(message, AssistantMessage):
            return False
    return True


def _digest(notes: Sequence[Note]) -> str:
    rows, room = [], MAX_BYTES - len(_HEADING) - len(_MORE) - 5
    for note in notes:
        if (size := len(note.text.encode()) + 3) <= room:
            rows.append(f"- {note.text}")
            room -= size
    more = [_MORE.format(len(notes) - len(rows))] if len(rows) < len(notes) else []
    return "\n".join([_HEADING, *rows, *more]) if notes else ""
