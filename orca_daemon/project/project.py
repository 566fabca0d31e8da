"""This module defines a project, which is one checkout and everything that its sessions share."""

import asyncio
import os
from collections.abc import Iterable, Sequence

from harness.platform import system
from harness.workspace.copies import editable_installs
from harness.workspace.copies.copy import Copy
from harness.workspace.files import paths
from harness.workspace.files.editor import Buffer, Editor
from harness.workspace.files.files import Files
from harness.workspace.files.history import BufferHistory
from harness.workspace.recording.observer import Observer
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.project.programs import Programs
from orca_daemon.project.watcher import Watcher
from orca_daemon.services.services import Services


class Project:
    """A project owns the files of one folder, their snapshots, the watcher, and the programs that are started for it.

    `launch` is that of the first client, and serves only to find git. Without `is_watched`, files are checked only
    before a turn. `history` is that of the open files, which all projects share. If the folder is a copy, `copy_of`
    gives the original project and the `Copy`.
    """

    def __init__(
        self,
        root: str,
        launch: Launch,
        editor: Editor | None = None,
        *,
        is_watched: bool = False,
        history: BufferHistory | None = None,
        copy_of: "tuple[Project, Copy] | None" = None,
    ) -> None:
        self.root = root
        self.original: Project | None = copy_of and copy_of[0]
        self.copy: Copy | None = copy_of and copy_of[1]
        self.home: str = self.original.home if self.original else root
        """This is the user's own folder, whose settings, trust, grants and notes apply here. It differs from `root`
        only in a copy.
        """
        self.files = Files(root, launch.environment, editor, history)
        self.touched: Signal[[str]] = Signal()
        """This signal sends the path of a file that may have changed."""
        self.typed: Signal[[str, Buffer, Splice, Buffer]] = self.original.typed if self.original else Signal()
        """This signal sends each change of a buffer that is not an edit by the daemon. Its arguments are the path, the
        buffer before, the splice and the buffer after.
        """
        self.warned: Signal[[str]] = Signal()
        self.files.merges.overlapped.connect(self._warn_of_overlap)
        self.files.merges.caught_up.connect(self.touched.send)
        self.watcher = Watcher(self.touched.send, self.warned.send) if is_watched else None
        store = os.path.join(self.copy.folder, "snapshots") if self.copy else launch.folders.snapshots
        left_out = store if self.copy else os.path.realpath(launch.folders.state)
        self.observer = Observer(self.files, store, left_out, is_private=self.copy is not None)
        self.observer.warned.connect(self.warned.send)
        self._programs: dict[object, Programs] = {}

    def programs(self, services: Services) -> Programs:
        """Returns the programs for the client with these `services`. This may be called from any thread."""
        if (found := self._programs.get(services.programs_key)) is None:
            made = Programs(self.files, self.home, self.observer, services, self.warned.send)
            found = self._programs.setdefault(services.programs_key, made)
        return found

    async def close_programs(self, needed_by: Iterable[Services] = ()) -> None:
        """Ends the programs of every environment but those of `needed_by`."""
        unneeded = self._programs.keys() - {each.programs_key for each in needed_by}
        await asyncio.gather(*[self._programs.pop(each).close() for each in unneeded])

    def roots(self, open_folders: Sequence[str]) -> list[str]:
        """Returns `root`, followed by a client's other `open_folders`. A copy, and a project that lies outside all of
        those folders, gets only `root`.
        """
        is_open = not self.copy and any(paths.is_within(folder, self.root) for folder in open_folders)
        return list(dict.fromkeys([self.root, *open_folders])) if is_open else [self.root]

    def copies(self) -> list[Copy]:
        """Returns the chain of copies between this project and the user's own folder, starting with this project's
        copy. The list is empty if the project is not a copy.
        """
        return [self.copy, *self.original.copies()] if self.copy and self.original else []

    def adjust_variables(self, variables: dict[str, str]) -> dict[str, str]:
        """Returns the environment for commands. In a copy, each path in `variables` that leads into the original is
        redirected into the copy, and so is each editable install of Python's.
        """
        for copy in reversed(self.copies()):
            variables = {
                name: os.pathsep.join(map(copy.moved, each.split(os.pathsep))) for name, each in variables.items()
            }
            variables = editable_installs.with_copy_first(variables, copy.original_top, copy.top)
        return variables

    def settled(self, path: str) -> None:
        """Takes note that the buffer of `path` no longer has unsaved text."""
        self.files.history.note_clean(path)
        self.touched.send(path)

    async def prepare_save(self, path: str) -> None:
        """Merges into a buffer what the agent has changed in its file on disk, so that saving the buffer overwrites
        none of those changes.

        A file that a command is still writing is not merged. The editor then refuses the save, which would otherwise be
        mixed with the rest of the command's output.
        """
        is_half_written = self.files.running_calls > 0 and system.is_open_for_writing(path)
        if self.files.editor and self.files.editor.disk_changed(path) and not is_half_written:
            await self.observer.catch_up(path)
            await self.files.merges.before_save(path)
        self.files.merges.expect_save(path)

    async def close(self) -> None:
        await self.observer.close()
        await self.files.merges.close()
        await self.close_programs()
        if self.watcher:
            await self.watcher.close()

    def _warn_of_overlap(self, path: str) -> None:
        self.warned.send(
            f"The agent changed lines of {visible(self.files.label(path))} that have unsaved typing. The typing stays, "
            "and that part of the change is only on disk, until the next save."
        )
