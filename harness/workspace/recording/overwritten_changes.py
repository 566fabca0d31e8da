"""This module writes a command's change again if a save of the user's has overwritten it before it could be merged.

That takes a slow link, fast typing, and an editor that sees no conflict, as VS Code does not if the size is the same.
"""

import asyncio
from collections.abc import Callable

from harness.workspace.changes import lost_typing
from harness.workspace.files.files import Files
from harness.workspace.files.history import TextVersion
from harness.workspace.text.merge import merged


class OverwrittenChanges:
    """This class watches over the changes of one session's commands. `tell` gets a sentence about each change that
    cannot be written again in full.
    """

    def __init__(self, session_id: str, files: Files, tell: Callable[[str], object]) -> None:
        self._session_id = session_id
        self._files = files
        self._tell = tell
        self._writing: dict[str, asyncio.Task[None]] = {}

    def check(self, path: str, base: str) -> None:
        """Looks at a save that has just been added to the file's history, of a buffer that was built on `base`."""
        history = self._files.history
        command = lost_typing.saved_over(history.of(path), base)
        is_own = command is not None and command.session_id == self._session_id
        if command and is_own and path not in self._writing and not history.is_as_command_left_it(path):
            self._writing[path] = task = asyncio.create_task(self._write_again(path, command))
            task.add_done_callback(lambda _: self._writing.pop(path))

    async def finished(self) -> bool:
        """Waits until no change is being written again, and returns whether one was."""
        if tasks := list(self._writing.values()):
            await asyncio.wait(tasks)
        return bool(tasks)

    async def _write_again(self, path: str, command: TextVersion) -> None:
        files, written = self._files, list[TextVersion]()

        def with_change(saved: str) -> tuple[str, bool]:
            text, accepted = merged(command.parent or "", saved, command.text)
            written.append(command._replace(text=text, parent=saved))
            return text, accepted is None

        await files.merges.expected_saves()
        async with files.holding(path, may_write=False):
            is_whole = files.rewrite_on_disk(path, with_change)
            for version in written:
                files.history.note_command(path, version)
                await files.merges.take_in(path)
        if not is_whole:
            what = "the last command changed" if command.is_certain else "changed while the last command ran"
            self._tell(f"A save of {files.label(path)} has overwritten some of what {what}.")
