"""This module follows the lines that the user has typed in through the history of a file. It does no I/O.

A typed line that disappears with a change on disk is lost, until a later version has it again. So a stash and its pop,
or any other round trip, leave nothing lost. Only whole lines are followed, so that none is ever put together wrongly.
"""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from harness.kernel.frozen import frozen
from harness.workspace.changes.line_steps import Step, replacements, shape_of
from harness.workspace.files.history import TextVersion
from harness.workspace.text.diff import Block
from harness.workspace.text.lines import without_layout, words_of

DISTINCT_CHARS = 8
"""A line with fewer characters than this, layout aside, is recognised only by its place."""

_WORD = re.compile(r"\w+")


@frozen
class TypedLine:
    text: str
    words: frozenset[str]
    """The user has typed these words of the line."""
    forms: frozenset[str]
    """These are the texts that the line had before."""
    is_new: bool
    """This is true if the user has added the line, and not just changed it."""
    since: int
    """This is the index of the version in which the typing was last seen to arrive."""
    was_lost: bool = False
    """This is true if the line was lost and the user has brought it back, as an editor's undo of a reload does."""

    @property
    def has_new_text(self) -> bool:
        """Returns whether the user has added anything to the line, be it only a sign. Layout does not count."""
        own = Counter(without_layout(self.text))
        return bool(self.words) or self.is_new or all(own - Counter(without_layout(each)) for each in self.forms)


@dataclass(slots=True, eq=False)
class Loss:
    """A loss is a typed line that has gone, or a line that the user deleted and that has come back."""

    line: TypedLine | None
    """This is None for a deletion."""
    row: int
    """This is the index of the line that has taken the typed line's place, or else of the line that it stood before."""
    stand_in: str | None
    """This is the text of the line that took its place, if one did."""
    versions: range
    """The typing was there in the first of these versions, and is gone in the one after the last."""
    has_place: bool
    """This is true for as long as it is clear where the typing belongs."""
    is_edited_by_other: bool = False
    """This is true if the line that took its place has been changed since, and not by the user."""
    part_of: "Loss | None" = None
    """This is an earlier loss of the same line, which has all the words of this one."""


def followed(versions: Sequence[TextVersion]) -> tuple[list[str], list[TypedLine], list[Loss]]:
    """Returns the last lines of the history without their endings, those of them that the user has typed in, and the
    typing that changes on disk have undone.
    """
    steps = [(index, each) for index, each in enumerate(versions) if each.source != "command"]
    follower = _Follower(steps[0][1].text.split("\n") if steps else [""])
    for index, (source, text, *_) in steps[1:]:
        if (lines := text.split("\n")) != follower.lines:
            step = Step(follower.lines, lines, index, partial(follower.age_of, index))
            if source in ("typed", "saved", "saved for a command"):
                follower.follow_user(step)
            else:
                follower.follow_other(step, may_lose=source not in ("tool", "held"))
    return follower.lines, list(follower.typed.values()), follower.losses


