"""This module keeps the history of each open file while a run lasts: each text that it had, and who wrote that.

A keystroke costs nothing here. The user's typing is noted only just before somebody else changes the text.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from harness.workspace.files import content
from harness.workspace.files.editor import Editor, MergingEditor
from harness.workspace.signals import Signal
from harness.workspace.text.merge import merged
from harness.workspace.text.strings import with_lf

MAX_CHARS = 20_000_000
"""Past this many characters in all its versions, a file's history forgets the oldest ones."""
_MIN_VERSIONS = 16

Source = Literal["typed", "saved", "saved for a command", "tool", "loaded", "held", "merged", "command"]
"""A source says how a version came about.

The user has `typed` it, or the editor has `saved` it, perhaps `for a command` at our request. A file `tool` has edited
the buffer. The buffer was `loaded` from the disk, or the disk was `merged` into it. The editor has `held` lines that a
load took from under the user's hands. Each of these follows from the one
before. A `command` version stands beside them: it says what a command did to the disk, and so whose doing a load was.
"""

_ON_DISK: tuple[Source, ...] = "saved", "saved for a command", "loaded"


class TextVersion(NamedTuple):
    source: Source
    text: str
    """This is the whole text, with LF line endings."""
    parent: str | None = None
    """For a command, this is the text that it replaced, or None if git changed the file along with HEAD. For a merge
    that had to leave out a part of the file, this is the file's text without that part. For held lines, it is the
    text that was loaded.
    """
    session_id: str = ""
    call: tuple[str, str, str] = "", "", ""
    """For a command, these are the ids of its prompt and its call, and its command line."""
    is_certain: bool = False


