"""This module presents the buffers of several windows as those of one editor."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

from harness.workspace.files import paths
from harness.workspace.files.editor import Buffer, Editor, MergingEditor, NotebookEditor
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice


class Window(Editor, MergingEditor, NotebookEditor, Protocol):
    """A window is the editor of one client."""

    def typing_began_at(self, path: str) -> float | None:
        """Returns when the file's buffer last went from clean to unsaved, or None if it has no buffer. This does no
        I/O.
        """


class Editors:
    """This class answers for each file with the window that has the truth: the one that has had unsaved text for
    longest, or else the one that was typed in last. Its owner sends its signals.

    Any of the `windows` counts for a file that is asked for by name. Only those for which `is_own` holds count for
    buffers that have no file, and have their files outside `root` listed.
    """

    def __init__(self, windows: Collection[Window], root: str, is_own: Callable[[Window], bool]) -> None:
        self.saved: Signal[[str, bytes | None, bytes]] = Signal()
        self.held: Signal[[str, str, str]] = Signal()
        self.changed: Signal[[str]] = Signal()
        self._windows = windows
        self._root = root
        self._is_own = is_own

    @property
    def unsaved_notebooks(self) -> set[str]:
        return set[str]().union(*(each.unsaved_notebooks for each in self._windows))

    def window_of(self, path: str) -> Window | None:
        if len(having := self._having(path)) < 2:
            return having[0] if having else None
        in_order = sorted(having, key=lambda each: each.typing_began_at(path) or 0)
        return next((each for each in in_order if _is_unsaved(each, path)), in_order[-1])

    def is_contested(self, path: str) -> bool:
        return sum(_is_unsaved(each, path) for each in self._having(path)) > 1

    def paths(self) -> Iterable[str]:
        listed = ((window, path) for window in self._windows for path in window.paths())
        return list(
            {path: None for window, path in listed if self._is_own(window) or paths.is_within(self._root, path)}
        )

    def can_edit(self, path: str) -> bool:
        return (window := self.window_of(path)) is not None and window.can_edit(path)

    def can_save(self, path: str) -> bool:
        return (window := self.window_of(path)) is not None and window.can_save(path)

    def reloads(self, path: str) -> bool:
        return (window := self.window_of(path)) is not None and window.reloads(path)

    def is_saving(self, path: str) -> bool:
        return (window := self.window_of(path)) is not None and window.is_saving(path)

    def buffer(self, path: str) -> Buffer | None:
        return window.buffer(path) if (window := self.window_of(path)) else None

    def disk_changed(self, path: str) -> bool:
        return (window := self.window_of(path)) is not None and window.disk_changed(path)

    def base(self, path: str) -> str | None:
        return window.base(path) if (window := self.window_of(path)) else None

    def written(self, path: str, text: str) -> None:
        if window := self.window_of(path):
            window.written(path, text)

    def merged(self, path: str, data: bytes, text: str) -> None:
        if window := self.window_of(path):
            window.merged(path, data, text)

    async def apply(self, path: str, buffer: Buffer, splices: Sequence[Splice], landed: Callable[[], None]) -> bool:
        return (window := self.window_of(path)) is not None and await window.apply(path, buffer, splices, landed)

    async def save(self, path: str, buffer: Buffer) -> bool:
        return (window := self.window_of(path)) is not None and await window.save(path, buffer)

    def _having(self, path: str) -> list[Window]:
        having = [each for each in self._windows if each.typing_began_at(path) is not None]
        return [*filter(self._is_own, having)] if path.startswith(paths.UNTITLED) else having


def _is_unsaved(window: Window, path: str) -> bool:
    return (buffer := window.buffer(path)) is not None and buffer.unsaved
