"""This module tracks one open buffer, and how the buffer differs from its file on disk."""

import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from harness.workspace.files import disk, paths
from harness.workspace.files.stamps import stamp
from harness.workspace.text import diff
from harness.workspace.text.matching import overwritten
from harness.workspace.text.merge import merged
from harness.workspace.text.strings import has_undecoded, with_lf
from orca_daemon.server.left_buffers import BufferBase
from orca_daemon.wire.rope import Rope

_MAX_VERSIONS = 100
_MAX_LOADABLE = 8
_MAX_SAVING = 50


@dataclass(slots=True, eq=False)
class BufferVersion:
    rope: Rope
    version: int
    unsaved: bool = True

    @property
    def text(self) -> str:
        return self.rope.text

    def __getitem__(self, span: slice) -> str:
        return self.rope[span]


class _OnDisk(NamedTuple):
    data: bytes
    text: str


class OpenDocument:
    """An open document tracks whether a buffer has unsaved text. Unless the client reports the state itself, the state
    is worked out from the text at each open, change and save.

    A save is also recognized by the file's content, because the file can change long before or after the message that
    reports the save. `on_save` is called for each save with the path, the bytes that the editor had last seen in the
    file, and the bytes that the editor wrote.
    """

    def __init__(
        self, uri: str, path: str, text: str, version: int, on_save: Callable[[str, bytes | None, bytes], object]
    ) -> None:
        self.uri = uri
        self.path = path
        self.now = BufferVersion(Rope.of(text), version)
        self.typing_began_at = time.monotonic()
        """This is when the buffer last went from clean to unsaved, or else when it was opened."""
        self.held_text: str | None = None
        """The editor has put this text back after a reload. If the file gets it, a command has probably done
        the same.
        """
        self._on_save = on_save
        self._said_dirty: bool | None = None
        self._unsaved_versions: deque[Rope] = deque(maxlen=_MAX_VERSIONS)
        self._loadable: deque[_OnDisk] = deque(maxlen=_MAX_LOADABLE)
        """Other programs have written these states since the last save. We may hear late that the editor loaded one."""
        self._saving: list[Rope] = []
        """The editor has begun a save that it has not reported yet, and will write one of these versions."""
        self._has_seen_save = False
        """This is true if the file has shown a save that the editor has not reported yet."""
        self._version_of_unseen_save: int | None = None
        """The editor has reported a save at this version, but the file has been put back before we saw it."""
        self._saved_stamp: object = None
        """This is the file's stamp after the last save that we saw. While it has that, no other can have been made."""
        self._backdated_stamp: object = None
        self._disk: _OnDisk | None = None
        self._base: _OnDisk | None = None
        """This is the file as it was when the buffer last matched it."""
        self._base_before_match: list[_OnDisk | None] = []
        """This holds the previous base for as long as it is unknown whether a save or a reload made the buffer match
        the file. Otherwise the list is empty.
        """
        self._look()
        self._base, self._seen_time = self._disk, self._stamp and self._stamp[2]
        self.base_text = text if self._could_be_loaded(text) else None
        """This is the buffer's text when it last matched the file, or None if it has not matched the file yet."""
        if self.base_text is None and self._base:
            # We may hear of the opening only after its save, as when an editor replaces text in many files at once.
            self._base_before_match = [_OnDisk(text.encode("utf-8", "replace"), text)]
        self._judge()

    @property
    def is_saving(self) -> bool:
        return bool(self._saving)

    def merge_base(self) -> str | None:
        """Returns the text that the user's unsaved typing started from. For a buffer that was opened with unsaved text,
        this is the file's text at the time of opening.
        """
        if self.base_text is None and self._base:
            return overwritten(self.now.text, self._base.text)
        return self.base_text

    def unsaved_base(self) -> BufferBase | None:
        """Returns what `resume` needs if the buffer has unsaved text for a file, and otherwise None."""
        self.refresh()
        text = self.merge_base() if self.now.unsaved and self._base else None
        return None if text is None else BufferBase(text, self._seen_time)

    def resume(self, base: BufferBase) -> bool:
        """Notes that a buffer which was opened with unsaved text is one that was left earlier, with this `base`.

        Returns whether the file has changed since, in a way that can be merged. If the change overlaps the typing,
        the buffer counts as having diverged, and the editor's own warning stays.
        """
        if self.base_text is not None or self._disk is None:
            return False
        self._seen_time, self._base_before_match = base.seen_time_ns, []
        if _alike(base.text, self._disk.text):
            return False
        self._base, self.base_text = _OnDisk(base.text.encode("utf-8", "replace"), base.text), base.text
        return merged(base.text, self.now.text, overwritten(base.text, self._disk.text)).accepted is None

    def change(self, rope: Rope, version: int) -> None:
        was_unsaved, self.now = self.now.unsaved, BufferVersion(rope, version)
        if self._said_dirty is False:  # a save would have been reported by now, so a reload made the buffer clean
            self._base_before_match = []
        self._said_dirty = None
        if 0 < len(self._saving) < _MAX_SAVING:
            self._saving.append(rope)
        self.refresh()
        if self.now.unsaved:
            self._unsaved_versions.append(rope)
            self.typing_began_at = self.typing_began_at if was_unsaved else time.monotonic()

    def report(self, dirty: bool) -> None:
        """Accepts the client's report of whether the current version is dirty, unless the file shows that the report
        cannot be true.

        VS Code calls a buffer clean for a moment after the first key that follows a save.
        """
        if not dirty and not (self.base_text is not None and self.now.rope.holds(self.base_text)):
            is_save = self._version_of_unseen_save == self.now.version
            was_on_disk = is_save or any(_alike(self.now.text, each.text) for each in self._loadable)
            if self.base_text is not None and not (
                was_on_disk or self.disk_changed() or self._could_be_loaded(self.now.text)
            ):
                return
            self._match(self.now.text, is_save=is_save)
        elif not dirty and self._has_seen_save and self._stamp == self._saved_stamp:
            self._seen_time = self._stamp and self._stamp[2]
        self._said_dirty = dirty
        self._judge()

    def expect_save(self) -> None:
        """Notes that the editor has begun a save. The user may type on before it writes the file."""
        self._saving = [self.now.rope] if self.now.unsaved else []

    def saved(self, text: str | None = None) -> None:
        """Records that the editor has saved `text`, or some recent version of the buffer if `text` is None."""
        self.refresh()
        self._find_rewritten_save()
        saving, self._saving = self._saving, []
        if self._disk != self._base and any(rope.holds(self.base_text or "") for rope in saving):
            self._version_of_unseen_save = self.now.version  # only the editor can say that it has saved more
        elif self._disk != self._base or (text is not None and text != self.base_text and self._could_be_loaded(text)):
            self._match(self.now.text if text is None else text, is_save=True)
        elif self._base_before_match and self._base:
            self._on_save(self.path, (before := self._base_before_match.pop()) and before.data, self._base.data)
        elif not self._has_seen_save and self._stamp != self._saved_stamp:
            self._version_of_unseen_save = self.now.version
        self._has_seen_save = False
        if self._disk == self._base:
            self._seen_time = self._stamp and self._stamp[2]
        if self.base_text is not None and self.now.rope.holds(self.base_text):
            self._said_dirty = None
        self._judge()

    def merged(self, data: bytes, text: str) -> None:
        """Records that the buffer now builds on the file content `data`, whose text is `text`, although the editor has
        not seen that content on disk.
        """
        self._base, self.base_text, self._base_before_match = _decoded(data), text, []
        if self._saving:  # the editor would have refused to save an earlier version over that content
            self._saving = [self.now.rope]
        self.refresh()

    def allow_save(self) -> bool:
        """Sets the file's modification time to the time that the editor last saw, if a save would lose nothing, so that
        the editor does not warn of a newer file.

        Returns whether the file's time has been set back, by this call or an earlier one.
        """
        if self.disk_changed() or not self._stamp or self._seen_time is None:
            return False
        if self._seen_time != self._stamp[2]:
            with suppress(OSError):
                os.utime(self.path, ns=(self._seen_time, self._seen_time))
            self._backdated_stamp = stamp(self.path)
        return stamp(self.path) == self._backdated_stamp

    def refresh(self) -> None:
        if stamp(self.path) != self._stamp:
            self._look()
        self._judge()

    def disk_changed(self) -> bool:
        self._look()
        self._judge()
        return self._disk != self._base

    def _look(self) -> None:
        self._stamp, data = stamp(self.path), None
        with suppress(OSError):
            if not self.path.startswith(paths.UNTITLED) and os.path.isfile(self.path):
                data = disk.read(self.path)
        if data is None or (self._base and data == self._base.data):
            self._disk = self._base if data is not None else None  # the same object, so that comparing costs nothing
        elif not self._disk or data != self._disk.data:
            self._disk = found = _decoded(data)
            may_be_save = found.text != self.held_text or self._saving
            if may_be_save and any(rope.holds(found.text) for rope in self._unsaved_versions):
                seen_time = self._seen_time
                self._rebase(found, found.text, is_save=True)
                self._seen_time = seen_time  # a command may have made the same change, so the editor must say so first
            elif self._base:
                self._find_rewritten_save()
                self._loadable.append(found)

    def _find_rewritten_save(self) -> None:
        """Recognizes a save that another program has changed before we saw it. The file is then nearer to the version
        that was saved than to any other, and a merge that started from another would drop or double some keys.
        """
        if self._saving and self.base_text is not None and self._disk and self._disk.text and self._disk != self._base:
            versions = [rope.text for rope in self._saving]
            seen = (each.text for each in reversed(self._loadable) if each.text in versions)
            saved = next(seen, None) or _origin(self._disk.text, self.base_text, versions)
            if saved != self.base_text:
                self._rebase(_OnDisk(saved.encode("utf-8", "replace"), saved), saved, is_save=True)

    def _judge(self) -> None:
        now, on_disk = self.now, self._disk
        is_on_disk = on_disk is not None and now.rope.holds(on_disk.text)
        reloaded = on_disk is not None and on_disk != self._base and _alike(now.text, on_disk.text)
        if is_on_disk or (reloaded and not self._said_dirty):
            if on_disk != self._base:
                self._rebase(on_disk, now.text, is_save=False)
            self.base_text, now.unsaved = now.text, False
        elif self._said_dirty is not None:
            now.unsaved = self._said_dirty
        else:
            now.unsaved = self.base_text is None or not now.rope.holds(self.base_text)
        now.unsaved |= self.path.startswith(paths.UNTITLED)

    def _match(self, text: str, *, is_save: bool) -> None:
        """Makes `text` the base, because the editor says that the file holds this text. The file may have changed again
        since the editor saw it.
        """
        self._look()
        if self._disk is None or self._could_be_loaded(text):
            self._rebase(self._disk, text, is_save=is_save)
        else:
            self._rebase(_OnDisk(text.encode("utf-8", "replace"), text), text, is_save=is_save)

    def _rebase(self, base: _OnDisk | None, text: str, *, is_save: bool) -> None:
        before, self._base, self.base_text = self._base, base, text
        if base == self._disk:
            self._seen_time = self._stamp and self._stamp[2]
        if base == self._disk or is_save:
            versions = list(self._unsaved_versions)
            last = max((index for index, rope in enumerate(versions, 1) if rope.holds(text)), default=len(versions))
            self._unsaved_versions = deque(versions[last:], _MAX_VERSIONS)
        if is_save:
            self._has_seen_save, self._saved_stamp = True, self._stamp if base == self._disk else None
            self._loadable.clear()
            if self._disk and self._disk != base:  # the file has been written again since
                self._loadable.append(self._disk)
        if base != before:
            self._base_before_match = [] if is_save else [before]
            if is_save and base:
                self._on_save(self.path, before and before.data, base.data)

    def _could_be_loaded(self, text: str) -> bool:
        """Returns whether an editor might show the file as `text`. A file in another encoding cannot be compared, so
        any text passes for it.
        """
        if self._disk is None:
            return not text.strip("\r\n")
        return _alike(text, self._disk.text) or has_undecoded(self._disk.text) or "\0" in self._disk.text


def _origin(text: str, base: str, versions: list[str]) -> str:
    """Returns which of `base` and the later `versions` of it `text` was most likely made from."""
    text = with_lf(text)
    new_lines = set(text.split("\n")) - set(with_lf(base).split("\n"))

    def remoteness(version: str) -> tuple[int, int]:
        return len(new_lines.difference(with_lf(version).split("\n"))), diff.distance(with_lf(version), text)

    return min([base, *versions], key=remoteness)


def _decoded(data: bytes) -> _OnDisk:
    return _OnDisk(data, data.decode("utf-8-sig", "surrogateescape"))


def _alike(one: str, other: str) -> bool:
    """Returns whether two texts are equal apart from their line endings and a final newline. Editors make line endings
    uniform, and some add a final newline.
    """
    return with_lf(one).removesuffix("\n") == with_lf(other).removesuffix("\n")
