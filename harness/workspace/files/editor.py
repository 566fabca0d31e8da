"""This module defines the protocols through which the tools reach an editor's open buffers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, runtime_checkable

from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice


class Buffer(Protocol):
    """A buffer is one version of an open file. Its text never changes; typing makes a new buffer."""

    @property
    def text(self) -> str: ...

    @property
    def unsaved(self) -> bool: ...

    def __getitem__(self, span: slice, /) -> str:
        """Returns a slice of `text`. The cost depends on the size of the slice, not on the size of the whole text."""


class Editor(Protocol):
    """An editor gives access to its open buffers by path. Paths are absolute, with links resolved. A buffer that has no
    file is named by its `untitled:` URI.
    """

    def can_edit(self, path: str) -> bool: ...

    def can_save(self, path: str) -> bool: ...

    def buffer(self, path: str) -> Buffer | None: ...

    def paths(self) -> Iterable[str]:
        """Returns the paths of all open buffers."""

    def disk_changed(self, path: str) -> bool:
        """Returns whether the file has changed on disk since its buffer last matched the disk."""

    def written(self, path: str, text: str) -> None:
        """Notes that `text`, which the buffer holds or has just held, was written straight to disk instead of being
        saved by the editor.
        """

    async def apply(self, path: str, buffer: Buffer, splices: Sequence[Splice], landed: Callable[[], None]) -> bool:
        """Applies `splices` if `buffer` is still the current version of the file, and returns whether they were
        applied.

        Calls `landed` before reporting any typing that came after the edit. Raises `ToolError` if there is no telling
        whether the edit was applied.
        """

    async def save(self, path: str, buffer: Buffer) -> bool:
        """Saves the file without running formatters, if `buffer` is still its current version. Returns whether the file
        was saved.
        """


@runtime_checkable
class PolledEditor(Protocol):
    """A polled editor is an `Editor` that does not report typing, and so has to be asked for its text."""

    async def refresh(self, path: str) -> None:
        """Fetches the editor's current text for `path`. Callers await this before they use the file."""


@runtime_checkable
class MergingEditor(Protocol):
    """A merging editor is an `Editor` whose buffers can take in a change on disk without losing their unsaved text."""

    saved: Signal[[str, bytes | None, bytes]]
    """This signal reports each save by the editor. It sends the path, the bytes that the editor had last seen on disk,
    and the bytes that the editor wrote.
    """

    held: Signal[[str, str, str]]
    """This signal reports that the editor has put back lines which a reload took from under the user's hands. It sends
    the path, the text that was loaded, and that text with the lines.
    """

    changed: Signal[[str]]
    """This signal sends the path of each buffer that was typed in, reloaded, saved or closed."""

    def reloads(self, path: str) -> bool:
        """Returns whether the editor itself reloads a buffer that has no unsaved text when the file changes on disk."""

    def is_saving(self, path: str) -> bool:
        """Returns whether the editor has announced a save of the file, and has not reported it yet."""

    def base(self, path: str) -> str | None:
        """Returns the text that the buffer had when it last matched its file, or None if that text is not known."""

    def merged(self, path: str, data: bytes, text: str) -> None:
        """Notes that the buffer now includes the version of its file that has the bytes `data` and the text `text`, so
        that saving over that version loses nothing.
        """


@runtime_checkable
class NotebookEditor(Protocol):
    """A notebook editor is an `Editor` that shows notebooks as cells, which are not available as buffers."""

    @property
    def unsaved_notebooks(self) -> set[str]: ...


@runtime_checkable
class SeveralEditors(Protocol):
    """This is an `Editor` that stands for several, which may have the same file open."""

    def is_contested(self, path: str) -> bool:
        """Returns whether more than one editor has unsaved text for the file."""
