"""This module turns a command's output into what a terminal would have left on its screen. It does no I/O."""

import re

_ROWS = 60
"""This is how many rows the cursor can go up."""
_MAX_ROW_BYTES = 65_536
_MAX_FRAMES = 4
_UNSEEN = re.compile(
    rb"\x1b\[[0-?]*[ -/]*[@B-DH-IL-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b[ -/]*[0-Z\\^-~]|\x07"
)
_UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]{0,40}|\][^\x07\x1b\n]{0,2000}\x1b?|[ -/]?)\Z|\r\Z")
_MOVE = re.compile(r"([\r\n\x08])|\x1b\[(\d{0,4})[0-?]*([AEFGJK])|\x1b")


class Screen:
    """A screen applies the cursor movements in a stream of output, and drops colours and other escapes.

    It holds back only the rows that can still change.
    """

    def __init__(self) -> None:
        self._rows = [""]
        self._row = self._column = 0
        self._held = b""

    def add(self, data: bytes) -> bytes:
        """Takes more output, and returns the output that can no longer change."""
        data = self._held + data
        cut = found.start() if (found := _UNFINISHED.search(data, max(len(data) - 2010, 0))) else len(data)
        data, self._held = data[:cut], data[cut:]
        if _has_controls(data):
            data = _UNSEEN.sub(b"", data).replace(b"\r\n", b"\n")
        text = data.decode("latin-1")  # one character for each byte, until a row is overwritten
        position = 0
        for move in _MOVE.finditer(text := _last_frames(text)) if self._may_move(data) else ():
            self._write(text[position : move.start()])
            self._move(move[1] or move[3] or "", int(move[2] or 0))
            position = move.end()
        first, *more = text[position:].rsplit("\n", _ROWS)
        self._write(first)
        if more:
            self._rows += more
            self._row, self._column = len(self._rows) - 1, len(more[-1])
        return self._release()

    def finish(self) -> bytes:
        rows, self._rows, self._row, self._column = self._rows, [""], 0, 0
        return "\n".join(rows).encode("latin-1")

    def _may_move(self, data: bytes) -> bool:
        is_at_end = self._row == len(self._rows) - 1 and self._column == len(self._rows[-1])
        return not is_at_end or _has_controls(data)

    def _write(self, text: str) -> None:
        row = self._rows[self._row]
        if self._column >= len(row):
            row = row.ljust(self._column) + text if text else row
        elif text:
            rest = _characters(row[self._column :])[len(_characters(text)) :]
            row = row[: self._column] + text + rest.encode("utf-8", "surrogateescape").decode("latin-1")
        self._rows[self._row] = row
        self._column += len(text)

    def _move(self, kind: str, count: int) -> None:
        rows = self._rows
        if kind in ("\n", "E"):
            self._row, self._column = self._row + 1, 0
            if self._row == len(rows):
                rows.append("")
        elif kind in ("\r", "G"):
            self._column = min(max(count - 1, 0), len(rows[self._row]))
        elif kind == "\b" and self._column:
            before = _characters(rows[self._row][max(self._column - 4, 0) : self._column])[-1:]
            self._column -= len(before.encode("utf-8", "surrogateescape")) or 1
        elif kind in ("A", "F"):
            self._row, self._column = max(self._row - (count or 1), 0), 0
        elif kind == "K":
            rows[self._row] = "" if count else rows[self._row][: self._column]
        elif kind == "J" and not count:  # a cleared screen is kept, as it is in the scrollback
            rows[self._row :] = [rows[self._row][: self._column]]

    def _release(self) -> bytes:
        rows = self._rows
        if any(len(row) > _MAX_ROW_BYTES for row in rows):
            return self.finish()
        count = max(min(len(rows) - _ROWS, self._row), 0)
        final, self._rows, self._row = rows[:count], rows[count:], self._row - count
        return "".join(f"{row}\n" for row in final).encode("latin-1")


def _has_controls(data: bytes) -> bool:
    """Returns whether `data` has a carriage return, a backspace, an escape or a bell.

    Four searches for one byte are far quicker than one search for a class of bytes.
    """
    return any(byte in data for byte in b"\r\x08\x1b\x07")


def _characters(text: str) -> str:
    return text if text.isascii() else text.encode("latin-1").decode("utf-8", "surrogateescape")


def _last_frames(text: str) -> str:
    """Returns `text` with only the first and the last few drawings of each row that carriage returns redraw."""
    if text.count("\r") <= _MAX_FRAMES or re.search(r"\x1b\[\d*[AEF]", text):
        return text
    frames = (row.split("\r") for row in text.split("\n"))
    return "\n".join("\r".join(each[:1] + each[1:][-_MAX_FRAMES:]) for each in frames)
