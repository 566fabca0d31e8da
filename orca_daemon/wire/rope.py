"""This module holds text in a form that is cheap to change, and does no I/O. Positions follow LSP: any of LF, CRLF and
CR ends a line, and columns count UTF-16 units.
"""

import bisect
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

_ENDING = re.compile(r"\r\n|\r|\n")
_CHUNK = 4096


class Rope:
    """A rope is an immutable text in chunks of whole lines, so that a keystroke copies one chunk and not the whole
    file.
    """

    def __init__(self, chunks: Sequence[str], sizes: Sequence[int], endings: Sequence[int]) -> None:
        self._chunks, self._sizes, self._endings = chunks, sizes, endings
        self._starts = list(accumulate(sizes, initial=0))
        self._lines = list(accumulate(endings, initial=0))

    @staticmethod
    def of(text: str) -> "Rope":
        chunks = _cut(text) or [""]
        return Rope(chunks, list(map(len, chunks)), list(map(_count_endings, chunks)))

    @cached_property
    def text(self) -> str:
        return "".join(self._chunks)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, span: slice) -> str:
        start, end, _ = span.indices(len(self))
        first = self._chunk_at(start)
        return "".join(self._chunks[first : self._chunk_at(end) + 1])[
            start - self._starts[first] : end - self._starts[first]
        ]

    def holds(self, text: str) -> bool:
        return len(self) == len(text) and all(map(text.startswith, self._chunks, self._starts))

    def offset(self, line: int, column: int) -> int:
        """Returns the offset of an LSP position. A position past the end of its line, or of the text, means that
        end.
        """
        if line > self._lines[-1]:
            return len(self)
        index = min(bisect.bisect_right(self._lines, line), len(self._chunks)) - 1
        chunk, skip = self._chunks[index], line - self._lines[index]
        start = _line_starts(chunk)[skip]
        ending = _ENDING.search(chunk, start, start + column)
        head = chunk[start : ending.start() if ending else start + column]
        if not head.isascii():
            head = head.encode("utf-16-le", "surrogatepass")[: 2 * column].decode("utf-16-le", "surrogatepass")
        return self._starts[index] + start + len(head)

    def position(self, offset: int) -> dict[str, int]:
        index = self._chunk_at(offset)
        head = self._chunks[index][: offset - self._starts[index]]
        line = head[max(head.rfind("\n"), head.rfind("\r")) + 1 :]
        column = len(line) if line.isascii() else len(line.encode("utf-16-le", "surrogatepass")) // 2
        return {"line": self._lines[index] + _count_endings(head), "character": column}

    def range(self, start: int, end: int) -> dict[str, dict[str, int]]:
        return {"start": self.position(start), "end": self.position(end)}

    def spliced(self, start: int, end: int, text: str) -> "Rope":
        # A change at the start of a chunk includes the previous chunk, since a new LF could join that chunk's last CR.
        first, last = self._chunk_at(max(start - 1, 0)), self._chunk_at(end)
        head, tail = self._chunks[first][: start - self._starts[first]], self._chunks[last][end - self._starts[last] :]
        chunks = _cut(head + text + tail) or ([""] if first == 0 else [])
        return Rope(
            [*self._chunks[:first], *chunks, *self._chunks[last + 1 :]],
            [*self._sizes[:first], *map(len, chunks), *self._sizes[last + 1 :]],
            [*self._endings[:first], *map(_count_endings, chunks), *self._endings[last + 1 :]],
        )

    def _chunk_at(self, offset: int) -> int:
        return min(bisect.bisect_right(self._starts, offset), len(self._chunks)) - 1


def _cut(text: str) -> list[str]:
    chunks, start = [], 0
    while len(text) - start > 2 * _CHUNK and (ending := _ENDING.search(text, start + _CHUNK)):
        chunks.append(text[start : ending.end()])
        start = ending.end()
    return [*chunks, text[start:]] if start < len(text) else chunks


@lru_cache(maxsize=2)  # the changes of one edit come in order, so most fall in the chunk of the one before
def _line_starts(chunk: str) -> list[int]:
    return [0, *(ending.end() for ending in _ENDING.finditer(chunk))]


def _count_endings(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
