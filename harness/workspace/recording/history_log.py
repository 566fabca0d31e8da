"""This module stores the histories of open files, so that typing can be settled after the daemon has died."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from harness.workspace.files import history
from harness.workspace.files.history import TextVersion
from harness.workspace.text import diff

FORMAT = 1


class HistoryLog:
    """This class stores histories in one file, with each text as its difference from the one before. A difference with
    no end begins a file's history anew.

    A history that cannot be stored is still in memory, so no error is raised. The log then no longer `has` it.
    """

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._last: dict[str, str] = {}

    def has(self, path: str) -> bool:
        return path in self._last

    def add(self, path: str, versions: list[TextVersion]) -> None:
        """Appends `versions` to the history of a file that the log `has`, or else stores them as its whole history."""
        if not self._path:
            return
        lines = [json.dumps([FORMAT, path, *self._packed(path, each)]) for each in versions]
        try:
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
            with open(self._path, "a", encoding="ascii") as file:
                file.write("".join(f"\n{line}" for line in lines))
        except OSError:
            self._last.pop(path, None)

    def read(self) -> dict[str, list[TextVersion]]:
        found: dict[str, list[TextVersion]] = {}
        with suppress(OSError), open(self._path or "", "rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, LookupError):  # a kill or a full disk has cut the line short
                    _, path, source, text, parent, session_id, call, is_certain = json.loads(line)
                    if (parent or text)[1] is None:
                        found[path] = []
                    parent, text = parent and self._unpacked(path, *parent), self._unpacked(path, *text)
                    history.append(found[path], TextVersion(source, text, parent, session_id, tuple(call), is_certain))
        return found

    def delete(self) -> None:
        self._last.clear()
        with suppress(OSError):
            os.unlink(self._path or "")

    def _packed(self, path: str, version: TextVersion) -> Iterator[object]:
        parent = None if version.parent is None else self._difference(path, version.parent)
        yield from (version.source, self._difference(path, version.text), parent, *version[3:])

    def _difference(self, path: str, text: str) -> tuple[int, int | None, str]:
        last, self._last[path] = self._last.get(path), text
        if last is None:
            return 0, None, text
        start = diff.common_prefix(last, text)
        tail = diff.common_suffix(last, text, start)
        return start, len(last) - tail, text[start : len(text) - tail]

    def _unpacked(self, path: str, start: int, end: int | None, middle: str) -> str:
        self._last[path] = middle if end is None else self._last[path][:start] + middle + self._last[path][end:]
        return self._last[path]