class _Follower:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.losses: list[Loss] = []
        self.typed: dict[int, TypedLine] = {}
        self._anchors: list[int] | None = None
        """These are the rows that are neither blank nor added by the user. They are found once for a step."""
        self._deleted: list[tuple[str, int, int]] = []
        """Each entry has a line that the user deleted, the row of its gap, and the index of that version."""

    def age_of(self, now: int, row: int) -> float:
        """Returns 1 for a line that the user has not added, and less the later they have added it."""
        line = self.typed.get(row)
        return 1 - line.since / now if line and line.is_new else 1

    def follow_user(self, step: Step) -> None:
        step.pair_also(lambda row, text: _is_reworded(step.old[row], text))
        back = dict(self._follow_losses(step))
        for row, line in self.typed.items():  # an editor's redo takes the line again, as the command did
            partner = step.partners.get(row)
            if line.was_lost and step.block_of(row) and (partner is None or step.new[partner] in line.forms):
                self.losses.append(replace(self._loss(step, row, line), has_place=False))
        typed = {
            after: line
            for row, line in self.typed.items()
            if not step.block_of(row) and (after := step.row_after(row)) is not None
        }
        origins = {after: row for row, after in step.partners.items()}
        for row in step.added:
            text, origin = step.new[row], origins.get(row)
            words = Counter(words_of(text))
            if origin is None:
                typed[row] = TypedLine(text, frozenset(words), frozenset(), True, step.index)
            else:
                was = self.typed.get(origin) or TypedLine(step.old[origin], frozenset(), frozenset(), False, step.index)
                own = frozenset(words - Counter(words_of(was.text))) | was.words.intersection(words)
                typed[row] = TypedLine(text, own, was.forms | {was.text}, was.is_new, was.since)
        typed |= {row: replace(line, text=step.new[row], was_lost=True) for row, line in back.items()}
        retyped = {step.new[row] for row in step.added}
        self._deleted = [
            (text, step.gap_after(row), since) for text, row, since in self._deleted if text not in retyped
        ]
        for row in (row for start, end, _, _ in step.blocks for row in range(start, end)):
            if row not in step.partners and step.old[row] not in retyped:
                self._deleted.append((step.old[row], step.gap_after(row), step.index))
        self.typed, self.lines, self._anchors = typed, step.new, None

    def follow_other(self, step: Step, *, may_lose: bool) -> None:
        step.pair_also(lambda row, text: row in self.typed and text in self.typed[row].forms and bool(text.strip()))
        for loss in self.losses:
            loss.is_edited_by_other |= loss.stand_in is not None and step.block_of(loss.row) is not None
        stood_in_for = {loss.row: loss for loss in reversed(self.losses) if loss.stand_in is not None}
        returned = dict(self._follow_losses(step))
        typed = {row: replace(line, text=step.new[row], since=step.index) for row, line in returned.items()}
        for row, line in sorted(self.typed.items()):
            if rows := list(_survivors(step, row, line)):
                typed |= {each: _with_words_of(typed.get(each), _carried(line, step.new[each])) for each in rows}
            elif may_lose:
                self.losses.append(loss := self._loss(step, row, line))
                earlier = stood_in_for.get(row)
                if earlier and earlier.line and line.words <= set(words_of(earlier.line.text)):
                    loss.part_of = earlier
                after = step.partners.get(row)
                if after is not None and (rest := line.words.intersection(words_of(step.new[after]))):
                    typed.setdefault(after, replace(line, text=step.new[after], words=rest))
        self._put_after_older_typing(returned)
        deleted, stand_ins = [], {each.row for each in self.losses if each.stand_in is not None}
        for text, row, since in self._deleted:
            near = step.added_near(range(row, row + 1))
            back = next((each for each in near if step.new[each] == text and each not in typed), None)
            if back is not None and may_lose and back not in stand_ins:
                stand_ins.add(back)
                self.losses.append(Loss(None, back, text, range(since, step.index), True))
            elif back is None:
                deleted.append((text, step.gap_after(row), since))
        self.typed, self._deleted, self.lines, self._anchors = typed, deleted, step.new, None

    def _put_after_older_typing(self, returned: dict[int, TypedLine]) -> None:
        """Moves each loss below the lines that have `returned` into its gap, if it was typed while they were away."""
        for loss in self.losses:
            while loss.line and loss.stand_in is None and loss.row in returned:
                if returned[loss.row].since >= loss.line.since:
                    break
                loss.row += 1

    def _loss(self, step: Step, row: int, line: TypedLine) -> Loss:
        if (partner := step.partners.get(row)) is not None:
            text = step.new[partner]
            is_only_less = text in line.forms or set(words_of(text)) <= set(words_of(line.text))
            return Loss(line, partner, text, range(line.since, step.index), is_only_less)
        has_place = line.is_new and self._has_neighbour(step, row) and step.rewritten(row) is None
        return Loss(line, step.gap_after(row), None, range(line.since, step.index), has_place)

    def _has_neighbour(self, step: Step, row: int) -> bool:
        """Returns whether the nearest line above or below `row` that is neither blank nor added by the user is still
        there. That is not needed where the user has typed in every line.
        """
        if self._anchors is None:
            filled = (each for each, text in enumerate(step.old) if text.strip())
            self._anchors = [each for each in filled if not (each in self.typed and self.typed[each].is_new)]
        at = bisect.bisect_left(self._anchors, row)
        is_there = any(step.row_after(each) is not None for each in self._anchors[max(at - 1, 0) : at + 1])
        return is_there or all(each in self.typed for each in self._anchors)

    def _added_near(self, step: Step, row: int) -> Iterator[int]:
        """Yields the rows that the step has added at `row`, and then those among the typed lines right beside it."""
        yield from step.added_near(range(row, row + 1))
        above = next(each for each in itertools.count(row - 1, -1) if each not in self.typed)
        yield from step.added_near(range(row - 1, above, -1))
        below = next(each for each in itertools.count(row) if each not in self.typed)
        yield from step.added_near(range(row + 1, below + 1))

    def _follow_losses(self, step: Step) -> list[tuple[int, TypedLine]]:
        """Moves the losses to their new rows, and returns the typed lines that are back, with their rows."""
        back, remaining = dict[int, TypedLine](), []
        for loss in self.losses:
            row = step.row_after(loss.row) if loss.stand_in is not None else None
            near = partial(self._added_near, step, loss.row)
            if loss.line is None:
                if row is None:
                    self._deleted.append((loss.stand_in or "", loss.row, step.index))
                    continue
            elif (found := _returned(step, loss.line, near(), row, back)) is not None:
                back[found] = loss.line
                continue
            if row is None and loss.line and (row := _earlier_form(step, loss.line, near())) is not None:
                loss.stand_in = step.new[row]
            elif row is None and loss.stand_in is not None:
                loss.stand_in, loss.has_place = None, loss.has_place and bool(loss.line and loss.line.is_new)
            loss.row = step.gap_after(loss.row) if row is None else row
            remaining.append(loss)
        self.losses = remaining
        return list(back.items())