class BufferHistory:
    """This class holds the histories of one editor's open files. Projects that share an editor share this too."""

    def __init__(self, editor: Editor | None) -> None:
        self.added: Signal[[str, TextVersion]] = Signal()
        self.overwritten: Signal[[str, str, str]] = Signal()
        """This signal sends the path, the saved text and the present text of a save that is gone when we hear of it."""
        self.saved: Signal[[str, str]] = Signal()
        """This signal follows a save's version. It sends the path, and the file's text that the buffer was built on."""
        self._editor = editor
        self._merging = editor if isinstance(editor, MergingEditor) else None
        self._versions: dict[str, list[TextVersion]] = {}
        self._bases: dict[str, str] = {}
        """This has the text that each file's unsaved typing started from, as of its last version."""
        self._being_merged: set[str] = set()
        self._holds = 0
        if self._merging:
            self._merging.saved.connect(self._saved)
            self._merging.held.connect(self._held)

    def hold(self) -> None:
        """Keeps the histories of all open files until `release`, as a run needs."""
        self._holds += 1

    def release(self) -> None:
        self._holds -= 1
        for path in list(self._versions):
            self._prune(path)

    def items(self) -> Iterator[tuple[str, list[TextVersion]]]:
        return iter(list(self._versions.items()))

    def of(self, path: str) -> list[TextVersion]:
        return self._versions.get(path, [])

    def note_buffer(self, path: str) -> None:
        """Brings the history up to the buffer's present text, or to the file's if it is not open."""
        if path in self._being_merged:
            return
        if not (self._editor and (buffer := self._editor.buffer(path))):
            self.note_disk(path)
            return
        base = self._merging.base(path) if self._merging else None
        self._note_base(path, base if base is not None else self._bases.get(path, buffer.text))
        self._note(path, TextVersion("typed", with_lf(buffer.text)))

    @contextmanager
    def merging(self, path: str) -> Iterator[None]:
        """Leaves the buffer unnoted while a merge is on its way, which would otherwise pass for typing."""
        self._being_merged.add(path)
        try:
            yield
        finally:
            self._being_merged.discard(path)

    def note_disk(self, path: str) -> None:
        """Notes that the file's text on disk is what counts from now on."""
        self._bases[path] = text = _text_on_disk(path)
        self._add(path, TextVersion("loaded", text))

    def note_tool(self, path: str, text: str) -> None:
        self._add(path, TextVersion("tool", with_lf(text)))

    def note_merge(self, path: str, text: str, base: str, accepted: str | None) -> None:
        """Notes that the buffer holds `text`, now that the file's text `base` has been merged into it."""
        if path in self._versions:
            self._bases[path] = with_lf(base)
            self._add(
                path, TextVersion("loaded" if text == base else "merged", with_lf(text), accepted and with_lf(accepted))
            )

    def note_save_for_command(self, path: str, text: str) -> None:
        self._bases[path] = with_lf(text)
        self._add(path, TextVersion("saved for a command", with_lf(text)))
        self._prune(path)

    def note_clean(self, path: str) -> None:
        """Notes that the buffer was saved, reverted or closed, so that it holds no unsaved edit any more."""
        if self._has_edit_since_save(path):
            self.note_disk(path)
            self._prune(path)

    def note_command(self, path: str, version: TextVersion, *, follows_buffer: bool = True) -> None:
        if follows_buffer and self._holds and self._editor and self._editor.buffer(path):
            self.note_buffer(path)
        if path in self._versions:
            parent = version.parent and with_lf(version.parent)
            self._add(path, version._replace(text=with_lf(version.text), parent=parent))

    def note_move(self, source: str, target: str) -> None:
        """Lets the history go along with a file that has moved. A buffer that stays open under the old name keeps its
        own versions, but not those of commands, which now concern the file under its new name.
        """
        if not (self._holds and self._editor and (versions := self._versions.pop(source, None))):
            return
        if self._editor.buffer(source):
            self._versions[source] = [each for each in versions if each.source != "command"]
        if self._editor.buffer(target) and target in self._versions:
            self._versions[target] += (each for each in versions if each.source == "command")
        else:
            self._versions[target] = versions
            self.note_disk(target)

    def is_returning(self, path: str, text: str) -> bool:
        """Returns whether `text` is a state of the file that a command has replaced before."""
        return any(each.source == "command" and each.parent == with_lf(text) for each in self.of(path))

    def held_lines(self, path: str) -> tuple[str, str] | None:
        """Returns the text that a reload left and what the editor made of it, if it has held lines since the
        last save.
        """
        last = next((each for each in reversed(self.of(path)) if each.source.startswith(("held", "saved"))), None)
        return (last.parent, last.text) if last and last.parent is not None else None

    def is_as_command_left_it(self, path: str) -> bool:
        last = next((each for each in reversed(self.of(path)) if each.source == "command"), None)
        return last is not None and last.text == _text_on_disk(path)

    def is_as_last_saved(self, path: str) -> bool:
        last = next((each for each in reversed(self.of(path)) if each.source.startswith("saved")), None)
        return last is not None and last.text == _text_on_disk(path)

    def accepted(self, path: str) -> str | None:
        """Returns what the buffer has taken of its file, if the last merge had to leave out a part, and else None."""
        last = next((each for each in reversed(self.of(path)) if each.source in ("merged", *_ON_DISK)), None)
        return last.parent if last else None

    def forget_commands(self, path: str, session_id: str) -> None:
        self._versions[path] = [each for each in self.of(path) if each.session_id != session_id]

    def restore(self, path: str, versions: list[TextVersion]) -> None:
        """Takes over the history that a dead process stored, unless the file has a newer one."""
        self._versions.setdefault(path, versions)

    def with_unsaved_edits(self) -> list[str]:
        """Returns the files whose buffers hold a file tool's edit that is not on disk."""
        return [path for path in sorted(self._versions) if self._has_edit_since_save(path) and self._is_unsaved(path)]

    def due_for_save(self) -> list[str]:
        """Returns the files to save before a command: those with a tool's unsaved edit, and those whose disk still
        holds what we saved for an earlier command, although the user has typed on.
        """
        ours = (path for path in self._versions if self._is_unsaved(path) and self._holds_our_save(path))
        return sorted({*self.with_unsaved_edits(), *ours})

    def _is_unsaved(self, path: str) -> bool:
        return bool(self._editor and (buffer := self._editor.buffer(path)) and buffer.unsaved)

    def _has_edit_since_save(self, path: str) -> bool:
        last = (each.source for each in reversed(self.of(path)) if each.source in ("tool", *_ON_DISK))
        return next(last, None) == "tool"

    def _holds_our_save(self, path: str) -> bool:
        last = next((each for each in reversed(self.of(path)) if each.source in _ON_DISK), None)
        if last is None or last.source != "saved for a command":
            return False
        return _text_on_disk(path) == last.text

    def _saved(self, path: str, before: bytes | None, after: bytes) -> None:
        if self._holds or path in self._versions:
            old, new = (with_lf(each.decode("utf-8-sig", "surrogateescape")) for each in (before or b"", after))
            self._note_base(path, old)
            self._bases[path] = new
            self._add(path, TextVersion("saved", new))
            self.saved.send(path, old)
            if (now := _text_on_disk(path)) != new:
                self.overwritten.send(path, new, now)
            self._prune(path)

    def _held(self, path: str, loaded: str, text: str) -> None:
        if self._holds:
            self._note_base(path, loaded)
            self._add(path, TextVersion("held", with_lf(text), with_lf(loaded)))

    def _note_base(self, path: str, base: str) -> None:
        """Notes a load of `base`, if the editor has made one since the last version."""
        if self._bases.get(path) != (base := with_lf(base)):
            self._bases[path] = base
            self._add(path, TextVersion("loaded", base))

    def _note(self, path: str, version: TextVersion) -> None:
        if version.text != next((each.text for each in reversed(self.of(path)) if each.source != "command"), None):
            self._add(path, version)

    def _add(self, path: str, version: TextVersion) -> None:
        append(self._versions.setdefault(path, []), version)
        self.added.send(path, version)

    def _prune(self, path: str) -> None:
        """Forgets the file's history if no run lasts, but for what leads up to an edit that is still unsaved."""
        if self._holds:
            return
        if self._has_edit_since_save(path):
            versions = self._versions[path]
            del versions[: max((index for index, each in enumerate(versions) if each.source in _ON_DISK), default=0)]
        else:
            self._versions.pop(path, None)
            self._bases.pop(path, None)


