"""This module tells each project what happens in the buffers of the editors that a daemon serves."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import cast

from harness.workspace.files.editor import Buffer, Editor
from harness.workspace.files.history import BufferHistory
from harness.workspace.text.strings import Splice
from orca_daemon.project.editors import Editors, Window
from orca_daemon.project.project import Project
from orca_daemon.session.client import Client


class Windows:
    """This class joins the clients' editors to the `projects`. A daemon that serves only the client `alone` gives its
    projects that client's editor as it is. Otherwise each project gets all the editors as one.
    """

    def __init__(self, projects: Collection[Project], alone: Client | None) -> None:
        self._projects = projects
        self._alone = alone
        self._windows: list[Window] = []
        self._all = Editors(self._windows, "", lambda window: True)
        self.history = BufferHistory(alone.editor if alone else self._all)

    def editor_for(self, root: str, is_own: Callable[[Window], bool]) -> Editor | None:
        """Returns the editor for the project at `root`. `is_own` tells the windows that work in that project."""
        return self._alone.editor if self._alone else Editors(self._windows, root, is_own)

    def add(self, client: Client) -> ExitStack:
        """Starts to pass on what happens in the client's editor, until the returned stack is closed."""
        stack = ExitStack()
        stack.callback(client.typed.connect(partial(self._typed, client)))
        stack.callback(client.settled.connect(self._settled))
        if client.editor and not self._alone:
            self._windows.append(window := cast(Window, client.editor))
            stack.callback(self._windows.remove, window)
            stack.callback(window.saved.connect(self._saved))
            stack.callback(window.held.connect(self._held))
            stack.callback(window.changed.connect(self._changed))
        return stack

    def has_truth(self, client: Client, path: str, project: Project | None = None) -> bool:
        """Returns whether the buffer that counts for the file, in `project` if one is given, is this client's."""
        editors = project.files.editor if project else self._all
        return bool(self._alone) or cast(Editors, editors).window_of(path) is client.editor

    def _typed(self, client: Client, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        for project in self._projects:
            if self.has_truth(client, path, project):
                project.typed.send(path, before, splice, after)

    def _settled(self, path: str) -> None:
        if self._alone or not ((buffer := self._all.buffer(path)) and buffer.unsaved):
            for project in self._projects:
                project.settled(path)

    def _saved(self, path: str, before: bytes | None, after: bytes) -> None:
        for editors in self._views():
            editors.saved.send(path, before, after)

    def _held(self, path: str, loaded: str, text: str) -> None:
        for editors in self._views():
            editors.held.send(path, loaded, text)

    def _changed(self, path: str) -> None:
        for editors in self._views():
            editors.changed.send(path)

    def _views(self) -> list[Editors]:
        return [self._all, *(cast(Editors, each.files.editor) for each in self._projects)]
