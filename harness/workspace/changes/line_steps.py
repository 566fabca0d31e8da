"""This module says what has become of each line from one version of a file to the next. It does no I/O."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from harness.workspace.text.alignment import weighted_blocks
from harness.workspace.text.diff import Block
from harness.workspace.text.lines import paired, without_layout, words_of

_MAX_COMPARED = 2500
_MARGIN_ROWS = 50
_WORD = re.compile(r"\w+")


class Step:
    """A step leads from the `old` lines to the `new` ones, which are the version at `index` in the history. Of two
    equal lines, it is the younger one that has gone.

    The lookups share indexes, since a large paste has each of its lines looked up. So `pair_also` must come first.
    """

    def __init__(self, old: list[str], new: list[str], index: int, age_of: Callable[[int], float]) -> None:
        self.old, self.new, self.index = old, new, index
        self.blocks = weighted_blocks(old, new, age_of)
        self._starts = [each[0] for each in self.blocks]
        self._ends = [each[1] for each in self.blocks]
        self.partners = {a: b for block in self.blocks for a, b in paired(old, new, *block)}
        """This maps each changed line to the new line that is a later form of it, if there is one."""
        self.added = {row: without_layout(new[row]) for _, _, first, last in self.blocks for row in range(first, last)}
        """This maps the row of each line that the step has added or changed to its text without layout."""
        self._unpaired = cache(self._find_unpaired)
        self.joined = cache(self._join)

    def pair_also(self, belong_together: Callable[[int, str], bool]) -> None:
        """Gives partners to lines that are too unlike to have one already. The function gets the row of an old line and
        the text of a new one. Pairs never cross.
        """
        for start, end, first, last in self.blocks:
            if (end - start) * (last - first) > _MAX_COMPARED or first == last:
                continue
            for row in range(start, end):
                if row not in self.partners:
                    limit = next((self.partners[each] for each in range(row, end) if each in self.partners), last)
                    free = (each for each in range(first, limit) if belong_together(row, self.new[each]))
                    if (found := next(free, None)) is not None:
                        self.partners[row] = found
                first = self.partners.get(row, first - 1) + 1

    def block_of(self, row: int) -> Block | None:
        index = bisect.bisect_right(self._starts, row) - 1
        return self.blocks[index] if index >= 0 and row < self.blocks[index][1] else None

    def row_after(self, row: int) -> int | None:
        """Returns the new row of a line, or None if the line is gone."""
        if self.block_of(row):
            return self.partners.get(row)
        index = bisect.bisect_right(self._starts, row) - 1
        return row + (self.blocks[index][3] - self.blocks[index][1] if index >= 0 else 0)

    def gap_after(self, row: int) -> int:
        """Returns the new row for the gap before the line `row`. Whatever was added in that gap comes after it."""
        paired_above = self._paired_rows[bisect.bisect_left(self._paired_rows, row) - 1]
        while (row := row - 1) >= 0:
            if (found := self.row_after(row)) is not None:
                return found + 1
            row = max(paired_above + 1, self._starts[bisect.bisect_right(self._starts, row) - 1])
        return 0

    def rows_around(self, row: int) -> range:
        """Returns the new rows that a changed line may have been spread over. They are those of its block, but not
        far beyond the partners of its neighbours.
        """
        _, _, first, last = self.block_of(row) or (0, 0, 0, 0)
        below = self.partners.get(self._paired_rows[bisect.bisect_right(self._paired_rows, row)], last)
        return range(max(first, self.gap_after(row) - _MARGIN_ROWS), min(last, below + _MARGIN_ROWS))

    def added_near(self, rows: range) -> Iterator[int]:
        """Yields the rows that the step has added at or beside any of the old `rows`, going in their direction."""
        low, high = sorted([rows[0], rows[-1]]) if rows else (len(self.old) + 1, -2)
        touching = self.blocks[bisect.bisect_left(self._ends, low) : bisect.bisect_right(self._starts, high + 1)]
        for _, _, first, last in touching[:: rows.step]:
            yield from range(first, last)

    def added_with(self, bare: str) -> Iterator[int]:
        """Yields the rows of the added lines that contain `bare`, which is some text without layout."""
        rows, ends, text = self._searchable
        offset = 0
        while (offset := text.find(bare, offset)) >= 0 and (at := bisect.bisect_right(ends, offset)) < len(rows):
            yield rows[at]
            offset = ends[at]

    def added_with_words(self, words: frozenset[str]) -> list[int]:
        """Returns the rows of the added lines that have all of `words`."""
        return sorted(set.intersection(*sorted((self._rows_by_word.get(each, set()) for each in words), key=len)))

    def rewritten(self, row: int) -> int | None:
        """Returns the new row of a line that has no partner, if a line in its place differs from it only in its
        words, or has kept half of them.
        """
        if (block := self.block_of(row)) is None:
            return None
        rows, by_shape = self._unpaired(block)
        if (found := by_shape.get(shape_of(self.old[row]))) is not None:
            return found
        words = set(words_of(self.old[row]))
        shared = Counter(itertools.chain(*(rows & self._rows_by_word.get(each, set()) for each in words)))
        return min((each for each, count in shared.items() if 2 * count >= len(words)), default=None)

    def is_renamed(self, row: int, after: int) -> bool:
        """Returns whether the line differs from the new line `after` only in words that the step has replaced in the
        same way in another line too.
        """
        replaced = replacements(self.old[row], self.new[after])
        return bool(replaced) and all(self._replacement_counts[each] > 1 for each in replaced)

    @cached_property
    def _replacement_counts(self) -> Counter[tuple[str, str]]:
        pairs = set(self.partners.items())
        for start, end, first, last in self.blocks:
            pairs.update(zip(range(start, end), range(first, last), strict=True) if end - start == last - first else ())
        return Counter(each for row, after in pairs for each in replacements(self.old[row], self.new[after]))

    @cached_property
    def _paired_rows(self) -> list[int]:
        """Returns the old rows that have partners, in order, between two rows that lie outside the text."""
        return [-1, *sorted(self.partners), len(self.old)]

    @cached_property
    def _searchable(self) -> tuple[list[int], list[int], str]:
        """Returns the added rows, the offset at which each of them ends in one text, and that text."""
        lines = [f"{each}\n" for each in self.added.values()]
        return list(self.added), list(itertools.accumulate(map(len, lines))), "".join(lines)

    @cached_property
    def _rows_by_word(self) -> dict[str, set[int]]:
        found = dict[str, set[int]]()
        for row in self.added:
            for word in words_of(self.new[row]):
                found.setdefault(word, set()).add(row)
        return found

    @cached_property
    def _partner_rows(self) -> set[int]:
        return set(self.partners.values())

    def _find_unpaired(self, block: Block) -> tuple[set[int], dict[str, int]]:
        """Returns the new rows of a block that are no line's partner, and the first of them for each shape."""
        rows = [row for row in range(block[2], block[3]) if row not in self._partner_rows]
        return set(rows), {shape_of(self.new[row]): row for row in reversed(rows)}

    def _join(self, rows: range, left_out: int | None) -> str:
        """Returns the new lines at `rows` as one text without layout."""
        return without_layout("\n".join(self.new[row] for row in rows if row != left_out))


def shape_of(line: str) -> str:
    """Returns `line` with one letter in the place of each word."""
    return _WORD.sub("w", line)


def replacements(old: str, new: str) -> set[tuple[str, str]]:
    """Returns the pairs of words in which two lines differ, or nothing if they differ in anything else."""
    pairs = zip(words_of(old), words_of(new), strict=True) if shape_of(old) == shape_of(new) else ()
    return {(one, other) for one, other in pairs if one != other}
