"""This module cuts streamed Markdown into blocks whose look cannot be changed by later text. It does no I/O."""

import re

_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}(?=[^`]*$)|~{3,})(.*)")


class Blocks:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._fence = ""
        self._fence_at = 0

    def add(self, text: str) -> list[str]:
        """Adds streamed `text`, and returns the blocks that are now finished.

        A block ends at a blank line that is outside a code fence and is followed by an unindented line.
        """
        finished = []
        for index, piece in enumerate(text.split("\n")):
            if index:
                self._end_line()
            is_first = not self._partial and piece[:1].strip()
            if is_first and not self._fence and self._lines and not self._lines[-1].strip():
                finished.append("\n".join(self._lines))
                self._lines = []
            self._partial += piece
        return [block for block in finished if block.strip()]

    def rest(self) -> str:
        return "\n".join([*self._lines, self._partial])

    def tail(self, count: int) -> str:
        """Returns the last `count` whole lines of the unfinished block, and the line that is still arriving.

        If those lines are inside a code fence, the fence's opening line is put before them.
        """
        start = max(len(self._lines) - count, 0)
        opening = [self._lines[self._fence_at]] if self._fence and self._fence_at < start else []
        return "\n".join([*opening, *self._lines[start:], self._partial[-200 * count :]])

    def _end_line(self) -> None:
        line, self._partial = self._partial, ""
        if match := _FENCE.match(line[:1000]):
            if not self._fence:
                self._fence, self._fence_at = match[1], len(self._lines)
            elif match[1].startswith(self._fence) and not match[2].strip():
                self._fence = ""
        self._lines.append(line)
