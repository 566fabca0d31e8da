"""This module remembers the hunks whose text is gone for now, and finds them again when the text comes back. It does no
I/O.

The editor's undo, a stash or a switch of branch can take a hunk's text away. The hunk is then dormant, and is
recognised by its text and the lines around it. The hunk is listed again as soon as that text and those lines appear in
exactly one place in the file.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from harness.workspace.changes import hunks
from harness.workspace.changes.hunks import Hunk, Piece, Pieces
from harness.workspace.text import diff
from harness.workspace.text.strings import digest

MAX_DORMANT = 2000
_LINES_AROUND = (3, 3), (1, 1), (1, 0), (0, 1)
_REACH = 2000  # characters
_EDGE = "\0"  # stands for the start and the end of the file; no text that is tracked has it


class Dormant(NamedTuple):
    hunk: Hunk
    text: str
    """This is the text that the hunk wrote, including any typing in it at the time when it disappeared."""
    surroundings: tuple[tuple[str, str, bool], ...]
    """Each entry has the text before the hunk, the text after it, and whether these reach into other lines. The widest
    entry comes first, and each entry identified the hunk uniquely in the file as it was.
    """
    file_digest: str
    start: int
    """This is the offset at which the hunk stood in the text whose digest is `file_digest`."""


def advanced(
    old_text: str, old_pieces: Pieces, dormant: tuple[Dormant, ...], text: str, pieces: Pieces
) -> tuple[Pieces, tuple[Dormant, ...]]:
    """Returns the pieces and the dormant hunks for the new `text`. The argument `pieces` must be `old_pieces` with
    their ranges already moved to match `text`.
    """
    was_intact = {piece.hunk: piece for piece in old_pieces if piece.is_intact(old_text)}
    for piece in pieces:
        if place := _lines_back(piece, text, was_intact.get(piece.hunk), old_text):
            pieces = tuple(each for each in pieces if each is not piece)
            for first, last, hunk in hunks.caught_up(piece.hunk.under, piece.hunk.old, text[place]):
                pieces = _with(pieces, Piece(place.start + first, place.start + last, hunk)) or pieces
    pieces = hunks.settled(pieces, text)
    present = {_key(piece.hunk) for piece in pieces if piece.is_intact(text)}
    gone = [piece for hunk, piece in was_intact.items() if _key(hunk) not in present]
    remaining = {_key(piece.hunk) for piece in pieces if piece.start < piece.end}
    gone += (p for p in old_pieces if p.hunk not in was_intact and p.start < p.end and _key(p.hunk) not in remaining)
    if not gone and not dormant:
        return pieces, ()
    padded, old_digest = f"{_EDGE}{old_text}{_EDGE}", digest(old_text) if gone else ""
    fresh = [
        Dormant(p.hunk, old_text[p.start : p.end], _surroundings(p, padded, len(gone)), old_digest, p.start)
        for p in gone[:MAX_DORMANT]
    ]
    waiting = {(_key(each.hunk), each.text == each.hunk.new): each for each in (*dormant, *fresh)}
    search, still = _Search(old_text, text), []
    for each in sorted(waiting.values(), key=lambda each: (-each.hunk.id, each.text != each.hunk.new)):
        if _key(each.hunk) in present:
            continue
        start = search.place(each, each.file_digest == old_digest)
        if start is not None and (woken := _with(pieces, Piece(start, start + len(each.text), each.hunk))):
            pieces = woken
            present |= {_key(each.hunk)} if each.text == each.hunk.new else set()
        else:
            still.append(each)
    buried = {key for piece in pieces if piece.is_intact(text) for key in _keys_under(piece.hunk)} if still else set()
    return pieces, tuple(each for each in still if _key(each.hunk) not in buried)[:MAX_DORMANT]


class _Search:
    """A search looks for dormant hunks only where the text has changed, since they were not in the rest of the text."""

    def __init__(self, old_text: str, text: str) -> None:
        self._text, self._padded, self._digest = text, f"{_EDGE}{text}{_EDGE}", digest(text)
        self._first = diff.common_prefix(old_text, text)
        self._last = len(text) + 2 - diff.common_suffix(old_text, text, self._first)

    def place(self, dormant: Dormant, has_just_gone: bool) -> int | None:
        new = dormant.text
        if dormant.file_digest == self._digest and self._text.startswith(new, dormant.start):
            return dormant.start
        for before, after, has_neighbour in dormant.surroundings:
            if not (has_neighbour or has_just_gone):
                # The hunk's own lines identify it only right after a move. Later, the user may have typed the same.
                continue
            probe = before + new + after
            found = self._padded.find(probe, max(self._first - len(probe), 0), self._last + len(probe))
            if found >= 0 and self._padded.count(probe) == 1:
                return found + len(before) - 1
        return None


def _key(hunk: Hunk) -> tuple[int, int]:
    return hunk.id, hunk.part


def _surroundings(piece: Piece, padded: str, how_many: int) -> tuple[tuple[str, str, bool], ...]:
    hunk, own = piece.hunk, padded[piece.start + 1 : piece.end + 1]
    left, right = padded[max(piece.start + 1 - _REACH, 0) : piece.start + 1], padded[piece.end + 1 : piece.end + _REACH]
    shapes = [*_LINES_AROUND, (0, 0)] if own.strip() else [*_LINES_AROUND[:2]]
    shapes = shapes if how_many * len(padded) < 10**8 else shapes[:1]
    found = dict.fromkeys((_last_lines(left, a), _first_lines(right, b, own), a + b > 0) for a, b in shapes)
    without = left + hunk.old + right
    return tuple(
        each for each in found if (probe := each[0] + own + each[1]) not in without and padded.count(probe) == 1
    )


def _last_lines(text: str, count: int) -> str:
    """Returns the last line of `text` and the `count` lines before it, starting with the line ending that precedes
    them.
    """
    return text[len(text.rsplit("\n", count + 1)[0]) :] if text.count("\n") > count else text


def _first_lines(text: str, count: int, after: str) -> str:
    """Returns the start of `text`, which follows the string `after`: the rest of the line that `after` ends in, and
    `count` more lines.
    """
    end = 0
    for _ in range(count if after.endswith("\n") else count + 1):
        end = text.find("\n", end) + 1 or len(text)
    return text[:end]


def _lines_back(piece: Piece, text: str, was: Piece | None, old_text: str) -> slice | None:
    """Returns the range of `text` in which lines that the agent deleted have come back among other lines, as can happen
    on another branch. Returns None if the lines are not back.
    """
    deleted = piece.hunk.old
    if was is None or piece.hunk.new or not deleted.strip() or "\n" not in deleted or piece.start != piece.end:
        return None
    above = _last_lines(old_text[max(was.start - _REACH, 0) : was.start], 1)
    below = _first_lines(old_text[was.end : was.end + _REACH], 1, "\n")
    reach = _REACH + len(deleted)
    first = text.rfind(above, max(piece.start - reach, 0), piece.start)
    last = text.find(below, piece.end, piece.end + reach) if below else len(text)
    first = max(piece.start - len(deleted), 0) if first < 0 else first + len(above)
    place = slice(first, piece.end + len(deleted) if last < 0 else last)
    lines = iter(text[place].splitlines())
    return place if deleted in text[place] or all(each in lines for each in deleted.splitlines()) else None


def _with(pieces: Pieces, woken: Piece) -> Pieces | None:
    """Returns `pieces` with the returning piece `woken` added, and without the pieces that stood in for it meanwhile.
    Returns None if another piece has taken its place.
    """
    hunk = woken.hunk
    others = [each for each in pieces if _key(each.hunk) != _key(hunk) and not _lies_under(each, woken)]
    if any(each.start < woken.end and woken.start < each.end for each in others):
        return None
    others.insert(bisect.bisect_right(others, woken[:2], key=lambda each: each[:2]), woken)
    return tuple(others)


def _lies_under(piece: Piece, top: Piece) -> bool:
    return (
        piece.start <= top.end and top.start <= piece.end and any(map(_key(piece.hunk).__eq__, _keys_under(top.hunk)))
    )


def _keys_under(hunk: Hunk) -> Iterator[tuple[int, int]]:
    waiting = [hunk]
    while waiting:
        for piece in waiting.pop().under:
            waiting.append(piece.hunk)
            yield _key(piece.hunk)