def _carried(line: TypedLine, text: str) -> TypedLine:
    """Returns the typed line with the `text` that somebody else has given it, who may have renamed some of
    its words.

    Putting the line back over an earlier form must undo only a loss of typing. So the forms are renamed too, and those
    with a word that has been taken out in any other way are forgotten.
    """
    if text == line.text:
        return line
    if renamed := dict(replacements(line.text, text)):
        words = frozenset(renamed.get(each, each) for each in line.words)
        forms = frozenset(_WORD.sub(lambda word: renamed.get(word[0], word[0]), each) for each in line.forms)
        return replace(line, text=text, words=words, forms=forms)
    gone = set(words_of(line.text)) - set(words_of(text))
    return replace(line, text=text, forms=frozenset(each for each in line.forms if gone.isdisjoint(words_of(each))))


def _with_words_of(other: TypedLine | None, line: TypedLine) -> TypedLine:
    """Returns `line` with the words of the `other` typed line too, if one has ended up in the same row."""
    return replace(line, words=line.words | other.words) if other else line


def _signs(line: str) -> str:
    return without_layout(shape_of(line))


def _is_reworded(old: str, new: str) -> bool:
    """Returns whether two lines that stand in one place share a word, or differ in nothing but their words."""
    words = set(words_of(old))
    return bool(words) and (not words.isdisjoint(words_of(new)) or shape_of(old) == shape_of(new))


def _survivors(step: Step, row: int, line: TypedLine) -> list[int]:
    """Returns the rows that have the typed line after the step, also if it was moved, reformatted, changed around or
    reached by a rename.
    """
    after, block, bare = step.row_after(row), step.block_of(row), without_layout(line.text)
    if after is not None:
        text = step.new[after]
        is_reverted = text in line.forms and not (line.words and without_layout(text) == bare)
        if block and not line.words:  # only signs were typed, and a rename may hide that they are gone
            is_reverted |= _signs(text) != _signs(line.text) and _signs(text) in map(_signs, line.forms)
        if block is None or (not is_reverted and line.words.issubset(words_of(text))):
            return [after]
    rewritten = step.rewritten(row) if after is None else after
    if rewritten is not None and step.new[rewritten] not in line.forms and step.is_renamed(row, rewritten):
        return [rewritten]
    if block and (whole := _unwrapped(step, block, line)) is not None:
        return [whole]
    if block is None or len(bare) < DISTINCT_CHARS:
        return []
    # If the partner has the whole line, the typing there was only layout, and has been taken back.
    left_out = after if after is not None and bare in step.added[after] else None
    if bare in step.joined(around := step.rows_around(row), left_out):  # it was split, or joined with others
        parts = {each: step.added[each] for each in around if each != left_out}
        rows = [each for each, part in parts.items() if part and (part in bare or bare in part)]
        closing = (each + 1 for each in rows if parts.get(each + 1) == "" and step.new[each + 1].strip())
        return sorted([*rows, *closing])
    moved = (each for each in step.added_with(bare) if each != after and step.added[each] == bare)
    return list(itertools.islice(moved, 1))


def _unwrapped(step: Step, block: Block, line: TypedLine) -> int | None:
    """Returns the row at which a wrapped line is in one piece again, if `line` is a part of one."""
    if line.words.issubset(words_of(line.text)):
        return None
    return next((row for row in step.added_with_words(line.words) if block[2] <= row < block[3]), None)


def _returned(
    step: Step, line: TypedLine, near: Iterable[int], stand_in: int | None, taken: dict[int, TypedLine]
) -> int | None:
    """Returns the row at which the step has brought a lost line back, or None. A short line must be among `near`."""
    bare = without_layout(line.text)
    for each in step.added_with(bare) if len(bare) >= DISTINCT_CHARS else near:
        text = step.new[each]
        if each not in taken and (
            text == line.text or (line.words and bare in step.added[each] and text not in line.forms)
        ):
            return each
    return (
        stand_in if stand_in in step.added and line.words and line.words <= set(words_of(step.new[stand_in])) else None
    )


def _earlier_form(step: Step, line: TypedLine, near: Iterable[int]) -> int | None:
    """Returns the row at which the step has brought a lost line back as it was before some of the typing, or None. A
    short line must be among `near`.
    """
    forms = {each: without_layout(each) for each in line.forms if each.strip()}
    rows = [row for bare in forms.values() if len(bare) >= DISTINCT_CHARS for row in step.added_with(bare)]
    if any(len(bare) < DISTINCT_CHARS for bare in forms.values()):
        rows += near
    return min((row for row in rows if step.new[row] in forms), default=None)
