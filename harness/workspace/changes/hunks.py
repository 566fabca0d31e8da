"""This module follows the agent's hunks in one file as the text changes around them. It does no I/O.

The state is a sorted tuple of pieces that never overlap. An edit that overlaps earlier hunks cuts them at its own edges
and keeps the covered parts under itself, so that undoing the edit brings them back. A piece is intact while the text in
its range is what the agent wrote. Only the content decides this, so typing that is taken back does no harm.

Here is an example, with each piece written as `start-end #id old>new`:

    text          what happened                       pieces
    "a = 1"       the agent changes 1 to 200          4-7 #1 "1">"200"
    "ab = 200"    the user types b: `shifted`         5-8 #1 "1">"200"
    "ab = 250"    the agent changes 0 to 5            5-6 #1 "1">"2",  6-7 #2 "0">"5",  7-8 #1 "">"0"

`recorded` has cut #1 in three, and its middle part now lies under #2. `undone` with {2} brings that part back, and
gives "ab = 200". With {1, 2} it gives "ab = 1". With {1} alone it refuses, since a part of #1 is buried.
"""

import bisect
import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from harness.workspace.text import diff
from harness.workspace.text.merge import is_reformatted
from harness.workspace.text.strings import Splice, spliced

_MAX_SLIDE = 2000


class _Sliceable(Protocol):
    def __getitem__(self, span: slice, /) -> str: ...


@dataclass(frozen=True, slots=True, eq=False)
class Hunk:
    """A hunk is one replacement of `old` by `new` that the agent made, or a part of a replacement that a later edit has
    cut. The first part of a cut hunk holds all of `old`.
    """

    id: int
    old: str
    new: str
    under: "Pieces" = ()
    """These are the earlier pieces that this hunk covers. Their offsets refer to `old`."""
    buried: frozenset[int] = frozenset()
    """These are the ids of all hunks that lie under this hunk, at any depth."""
    lost: bool = False
    """This is true if the hunk's place in the text is gone, so that the hunk can never be intact again."""
    part: int = 0
    """This is the offset at which this part began in the text that the agent wrote. It tells apart the parts of a hunk
    that was cut.
    """


class Piece(NamedTuple):
    start: int
    end: int
    hunk: Hunk

    def is_intact(self, text: str) -> bool:
        return not self.hunk.lost and text[self.start : self.end] == self.hunk.new


Pieces = tuple[Piece, ...]


def covering(id: int, old: str, new: str, under: Pieces, lost: bool = False, part: int = 0) -> Hunk:
    buried = frozenset[int]().union(*({piece.hunk.id, *piece.hunk.buried} for piece in under))
    return Hunk(id, old, new, under, buried, lost, part)


def recorded(pieces: Pieces, text: str, splices: Sequence[Splice], first_id: int) -> Pieces:
    """Returns the pieces after the agent's own splices of `text`. The new hunks get consecutive ids, starting at
    `first_id`.
    """
    waiting, result, shift = list(reversed(pieces)), list[Piece](), 0
    for id, (start, end, new) in enumerate(splices, first_id):
        result += _moved(_take_until(waiting, start, text, True), shift)
        under = _moved(_take_until(waiting, end, text, False), -start)
        result.append(Piece(start + shift, start + shift + len(new), covering(id, text[start:end], new, under)))
        shift += len(new) - (end - start)
    return (*result, *_moved(reversed(waiting), shift))


def shifted(pieces: Pieces, splice: Splice) -> Pieces | None:
    """Returns the pieces after somebody else's splice, or None unless the splice stays clear of all pieces. Most
    keystrokes cost no more than this function.
    """
    start, end, text = splice
    shift = len(text) - (end - start)
    result = []
    for piece in pieces:
        first, last, hunk = piece
        if last < start - len(text):
            result.append(piece)
        elif first > end + len(text):
            result.append(tuple.__new__(Piece, (first + shift, last + shift, hunk)))
        else:
            return None
    return tuple(result)


def followed(pieces: Pieces, text: _Sliceable, splices: Sequence[Splice]) -> Pieces:
    """Returns the pieces after somebody else's splices of `text`."""
    exact = [part for splice in splices for part in _narrowed(pieces, text, splice)]
    # The splices are taken from last to first. Only the pieces near a splice are looked at; the pieces after it are
    # moved once, by the total shift, at the end.
    waiting, passed, limit, shift = list(pieces), list[tuple[Piece, int]](), sys.maxsize, 0
    for index in reversed(range(len(exact))):
        floor, splice = exact[index - 1].end if index else 0, exact[index]
        reach = max(len(splice.text), _MAX_SLIDE)
        while waiting and waiting[-1].start > splice.end + reach:
            passed.append((waiting.pop(), shift))
        first = bisect.bisect_left(waiting, splice.start - reach, key=lambda piece: piece.end)
        if (moved := shifted(near := tuple(waiting[first:]), splice)) is None:
            splice = _slid(near, text, splice, floor, limit)
            moved = _mapped(near, splice)
        waiting[first:], limit = moved, splice.start
        shift += len(splice.text) - (splice.end - splice.start)
    return (*waiting, *(Piece(a + shift - was, b + shift - was, hunk) for (a, b, hunk), was in reversed(passed)))


