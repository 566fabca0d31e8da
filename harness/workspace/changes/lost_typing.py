"""This module finds, in the history of one file, the typing that commands have removed. It does no I/O.

The user's typing is followed from version to version, as the journal follows the agent's hunks. A stretch of it that
disappears with a change on disk is missing, until a later version has it again. So a stash and its pop, or any other
round trip, leave nothing to do.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from harness.workspace.changes import hunks
from harness.workspace.changes.hunks import Hunk, Piece, Pieces
from harness.workspace.changes.records import TypingPlace
from harness.workspace.files.history import TextVersion
from harness.workspace.text import diff
from harness.workspace.text.merge import without_layout
from harness.workspace.text.strings import Splice, lines_of, spliced

_DISTINCT_CHARS = 4  # shorter typing is recognised only by its place
_CONTEXT_LINES = 3
_WORD = re.compile(r"\w+")
_FIRST_WORD, _LAST_WORD = re.compile(r"\s*(\w+|\S)"), re.compile(r"(\w+|\S)\s*\Z")


class Missing(NamedTuple):
    """This is typing that a command removed, and that cannot simply be put back."""

    command: TextVersion
    lines: str
    """These are the whole lines that held the typing."""
    place: TypingPlace


class Settlement(NamedTuple):
    text: str
    """This is the last text of the history, with the typing that can be put back."""
    missing: list[Missing]


@dataclass(slots=True)
class _Typing:
    piece: Piece
    """The hunk of this piece has the typed text as `new`, and what the user typed over as `old`."""
    since: int
    """This is the index of the version in which the typing was last seen to arrive."""


@dataclass(slots=True)
class _Loss:
    piece: Piece
    """This is where the typing belongs. Its hunk has the typed text as `new`, and what replaced it as `old`."""
    typing: _Typing
    before: str
    """This is the last text that had the typing."""
    is_only_reverted: bool
    """This is true if the typing gave way to nothing but lines that the file has had before."""


def settled(versions: Sequence[TextVersion], session_id: str, *, may_put_back: bool = True) -> Settlement:
    """Returns what to do at the end of a run about the typing that the session's commands have removed.

    With `may_put_back`, typing is put back if a command certainly removed it and it still has its place. Any other
    typing that went missing during a command is listed. What went missing at another time was discarded by the user,
    and stays gone.
    """
    text, losses = _losses(versions)
    splices, missing = list[Splice](), list[Missing]()
    for loss in sorted(losses, key=lambda each: (each.piece.start, each.typing.piece.start)):
        if (command := _remover(versions, loss)) is None or command.session_id != session_id:
            continue
        start, end, hunk = loss.piece
        end = end if hunk.old else start  # what was typed there since comes after it
        fits = loss.is_only_reverted and text[start:end] == hunk.old and _has_its_neighbour(loss, text, start, end)
        fits = fits and not (splices and splices[-1].end > start)
        if fits and may_put_back and command.is_certain and command.parent is not None:
            splices.append(Splice(start, end, hunk.new))
        elif without_layout(hunk.new):
            above, below = _around(text, start, end)
            place = TypingPlace(above, text[start:end], below, hunk.new, _count(loss.before, hunk.new), fits)
            missing.append(Missing(command, _whole_lines(loss.before, *loss.typing.piece[:2]), place))
    text = spliced(text, splices)
    kept_out = (each for each in _kept_out(versions, text) if each.command.session_id == session_id)
    return Settlement(
        text, missing + [each for each in kept_out if all(each.lines not in other.lines for other in missing)]
    )


def is_back(text: str, place: TypingPlace) -> bool:
    """Returns whether `text` has the missing typing again."""
    if len(without_layout(place.typed)) < _DISTINCT_CHARS:
        return place.above + place.typed + place.below in text
    return _count(text, place.typed) >= place.occurrences


def with_restored(text: str, lines: str, place: TypingPlace) -> str:
    """Returns `text` with missing typing in its old place. If that would destroy something or the place is gone, the
    typing's whole `lines` are added as near to the place as can be found.
    """
    above, below = lines_of(place.above), lines_of(place.below)
    for reach in range(_CONTEXT_LINES + 1, 0, -1) if place.fits else ():
        left, right = "".join(above[-reach:]), "".join(below[:reach])
        if text.count(probe := left + place.replacement + right) == 1 or not text:
            return text.replace(probe, left + place.typed + right) if text else lines
    whole = place.above[: place.above.rfind("\n") + 1]
    nearest = (each for start in range(len(above)) if (each := "".join(lines_of(whole)[start:])) and each in text)
    at = text.find(found) + len(found) if (found := next(nearest, "")) else len(text) if whole else 0
    head = text[:at] if text[:at].endswith("\n") or not at else f"{text[:at]}\n"
    return head + lines.removesuffix("\n") + "\n" + text[at:]


def _losses(versions: Sequence[TextVersion]) -> tuple[str, list[_Loss]]:
    """Returns the last text of the history, and the typing that is missing from it because of a change on disk."""
    steps = [(index, each) for index, each in enumerate(versions) if each.source != "command"]
    text, typed, losses = steps[0][1].text if steps else "", list[_Typing](), list[_Loss]()
    known_lines = set(lines_of(text))
    for index, (source, after, *_) in steps[1:]:
        if after == text:
            continue
        is_users = source in ("typed", "saved", "saved for a command")
        for loss, piece in zip(losses, _followed([each.piece for each in losses], text, after), strict=True):
            loss.piece = piece
        found = [(loss, _found(loss.piece, after, loss.before)) for loss in losses]
        losses = [loss for loss, piece in found if piece is None]
        if is_users:
            typed = _with_typing(typed, text, after, index)
        else:
            typed, gone = _surviving(typed, text, after)
            for typing, piece in _joined(gone) if source != "tool" else ():
                lines = lines_of(_whole_lines(after, *piece[:2])) if piece.start < piece.end else []
                hunk = Hunk(0, after[piece.start : piece.end], typing.piece.hunk.new)
                losses.append(_Loss(piece._replace(hunk=hunk), typing, text, known_lines.issuperset(lines)))
            returned = (_Typing(_as(piece, loss.typing.piece.hunk.old), index) for loss, piece in found if piece)
            typed = _in_order([*typed, *returned])
        known_lines.update(lines_of(text := after))
    return text, losses


def _kept_out(versions: Sequence[TextVersion], text: str) -> Iterator[Missing]:
    """Yields the lines that a command took away and brought back, and that typing has kept out of the buffer. They are
    the user's earlier work, which the next save would overwrite.
    """
    taken, command, present = set[str](), None, [set(_WORD.findall(line)) for line in lines_of(text)]
    for each in versions:
        if each.source == "command":
            taken.update(set(lines_of(each.parent or "")) - set(lines_of(each.text)))
            command = each
        elif each.source == "merged" and each.parent and command:
            left_out = Counter(lines_of(command.text)) - Counter(lines_of(each.parent))
            returned = (line for line in left_out.elements() if line in taken)
            lines = [line for line in returned if not any(map(set(_WORD.findall(line)).issubset, present))]
            if lines and (start := command.text.find(lines[0])) >= 0:
                taken.difference_update(lines)
                above, below = _around(command.text, start, start)
                yield Missing(command, "".join(lines), TypingPlace(above, "", below, "".join(lines), 1, False))


def _with_typing(typed: list[_Typing], before: str, after: str, index: int) -> list[_Typing]:
    """Returns the typing that there is once the user has turned `before` into `after`, with one entry for each line."""
    since = {number: each.since for number, each in enumerate(typed)}
    pieces = tuple(each.piece._replace(hunk=replace(each.piece.hunk, id=n)) for n, each in enumerate(typed))
    result = []
    for piece in hunks.recorded(pieces, before, diff.refined(before, diff.hunks(before, after)), len(typed)):
        start, old = piece.start, hunks.original((piece,), after, {piece.hunk.id, *piece.hunk.buried})
        for line in (lines_of(piece.hunk.new) or [""]) if old != piece.hunk.new else ():
            result.append(_Typing(Piece(start, start + len(line), Hunk(0, old, line)), since.get(piece.hunk.id, index)))
            start, old = start + len(line), ""
    return result


def _surviving(typed: list[_Typing], before: str, after: str) -> tuple[list[_Typing], list[tuple[_Typing, Piece]]]:
    """Returns the typing that is still in `after`, and the rest, each with the range that has taken its place."""
    kept, gone = [], []
    for typing, moved in zip(typed, _followed([each.piece for each in typed], before, after), strict=True):
        if piece := _found(moved, after, before):
            kept.append(_Typing(piece, typing.since))
        else:
            gone.append((typing, moved))
    return kept, gone


def _found(piece: Piece, text: str, when_there: str) -> Piece | None:
    """Returns where `text` has the typing of `piece`, perhaps moved or reformatted, or None if it is missing.

    `when_there` is a text that had the typing.
    """
    start, end, hunk = piece
    content, words = text[start:end], without_layout(hunk.new)
    if not hunk.new:
        return None if content else piece._replace(hunk=replace(hunk, lost=False))
    if (at := content.find(hunk.new)) >= 0:
        return Piece(start + at, start + at + len(hunk.new), hunk)
    if words and words in without_layout(content):
        return Piece(start, end, replace(hunk, new=content))
    if len(words) < _DISTINCT_CHARS or _count(text, hunk.new) < _count(when_there, hunk.new):
        return None
    core = hunk.new if hunk.new in text else hunk.new.strip()
    places = [each for each in (text.find(core, start), text.rfind(core, 0, start + len(core))) if each >= 0]
    at = min(places, key=lambda each: abs(each - start), default=-1)
    return (
        Piece(at, at + len(core), replace(hunk, new=core)) if at >= 0 else Piece(start, end, replace(hunk, new=content))
    )


def _followed(pieces: list[Piece], before: str, after: str) -> Pieces:
    """Returns each piece with its range moved from `before` to `after`, in the order in which they were given."""
    order = sorted(range(len(pieces)), key=lambda index: pieces[index][:2])
    apart, end = [], 0
    for start, last, hunk in (pieces[index] for index in order):
        apart.append(Piece(max(start, end), end := max(last, end), hunk))
    moved = dict(zip(order, hunks.caught_up(tuple(apart), before, after), strict=True))
    return tuple(moved[index]._replace(hunk=piece.hunk) for index, piece in enumerate(pieces))


def _joined(gone: list[tuple[_Typing, Piece]]) -> Iterator[tuple[_Typing, Piece]]:
    """Yields the missing typing with stretches that stood side by side as one."""
    for index, (typing, place) in enumerate(gone):
        if index + 1 == len(gone) or gone[index + 1][0].piece.start != typing.piece.end:
            yield typing, place
            continue
        (later, last), (start, _, hunk) = gone[index + 1], typing.piece
        whole = Hunk(0, hunk.old + later.piece.hunk.old, hunk.new + later.piece.hunk.new)
        joined = _Typing(Piece(start, later.piece.end, whole), max(typing.since, later.since))
        gone[index + 1] = joined, Piece(place.start, max(place.end, last.end), whole)


def _in_order(typed: list[_Typing]) -> list[_Typing]:
    """Returns the typing by position, without any that another stretch overlaps."""
    result: list[_Typing] = []
    for each in sorted(typed, key=lambda each: each.piece[:2]):
        if not result or result[-1].piece.end <= each.piece.start:
            result.append(each)
    return result


def _as(piece: Piece, old: str) -> Piece:
    return piece._replace(hunk=Hunk(0, old, piece.hunk.new))


def _remover(versions: Sequence[TextVersion], loss: _Loss) -> TextVersion | None:
    """Returns the command that removed the typing, or None if the last command to touch it brought it back."""
    hunk = loss.typing.piece.hunk
    for command in reversed(versions[loss.typing.since :]):
        if command.source != "command":
            continue
        if command.parent is None:
            return command if _count(command.text, hunk.new) < _count(loss.before, hunk.new) else None
        sign, text = (1, hunk.new) if hunk.new else (-1, hunk.old)
        if growth := sign * (_count(command.text, text) - _count(command.parent, text)):
            return command if growth < 0 else None
    return None


def _has_its_neighbour(loss: _Loss, text: str, start: int, end: int) -> bool:
    """Returns whether the word before the typing or the word after it is still there, so that it has a place."""
    first, last, _ = loss.typing.piece
    before, after = loss.before[max(first - 200, 0) : first], loss.before[last : last + 200]
    sides = (
        (_LAST_WORD.search, before, text[max(start - 200, 0) : start]),
        (_FIRST_WORD.match, after, text[end : end + 200]),
    )
    words = [
        (found[0] if (found := find(was)) else "", now[0] if (now := find(there)) else "") for find, was, there in sides
    ]
    return any(was and was == now for was, now in words) or not any(was for was, _ in words)


def _count(text: str, part: str) -> int:
    """Returns how often `text` has `part`, however either is formatted."""
    return without_layout(text).count(words) if (words := without_layout(part)) else text.count(part)


def _whole_lines(text: str, start: int, end: int) -> str:
    start += len(text[start:end]) - len(text[start:end].lstrip("\n"))
    return text[text.rfind("\n", 0, start) + 1 : text.find("\n", max(end - 1, start)) + 1 or len(text)]


def _around(text: str, start: int, end: int) -> tuple[str, str]:
    above = lines_of(text[max(start - 2000, 0) : start])[-_CONTEXT_LINES - 1 :]
    return "".join(above), "".join(lines_of(text[end : end + 2000])[: _CONTEXT_LINES + 1])
