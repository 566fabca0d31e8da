"""This script stands in for ripgrep: `scan.py PATH OPTIONS` prints what `search.py` asks ripgrep for.

It runs as a child process, because a regular expression that runs away cannot be stopped in a thread.
"""

import itertools
import json
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from harness.workspace.files.ignoring import walk
from harness.workspace.text.strings import BOM

_MAX_LINE_BYTES = 1_000_000
_MAX_SPANNED_BYTES = 100_000_000
_CLASSES = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:word:]": r"\w",
    "[:xdigit:]": "0-9A-Fa-f",
}

_Line = tuple[int, int, int, str]
"""This tuple holds a line's number, the column of a match in it, its offset in bytes, and its text.

The column counts bytes from 1, and is 0 if the line does not match.
"""


def main(
    target: str,
    pattern: str | None = None,
    before: int = 0,
    after: int = 0,
    spans_lines: bool = False,
    only_first: bool = False,
    depth: int = 0,
) -> int:
    try:
        regex = None if pattern is None else re.compile(re.sub(r"\[:\w+:\]", _class, pattern), re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        print(f"regex parse error: {error}")
        return 2
    out = sys.stdout.buffer
    for path in _files(target, depth) if os.path.isdir(target) else [target]:
        if regex is None:
            out.write(os.fsencode(path) + b"\0")
            continue
        with suppress(OSError), open(path, "rb") as file:
            lines = () if b"\0" in file.peek(65536) else (_spanned if spans_lines else _one_by_one)(file, regex)
            for number, column, offset, text in itertools.islice(
                _near(lines, before, after), 1 if only_first else None
            ):
                place = b"%d:%d:%d:" % (number, column, offset) if column else b"%d-%d-" % (number, offset)
                out.write(b"%b\0%b%b\n" % (os.fsencode(path), place, text[:2000].encode("utf-8", "replace")))
    return 0


def _class(match: re.Match[str]) -> str:
    """Translates a POSIX class such as `[:digit:]`, which Python would otherwise take for a set of its letters."""
    return _CLASSES.get(match[0], match[0])


def _one_by_one(file: BinaryIO, regex: re.Pattern[str]) -> Iterator[_Line]:
    number, offset = 1, 0
    while data := file.readline(_MAX_LINE_BYTES):
        text, size = _text(data), len(data)
        column = len(text[: found.start()].encode()) + 1 if (found := regex.search(text)) else 0
        while not data.endswith(b"\n") and (data := file.readline(_MAX_LINE_BYTES)):
            if not column and (found := regex.search(part := _text(data))):
                column = size + len(part[: found.start()].encode()) + 1
            size += len(data)
        yield number, column, offset, text
        number, offset = number + 1, offset + size


def _spanned(file: BinaryIO, regex: re.Pattern[str]) -> Iterator[_Line]:
    rows = file.read(_MAX_SPANNED_BYTES).removesuffix(b"\n").split(b"\n")
    texts = [_text(row) for row in rows]
    spans = (found.span() for found in regex.finditer("\n".join([*texts, ""])))
    span, start, offset = next(spans, None), 0, 0
    for number, (row, text) in enumerate(zip(rows, texts, strict=True), 1):
        while span and max(span[1], span[0] + 1) <= start:
            span = next(spans, None)
        is_hit = span is not None and span[0] <= start + len(text)
        yield number, len(text[: max(span[0] - start, 0)].encode()) + 1 if span and is_hit else 0, offset, text
        start, offset = start + len(text) + 1, offset + len(row) + 1


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace").removeprefix(BOM).removesuffix("\n").removesuffix("\r")


def _near(lines: Iterable[_Line], before: int, after: int) -> Iterator[_Line]:
    """Yields the lines that match, each with up to `before` lines before it and `after` lines after it."""
    earlier, owed = deque[_Line](maxlen=before), 0
    for line in lines:
        if line[1] or owed:
            yield from (*earlier, line)
            earlier.clear()
            owed = after if line[1] else owed - 1
        else:
            earlier.append(line)


def _files(top: str, depth: int) -> Iterator[str]:
    deepest = top.rstrip(os.sep).count(os.sep) + depth
    entries = walk(top, lambda folder: not depth or folder.count(os.sep) < deepest)
    return (entry.path for entry in entries if entry.is_file(follow_symlinks=False))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], **json.loads(sys.argv[2])))