def caught_up(pieces: Pieces, old: str, new: str) -> Pieces:
    """Returns the pieces after somebody else's change, when only the text before and the text after the change are
    known.
    """
    return followed(pieces, old, diff.hunks(old, new)) if pieces else ()


def settled(pieces: Pieces, text: str) -> Pieces:
    """Returns `pieces` updated to match `text`, the file's present text. A hunk whose edit has been reverted is
    dropped, and the earlier hunks that it covered return. A hunk that was only reformatted takes the formatted text.
    """
    if all(piece.is_intact(text) for piece in pieces):
        return pieces
    result, waiting = [], list(reversed(pieces))
    while waiting:
        piece = waiting.pop()
        content = text[piece.start : piece.end]
        if piece.is_intact(text):
            result.append(piece)
        elif (beneath := peeled_to(piece.hunk, content)) is not None:
            waiting += reversed(_moved(beneath, piece.start))
        elif content and not piece.hunk.lost and is_reformatted(content, piece.hunk.new):
            result.append(piece._replace(hunk=replace(piece.hunk, new=content)))
        else:
            result.append(piece)
    return tuple(result)


def undone(
    pieces: Pieces, text: str, ids: Collection[int], force: bool = False
) -> tuple[Pieces, list[Splice], set[int]]:
    """Reverses the hunks in `ids`, newest first. Returns the remaining pieces, the splices to apply to `text`, and the
    ids that could not be undone.

    With `force`, hunks that were typed over are reversed too, and what was typed in them is dropped.
    """
    left: set[int] = set()
    while True:
        result, splices, blocked = _undo_all_but(pieces, text, set(ids) - left, force)
        if not blocked:
            return result, splices, left
        left |= blocked  # a hunk is undone in all its parts or in none


def original(pieces: Pieces, text: str, ids: set[int]) -> str:
    """Returns the text that the range from the first to the last of `pieces` had before the hunks in `ids`, ignoring
    whatever was typed in those hunks since.
    """
    parts, position = list[str](), pieces[0].start
    for start, end, hunk in pieces:
        parts += text[position:start], _peel(hunk, hunk.new, ids, set(), force=True)[0]
        position = end
    return "".join(parts)


def _undo_all_but(pieces: Pieces, text: str, ids: set[int], force: bool) -> tuple[Pieces, list[Splice], set[int]]:
    result, splices, blocked, shift = list[Piece](), list[Splice](), set[int](), 0
    for piece in pieces:
        content, remains = _peel(piece.hunk, text[piece.start : piece.end], ids, blocked, force)
        result += _moved(remains, piece.start + shift)
        shift += len(content) - (piece.end - piece.start)
        if content != text[piece.start : piece.end]:
            if splices and splices[-1].end == piece.start:
                earlier = splices.pop()
                splices.append(Splice(earlier.start, piece.end, earlier.text + content))
            else:
                splices.append(Splice(piece.start, piece.end, content))
    return tuple(result), splices, blocked


def _peel(hunk: Hunk, content: str, ids: set[int], blocked: set[int], force: bool = False) -> tuple[str, list[Piece]]:
    """Returns what `content`, the present text of `hunk`, becomes without the hunks in `ids`, and the pieces that
    remain in the result. Adds the ids that cannot be undone to `blocked`.

    With `force`, hunks that were typed over are removed too.
    """
    out, size, remains = [], 0, []
    waiting: list[tuple[Hunk | None, str]] = [(hunk, content)]
    while waiting:
        top, content = waiting.pop()
        is_intact = top and not top.lost and content == top.new
        if top and top.id in ids and (is_intact or force):
            if not is_intact and top is not hunk:  # a later hunk also covered the typing in this hunk
                waiting.append((None, content))
            position = len(top.old)
            for start, end, beneath in reversed(top.under):
                waiting += (None, top.old[end:position]), (beneath, top.old[start:end])
                position = start
            waiting.append((None, top.old[:position]))
            continue
        if top:
            blocked |= ids & {top.id, *top.buried}
            remains.append(Piece(size, size + len(content), top))
        out.append(content)
        size += len(content)
    return "".join(out), remains


def peeled_to(hunk: Hunk, content: str) -> Pieces | None:
    """Returns the pieces that remain if `content` is the text from before `hunk`, or from before some of the hunks
    under it. Returns None for any other content.
    """
    text, pieces = hunk.old, hunk.under
    for id in sorted(hunk.buried, reverse=True)[:20]:
        if text == content:
            break
        pieces, splices, _ = undone(pieces, text, [id])
        text = spliced(text, splices)
    return pieces if text == content else None


