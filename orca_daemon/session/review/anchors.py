"""This module keeps places in one file on their lines while the text changes around them. It does no I/O."""

import bisect
import itertools
from typing import NamedTuple

from harness.workspace.changes import hunks
from harness.workspace.changes.hunks import Hunk, Piece
from harness.workspace.files.editor import Buffer
from harness.workspace.text import diff
from harness.workspace.text.strings import Splice, bare_lines, lines_of

_CONTEXT_LINES = 2


class Place(NamedTuple):
    """A place is some whole lines, without their endings. Their neighbours help to find them again."""

    row: int
    """This is the index of the first line."""
    lines: list[str]
    above: list[str]
    below: list[str]

    @staticmethod
    def at(lines: list[str], first: int, last: int) -> "Place":
        """Returns the place from the index `first` to the index `last` of `lines`, or as near as there is one."""
        last = max(min(last, len(lines) - 1), 0)
        first = max(min(first, last), 0)
        around = lines[max(first - _CONTEXT_LINES, 0) : first], lines[last + 1 : last + 1 + _CONTEXT_LINES]
        return Place(first, lines[first : last + 1], *around)


class Anchors:
    """This class follows places through one file, by the rules that the agent's changes follow.

    A place whose lines are removed stays where they were, and joins them again if they turn up elsewhere. So it
    outlasts a cut and its paste, or a stash and its pop.
    """

    def __init__(self) -> None:
        self.places: dict[int, Place] = {}
        """These are the places by id, as of the last call of `match`."""
        self.removed: set[int] = set()
        """The lines of these places are not in the text."""
        self._seen: str | Buffer = ""
        self._pieces: dict[int, Piece] = {}

    def typed(self, before: Buffer, splice: Splice, after: Buffer) -> bool:
        """Follows a keystroke, and returns whether it may have done more than move the places."""
        if self._seen is not before:
            if not before.unsaved and before.text != self._text:
                return True  # the buffer is behind the disk, so the next `match` catches up
            self._catch_up(before.text)
        self._seen, is_touched = after, bool(self.removed)
        for id, piece in self._pieces.items():
            moved = hunks.shifted((piece,), splice)
            (self._pieces[id],) = moved or hunks.followed((piece,), before, [splice])
            is_touched |= moved is None
        return is_touched

    def match(self, text: str) -> None:
        """Brings `places` up to date with `text`. A place that has just been added is looked for by its lines."""
        if text == self._text and isinstance(self._seen, str) and self._pieces.keys() == self.places.keys():
            return
        self._catch_up(text)
        lines, starts = plain_lines(text), list(itertools.accumulate(map(len, lines_of(text)), initial=0))
        self._pieces = {id: piece for id, piece in self._pieces.items() if id in self.places}
        self.removed.clear()
        for id, place in self.places.items():
            piece = self._pieces.get(id)
            first, last, is_there = _rows(text, piece, place, lines, starts) if piece else _sought(place, lines)
            now = Place.at(lines, first, last)
            start, end = starts[now.row], starts[now.row + len(now.lines) - 1] + len(now.lines[-1])
            if not is_there:
                now, end = place._replace(row=now.row), start
                self.removed.add(id)
            self.places[id], self._pieces[id] = now, Piece(start, end, Hunk(id, "", text[start:end]))

    @property
    def _text(self) -> str:
        return self._seen if isinstance(self._seen, str) else self._seen.text

    def _catch_up(self, text: str) -> None:
        if self._pieces and (old := self._text) != text:
            splices = diff.hunks(old, text)
            starts, ends = [each.start for each in splices], [each.end for each in splices]
            shifts = [*itertools.accumulate((len(new) - (end - start) for start, end, new in splices), initial=0)]
            for id, piece in self._pieces.items():
                first, last = bisect.bisect_left(ends, piece.start), bisect.bisect_right(starts, piece.end)
                ((start, end, hunk),) = hunks.followed((piece,), old, splices[first:last])
                self._pieces[id] = Piece(start + shifts[first], end + shifts[first], hunk)
        self._seen = text


def plain_lines(text: str) -> list[str]:
    """Returns the lines of `text` without their endings. An empty text has one line."""
    return bare_lines(text) or [""]


def _rows(text: str, piece: Piece, was: Place, lines: list[str], starts: list[int]) -> tuple[int, int, bool]:
    """Returns the indexes of the first and the last line that `piece` is on, and whether the place's lines are there.

    If nothing is left of them, but they stand at just one other place, they were moved there.
    """
    first, last = (bisect.bisect_right(starts, at) - 1 for at in (piece.start, max(piece.start, piece.end - 1)))
    if text[piece.start : piece.end].strip() or not "".join(was.lines).strip():
        return first, last, True
    if len(found := _occurrences(was.lines, lines)) == 1:
        return found[0], found[0] + len(was.lines) - 1, True
    return first, first, False


def _sought(place: Place, lines: list[str]) -> tuple[int, int, bool]:
    """Does what `_rows` does for a place that has not been followed, by looking for its lines and their neighbours."""
    size = len(place.lines)
    for wanted, skipped in (
        ([*place.above, *place.lines, *place.below], len(place.above)),
        (place.lines, 0),
        (place.above, len(place.above)),
        (place.below, -size),
    ):
        if any(wanted) and (found := [row + skipped for row in _occurrences(wanted, lines)]):
            first = max(min(found, key=lambda row: abs(row - place.row)), 0)
            return first, first + size - 1, True
    return place.row, place.row, not any(place.lines)


def _occurrences(wanted: list[str], lines: list[str]) -> list[int]:
    starts = (row for row, line in enumerate(lines) if line == wanted[0]) if wanted else ()
    return [row for row in starts if lines[row : row + len(wanted)] == wanted]
