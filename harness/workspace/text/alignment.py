"""This module decides which of several equal lines a change has removed. It does no I/O.

Code repeats its lines, so a diff can often say with equal right that either of two closing braces went. Somebody who
knows where the lines came from can tell.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator

from harness.workspace.text import diff
from harness.workspace.text.diff import Block

_MAX_CELLS = 40_000


def weighted_blocks(old: list[str], new: list[str], weight: Callable[[int], float]) -> list[Block]:
    """Returns the blocks that differ, with as many lines matched as a plain diff has. Where there is a choice, the old
    lines that stay are those with the greatest `weight`, which takes a row and returns a number from 0 to 1.
    """
    plain, blocks = diff.differing_blocks(old, new), list[Block]()
    for (start, end, first, last), inside in _regions(old, new, plain):
        is_small = (end - start) * (last - first) <= _MAX_CELLS
        has_choice = is_small and len({*map(weight, range(start, end))}) > 1
        blocks += _best(old, new, (start, end, first, last), weight) if has_choice else inside
    return blocks


def _regions(old: list[str], new: list[str], blocks: list[Block]) -> Iterator[tuple[Block, list[Block]]]:
    """Yields each range that has `blocks` in it and lies between two lines that leave no doubt, with those blocks."""
    in_old, in_new = Counter(old), Counter(new)

    def is_doubtful(row: int) -> bool:
        return in_old[old[row]] > 1 or in_new[old[row]] > 1

    region, inside = None, list[Block]()
    for block, following in zip(blocks, [*blocks[1:], (len(old), 0, 0, 0)], strict=False):
        start, end, first, last = block
        if region is None:
            above = sum(1 for _ in itertools.takewhile(is_doubtful, range(start - 1, -1, -1)))
            region = start - above, first - above
        below = sum(1 for _ in itertools.takewhile(is_doubtful, range(end, following[0])))
        inside.append(block)
        if end + below < following[0] or block is blocks[-1]:
            yield (region[0], end + below, region[1], last + below), inside
            region, inside = None, []


def _best(old: list[str], new: list[str], region: Block, weight: Callable[[int], float]) -> list[Block]:
    start, end, first, last = region
    values = [1 + weight(row) / (end - start + 1) for row in range(start, end)]  # no weights outweigh one more match
    scores = [[0.0] * (last - first + 1) for _ in range(end - start + 1)]
    for row in reversed(range(end - start)):
        here, below = scores[row], scores[row + 1]
        for column in reversed(range(last - first)):
            matched = values[row] + below[column + 1] if old[start + row] == new[first + column] else 0
            here[column] = max(matched, below[column], here[column + 1])
    blocks, row, column, since = list[Block](), 0, 0, (start, first)
    while row < end - start and column < last - first:
        score = scores[row][column]
        if old[start + row] == new[first + column] and score == values[row] + scores[row + 1][column + 1]:
            blocks.append((since[0], start + row, since[1], first + column))
            row, column = row + 1, column + 1
            since = start + row, first + column
        elif score == scores[row + 1][column]:
            row += 1
        else:
            column += 1
    blocks.append((since[0], end, since[1], last))
    return [each for each in blocks if each[0] < each[1] or each[2] < each[3]]
