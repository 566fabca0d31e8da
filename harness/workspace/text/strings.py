"""This module splits text into lines, splices it, and computes its digest. It does no I/O.

Only LF and CRLF end a line here. `str.splitlines` would also cut at form feeds and U+2028.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

BOM = "\ufeff"
"""A text that was decoded from a file may begin with this byte-order mark."""

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UNDECODED = re.compile("[\ud800-\udfff]")


class Splice(NamedTuple):
    """A splice replaces the range `[start:end]` of a string with `text`.

    A list of splices is sorted, and all its offsets refer to the same original string.
    """

    start: int
    end: int
    text: str


def spliced(text: str, splices: Sequence[Splice]) -> str:
    pieces, position = list[str](), 0
    for start, end, inserted in splices:
        pieces += text[position:start], inserted
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


def lines_of(text: str) -> list[str]:
    """Returns the lines of `text`, with their endings."""
    return _LINE.findall(text)


def bare_lines(text: str) -> list[str]:
    """Returns the lines of `text`, without their endings."""
    return [line.rstrip("\r\n") for line in lines_of(text)]


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def shown(text: str) -> str:
    """Returns `text` in a form that can be sent to the model: bytes that did not decode become U+FFFD."""
    return text if text.isascii() else _UNDECODED.sub("\ufffd", text)


def has_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def is_encoding(name: str) -> bool:
    """Returns whether Python has a text encoding of this name."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        return False
    return True


def digest(text: str) -> str:
    """Returns a hash of `text` that ignores the style of line endings, which the model never sees and writes keep."""
    return hashlib.sha256(with_lf(text).encode("utf-8", "surrogatepass")).hexdigest()[:32]
