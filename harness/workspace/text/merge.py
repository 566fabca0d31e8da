"""This module merges two changes of one text. It does no I/O."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from harness.workspace.text import diff, indentation, moved_lines
from harness.workspace.text.diff import Block
from harness.workspace.text.lines import paired, without_layout, words_of
from harness.workspace.text.strings import Splice, lines_of, spliced

_TOKEN = re.compile(r"\w+|[][(){}]")


class Merged(NamedTuple):
    text: str
    accepted: str | None
    """This is the base with only the parts of `theirs` that were merged, or None if the two changes do not overlap."""


GuardedLines = Literal["none", "rewritten", "changed"]
"""This names the lines of `ours` in which any change of `theirs` is an overlap, wherever in the line it is. In a
`rewritten` line, `ours` has replaced something.
"""


def merged(base: str, ours: str, theirs: str, *, theirs_first: bool = False, guarded: GuardedLines = "none") -> Merged:
    """Applies the changes of both `ours` and `theirs` to `base`. Where they overlap, the line stays as `ours` has it.
    A change of `ours` goes along with lines that `theirs` has moved, and a line that `ours` adds is indented anew
    with its block.

    With `theirs_first`, two insertions at one place do not count as an overlap, and the insertion of `theirs` comes
    first.
    """
    if ours in (base, theirs):
        return Merged(theirs, None)
    ours = indentation.followed(base, ours, theirs)
    if (moved := moved_lines.handed_over(base, ours, theirs)) and (
        found := _merged(base, *moved, theirs_first, guarded)
    ).accepted is None:
        return found
    return _merged(base, ours, theirs, theirs_first, guarded)


def _merged(base: str, ours: str, theirs: str, theirs_first: bool, guarded: GuardedLines) -> Merged:
    if ours == base:
        return Merged(theirs, None)
    mine = diff.refined(base, my_hunks := list(_by_line(base, ours)))
    my_lines = {_as_lines(base, each) for each in my_hunks if any(map(str.isalnum, each.text))}
    ends, accepted, added, has_overlap = [each.end for each in mine], list[Splice](), list[Splice](), False
    for hunk in _by_line(base, theirs):
        parts = {part: list(_near(mine, ends, part)) for part in _parts(base, hunk)}
        if _as_lines(base, hunk) in my_lines:
            accepted.append(hunk)  # a formatter has gone over a save that we have not heard of
        elif (
            _rewraps_typing(base, hunk, mine, ends)
            or _is_in_guarded_line(base, hunk, mine, ends, guarded)
            or any(_clash(base, part, each, theirs_first) for part, near in parts.items() for each in near)
        ):
            has_overlap = True
        else:
            accepted.append(hunk)
            added += (part for part, near in parts.items() if not any(_is_moot(base, part, each) for each in near))
    first, rest = list[Splice](), list[Splice]()
    for each in added:
        is_first = (theirs_first and each.text.strip(" \t")) or (mine and _goes_above_last_line(base, each, mine[-1]))
        (first if is_first else rest).append(each)
    text = spliced(base, sorted([*first, *mine, *rest], key=lambda each: each[:2]))
    return Merged(text, spliced(base, accepted) if has_overlap else None)


def base_with_held(base: str, theirs: str, loaded: str, held: str) -> str:
    """Returns the base for a merge into a buffer that an editor has changed from `loaded` to `held`, by putting back
    lines that a reload had taken. If `theirs` brings those back too, as a pop does, they belong in the base. Otherwise
    the merge would see two additions, and keep both.
    """
    fuller = merged(loaded, base, held).text
    known = set(base.splitlines())
    own, brought = (
        [set(words_of(line)) for line in text.splitlines() if line.strip() and line not in known]
        for text in (fuller, theirs)
    )
    are_others = own and not any(one <= other or other <= one for one in own for other in brought)
    return fuller if not are_others and diff.distance(fuller, theirs) < diff.distance(base, theirs) else base


def restored(before: str, after: str, now: str) -> str:
    """Returns `now`, with the undone parts of the change from `before` to `after` made again.

    A part that was edited further, and not undone, stays as `now` has it.
    """
    edits = diff.hunks(after, now)
    ends = [each.end for each in edits]
    disturbed = [each for each in _by_line(after, before) if any(_near(edits, ends, each))]
    base = spliced(after, disturbed)
    mine, added = diff.refined(base, diff.hunks(base, now)), list[Splice]()
    ends = [each.end for each in mine]
    for hunk in _by_line(base, after):
        parts = diff.refined(base, [hunk])
        if not any(_stands_for(base, each, part) for part in parts for each in _near(mine, ends, part)):
            added += parts
    return spliced(base, sorted([*mine, *added], key=lambda each: each[:2]))


def with_lines_whole(seen: str, text: str, edited: str, meant: str) -> str:
    """Returns `edited`, corrected if the edit has carried the user's typing off to another line.

    `seen` is the text before the typing, and `text` is the text after it. The same edit turns `seen` into `meant`, and
    `text` into `edited`. The correction puts the typing back on the line where it was typed.
    """
    joined, accepted = merged(seen, text, meant)
    is_moved = Counter(lines_of(joined)) != Counter(lines_of(edited)) and Counter(joined) == Counter(edited)
    return joined if accepted is None and is_moved else edited


def is_reformatted(one: str, other: str) -> bool:
    """Returns whether two texts differ only in what a formatter changes.

    A formatter changes whitespace, quotes, parentheses, semicolons and trailing commas.
    """
    if one.count("(") - one.count(")") != other.count("(") - other.count(")"):
        return False
    return without_layout(one) == without_layout(other)


def _by_line(base: str, text: str) -> Iterator[Splice]:
    """Yields the splices that turn `base` into `text`, with one for each line that has a later form in `text`.

    An overlap then costs only the line that it is on, or the statement if that was wrapped anew.
    """
    offset, tail = diff.common_lines(base, text)
    old, new = lines_of(base[offset : len(base) - tail]), lines_of(text[offset : len(text) - tail])
    starts = list(itertools.accumulate(map(len, old), initial=offset))
    for start, end, first, last in diff.differing_blocks(old, new):
        pairs = paired(old, new, start, end, first, last) if (end - start, last - first) != (1, 1) else []
        cuts = sorted({(start, first), *pairs, *((row + 1, after + 1) for row, after in pairs), (end, last)})
        pieces = list[Block]()
        for (a, c), (b, d) in itertools.pairwise(cuts):
            runs = [(row, row + 1, after, after + 1) for row, after in zip(range(a, b), range(c, d), strict=False)]
            pieces += runs if b - a == d - c else [(a, b, c, d)]
        for row, row_end, after, after_end in _with_wraps_whole(old, new, pieces):
            if old[row:row_end] != new[after:after_end]:
                yield diff.trimmed(base, Splice(starts[row], starts[row_end], "".join(new[after:after_end])))


def _with_wraps_whole(old: list[str], new: list[str], pieces: list[Block]) -> list[Block]:
    """Joins neighbouring pieces between which words or brackets have moved, as when a statement is wrapped anew. Half
    of such a change would garble the statement.
    """
    if len(pieces) == 1:
        return pieces
    joined, lost, gained = list[Block](), Counter[str](), Counter[str]()
    for start, end, first, last in pieces:
        before, after = (Counter(_TOKEN.findall("".join(lines))) for lines in (old[start:end], new[first:last]))
        if (lost & (after - before)) or (gained & (before - after)):
            start, _, first, _ = joined.pop()
            before, after = before + lost, after + gained
        joined.append((start, end, first, last))
        lost, gained = before - after, after - before
    return joined


def _as_lines(base: str, hunk: Splice) -> tuple[int, int, str]:
    """Returns the range of the lines that a hunk touches, and their text after it, without layout."""
    start, end = base.rfind("\n", 0, hunk.start) + 1, base.find("\n", hunk.end) + 1 or len(base)
    return start, end, without_layout(base[start : hunk.start] + hunk.text + base[hunk.end : end])


def _parts(base: str, hunk: Splice) -> list[Splice]:
    """Cuts a hunk down to the words that differ, unless it replaces lines by others. What those have in common is only
    punctuation, and typing that was merged between that would end up on a line where it does not belong.
    """
    old = base[hunk.start : hunk.end]
    has_lines = "\n" in old.rstrip("\n") or "\n" in hunk.text.rstrip("\n")
    return [hunk] if has_lines and without_layout(old) != without_layout(hunk.text) else diff.refined(base, [hunk])


def _rewraps_typing(base: str, hunk: Splice, mine: list[Splice], ends: list[int]) -> bool:
    """Returns whether a hunk splits or joins a line that has typing. Were that a comment, it would come to cover too
    much or too little.
    """
    start, end, text = _as_lines(base, hunk)
    old, new = base[start:end], base[start : hunk.start] + hunk.text + base[hunk.end : end]
    if _filled_lines(old) == _filled_lines(new) or without_layout(old) != text:
        return False
    return any(not each.text.endswith("\n") for each in _near(mine, ends, Splice(start, end - 1, "")))


def _is_in_guarded_line(base: str, hunk: Splice, mine: list[Splice], ends: list[int], guarded: GuardedLines) -> bool:
    """Returns whether a hunk changes a line that `mine` has changed in the way that `guarded` names."""
    if guarded == "none" or _adds_lines(hunk):
        return False
    start, end, _ = _as_lines(base, hunk._replace(end=max(hunk.start, hunk.end - 1)))
    near = list(_near(mine, ends, Splice(start, end, "")))
    if any(without_layout(base[max(each.start, start) : min(each.end, end)]) for each in near):
        return True
    in_line = (each for each in near if start <= each.start < end + (not base.endswith("\n", 0, end)))
    return guarded == "changed" and not all(map(_adds_lines, in_line))


def _adds_lines(splice: Splice) -> bool:
    return splice.start == splice.end and splice.text.endswith("\n")


def _filled_lines(text: str) -> int:
    return sum(1 for line in lines_of(text) if line.strip())


def _near(splices: list[Splice], ends: list[int], other: Splice) -> Iterator[Splice]:
    for index in range(bisect.bisect_left(ends, other.start), len(splices)):
        if splices[index].start > other.end:
            break
        yield splices[index]


def _is_moot(base: str, theirs: Splice, ours: Splice) -> bool:
    """Returns whether `theirs` repeats `ours`, or trims spaces at the end of a line on which `ours` has typed on."""
    is_trim = not theirs.text and not base[theirs.start : theirs.end].strip(" \t")
    is_typed_on = ours.start == ours.end == theirs.end and ours.text[:1] not in "\r\n"
    return (is_trim and is_typed_on and base[theirs.end : theirs.end + 1] in "\r\n") or _repeats(theirs, ours)


def _repeats(theirs: Splice, ours: Splice) -> bool:
    """Returns whether the splice `ours` already has all that the splice `theirs` would add."""
    if theirs.start == theirs.end == ours.start == ours.end and not _indents_next_line(theirs, ours):
        words = without_layout(theirs.text) if theirs.text.endswith("\n") else ""
        return theirs.text in ours.text or (
            bool(words) and words in map(without_layout, [ours.text, *lines_of(ours.text)])
        )
    return theirs == ours


def _indents_next_line(theirs: Splice, ours: Splice) -> bool:
    """Returns whether `theirs` indents the line above which `ours` adds whole lines."""
    is_at_one_place = theirs.start == theirs.end == ours.start == ours.end
    return is_at_one_place and ours.text.endswith("\n") and not theirs.text.strip(" \t")


def _goes_above_last_line(base: str, theirs: Splice, ours: Splice) -> bool:
    """Returns whether `theirs` appends whole lines to the text, while `ours` has begun another line at its end."""
    if not (theirs.start == ours.start == len(base) and base[-1:] in "\n"):
        return False
    shorter, longer = sorted([theirs.text.strip(), ours.text.strip()], key=len)
    is_same_line = bool(shorter) and longer.startswith(shorter)
    return theirs.text.endswith("\n") and not ours.text.endswith("\n") and not is_same_line


def _clash(base: str, theirs: Splice, ours: Splice, may_follow: bool) -> bool:
    if _repeats(theirs, ours) or _indents_next_line(theirs, ours) or _goes_above_last_line(base, theirs, ours):
        return False
    if theirs.start == theirs.end == ours.start == ours.end:  # whole lines at one place can follow each other
        return ours.text in theirs.text or not (may_follow or ours.text[-1:] == theirs.text[-1:] == "\n")
    return (theirs.start < ours.end and ours.start < theirs.end) or _cuts_off(base, theirs, ours)


def _cuts_off(base: str, theirs: Splice, ours: Splice) -> bool:
    """Returns whether `theirs` removes the very text of a line that `ours` has typed on from."""
    removed = base[theirs.start : theirs.end]
    is_typed_on = ours.start == theirs.end and ours.text[:1] not in "\r\n" and not removed.endswith("\n")
    return is_typed_on and not theirs.text and bool(without_layout(removed) or "," in removed)


def _stands_for(base: str, ours: Splice, theirs: Splice) -> bool:
    """Returns whether the splice `ours`, which touches the splice `theirs`, may be a later version of `theirs`."""
    if ours.start < theirs.end and theirs.start < ours.end:
        return True
    if "\n" not in theirs.text:
        return theirs.start == theirs.end
    return ours.text.count("\n") > base.count("\n", ours.start, ours.end)
