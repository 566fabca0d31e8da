"""This module notes what the user types during a run, so that the problems it causes are not called the model's."""

from collections import Counter, deque
from contextlib import suppress

from harness.workspace.files import disk
from harness.workspace.files.editor import Buffer
from harness.workspace.text.strings import Splice
from orca_daemon.language.comparing import open_brackets

_MAX_LINES = 200
_LINE_REACH = 300


class TypingWatch:
    def __init__(self) -> None:
        self.lines: dict[str, deque[str]] = {}
        """This has the lines that were typed in each file, without the white space around them."""
        self._opened = Counter[str]()
        self._unsaved_lines: dict[str, set[str]] = {}

    def note_unsaved(self, path: str, buffer: Buffer | None) -> None:
        """Counts the brackets that the file's unsaved text has left open, if this is the first look at the file."""
        if path not in self._opened:
            self._opened[path] = 0
            with suppress(OSError):
                if buffer and buffer.unsaved:
                    saved = disk.read(path).decode("utf-8", "replace")
                    self._opened[path] = open_brackets(buffer.text) - open_brackets(saved)
                    added = set(buffer.text.splitlines()).difference(saved.splitlines())
                    self._unsaved_lines[path] = {line.strip() for line in added}

    def take(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        """Notes a keystroke."""
        if len(splice.text) < 10 * _LINE_REACH:
            start, end = splice.start, splice.start + len(splice.text)
            head, tail = after[max(start - _LINE_REACH, 0) : start], after[end : end + _LINE_REACH]
            lines = (head.rpartition("\n")[2] + splice.text + tail.partition("\n")[0]).split("\n")
            was = before[max(start - _LINE_REACH, 0) : splice.end + _LINE_REACH].split("\n")
            self.lines.setdefault(path, deque(maxlen=_MAX_LINES)).extend(
                line.strip() for line in lines if line not in was
            )
            self._opened[path] += open_brackets(splice.text) - open_brackets(before[start : splice.end])

    def suspects(self) -> list[str]:
        """Returns the files in which the user has opened more brackets than they have closed, or fewer."""
        return [path for path, count in self._opened.items() if count]

    def first_upset(self, path: str, lines: list[str]) -> int:
        """Returns the number of the first line that a bracket of the user's may upset, which is the line it is on."""
        typed = {*self.lines.get(path, ()), *self._unsaved_lines.get(path, ())}
        return next(
            (number for number, line in enumerate(lines, 1) if line.strip() in typed and open_brackets(line)), 1
        )