def _take_until(waiting: list[Piece], offset: int, text: str, with_empty: bool) -> Iterator[Piece]:
    """Pops and yields the pieces that lie before `offset`, cutting a piece that spans the offset. With `with_empty`,
    empty pieces at the offset are taken too.
    """
    while waiting and (waiting[-1].start < offset or (with_empty and waiting[-1].end == offset)):
        piece = start, end, hunk = waiting.pop()
        if end > offset:
            lost = not piece.is_intact(text)
            rest = Hunk(hunk.id, "", hunk.new[offset - start :], lost=lost, part=hunk.part + offset - start)
            waiting.append(Piece(offset, end, rest))
            piece = Piece(start, offset, replace(hunk, new=hunk.new[: offset - start], lost=lost))
        yield piece


def _moved(pieces: Iterable[Piece], by: int) -> Pieces:
    return tuple(Piece(start + by, end + by, hunk) for start, end, hunk in pieces)


def _narrowed(pieces: Pieces, text: _Sliceable, splice: Splice) -> list[Splice]:
    """Splits a wide splice near a piece into the small changes that it really makes. An editor may report one or
    several small changes as one wide splice.
    """
    start, end, new = splice
    if start == end or not new:
        return [splice]
    near = _between(pieces, start - len(new), end + len(new))
    if not near or any(_types_over(piece, splice) for piece in near):
        return [splice]
    removed, parts = text[start:end], list[Splice]()
    for part in diff.hunks(removed, new):
        is_near = _between(pieces, start + part.start - len(part.text), start + part.end + len(part.text))
        parts += diff.refined(removed, [part]) if is_near else [part]
    return [Splice(start + first, start + last, words) for first, last, words in parts]


def _between(pieces: Pieces, start: int, end: int) -> Pieces:
    """Returns the pieces that overlap or touch the range from `start` to `end`."""
    first = bisect.bisect_left(pieces, start, key=lambda piece: piece.end)
    return pieces[first : bisect.bisect_right(pieces, end, key=lambda piece: piece.start)]


def _slid(pieces: Pieces, text: _Sliceable, splice: Splice, floor: int, limit: int) -> Splice:
    """Returns the best placement of an insertion or deletion in repeated text, where several placements have the same
    outcome.

    Prefers a placement that takes a hunk back, and then one that touches no hunk.
    """
    start, end, inserted = splice
    if (start == end) != bool(inserted):
        return splice
    body, size = inserted or text[start:end], end - start
    left = _repeats(text[max(floor, start - _MAX_SLIDE) : start][::-1], body[::-1])
    right = _repeats(text[end : min(limit, end + _MAX_SLIDE)], body)
    near = [piece for piece in pieces if piece.end >= start - left and piece.start <= end + right]
    edges = {edge - start for first, last, _ in near for edge in (first, last, first - size)}

    def placed(by: int) -> Splice:
        turn = by % len(body)
        return Splice(start + by, end + by, inserted and body[turn:] + body[:turn])

    def cost(option: Splice) -> int:
        if any(option == (first, last, hunk.old) for first, last, hunk in near):
            return 0
        return 2 if any(first < option.end and option.start < last for first, last, _ in near) else 1

    return min((placed(by) for by in sorted({0, *edges}, key=abs) if -left <= by <= right), key=cost)


def _repeats(text: str, body: str) -> int:
    """Returns the length of the longest prefix of `text` that consists of `body` repeated over and over."""
    return next((index for index, (a, b) in enumerate(zip(text, itertools.cycle(body))) if a != b), len(text))


def _mapped(pieces: Pieces, splice: Splice) -> Pieces:
    start, end, text = splice
    shift = len(text) - (end - start)
    owner = next((piece for piece in pieces if _absorbs(piece, splice)), None)
    result, passed = [], False
    for piece in pieces:
        first, last, hunk = piece
        if piece is owner:
            result.append(Piece(first, last + shift, hunk))
            passed = True
        elif last <= start and not passed:
            result.append(piece)
        elif first >= end:
            result.append(Piece(first + shift, last + shift, hunk))
        else:
            result.append(_overlapped(piece, splice, result[-1].end if result else 0))
    return tuple(result)


def _types_over(piece: Piece, splice: Splice) -> bool:
    first, last, hunk = piece
    if (first, last) == splice[:2] and hunk.new in splice.text:
        return splice.text == hunk.old
    return first <= splice.start and splice.end <= last


def _absorbs(piece: Piece, splice: Splice) -> bool:
    """Returns whether the splice becomes part of the piece. Text inserted at the edge of a hunk is the user's own,
    unless it mends the hunk or puts back what the hunk removed.
    """
    first, last, hunk = piece
    start, end, text = splice
    if start < first or end > last:
        return False
    if start < end or first < start < last:
        return True
    return last - first < len(hunk.new) or (first == last and text == hunk.old)


def _overlapped(piece: Piece, splice: Splice, floor: int) -> Piece:
    first, last, hunk = piece
    start, end, text = splice
    if start <= first and last <= end and hunk.new and text.count(hunk.new) == 1:
        found = start + text.index(hunk.new)
        if found >= floor:
            return Piece(found, found + len(hunk.new), hunk)
    after = start + len(text)
    low = first if first < start else after
    high = last - end + after if last > end else (start if first < start else after)
    return Piece(low, high, replace(hunk, lost=True) if first == last else hunk)