def append(versions: list[TextVersion], version: TextVersion) -> None:
    """Adds a version to a history. It takes the place of typing that it includes, and of older saves if room
    is short.
    """
    if versions[1:] and versions[-1].source == "typed" and version.source in ("typed", "saved"):
        versions.pop()
    versions.append(version)
    size = sum(len(each.text) + len(each.parent or "") for each in versions)
    while size > MAX_CHARS and len(versions) > _MIN_VERSIONS:
        pairs = enumerate(itertools.pairwise(versions))
        dropped = versions.pop(next((index for index, (a, b) in pairs if a.source == b.source == "saved"), 0))
        size -= len(dropped.text) + len(dropped.parent or "")


def with_edits_only(versions: Sequence[TextVersion], text: str) -> tuple[str, bool]:
    """Returns `text` with the edits that file tools have made to the buffer since it was last on disk, and whether all
    of them went in. An edit of the user's own unsaved typing cannot.
    """
    start = max((index for index, each in enumerate(versions) if each.source in _ON_DISK), default=0)
    is_whole = True
    for before, after in itertools.pairwise(each for each in versions[start:] if each.source != "command"):
        if after.source == "tool":
            text, accepted = merged(before.text, text, after.text)
            is_whole &= accepted is None
    return text, is_whole


def _text_on_disk(path: str) -> str:
    return with_lf(content.utf8_text(content.read(path)) or "")
