"""This module finds the base for a merge in which both sides have brought back text that a command took away."""

from collections.abc import Iterable

from harness.workspace.text import diff
from harness.workspace.text.strings import Splice, spliced

_MIN_CHARS = 5
"""A text with fewer characters than this may well have been typed anew."""


def base_with_returned(base: str, ours: str, theirs: str, earlier_texts: Iterable[str]) -> str:
    """Returns `base` with the parts of earlier texts that are in both `ours` and `theirs` again.

    A stash takes the line that the user is typing in, the editor puts it back with the next key, and the pop brings
    it back too. A merge from `base` would see two additions, and keep both.
    """
    for earlier in earlier_texts:
        own = diff.hunks(base, ours)
        returned = [each for each in diff.hunks(base, earlier) if any(_includes(base, mine, each) for mine in own)]
        if returned and diff.distance(fuller := spliced(base, returned), theirs) < diff.distance(base, theirs):
            base = fuller
    return base


def _includes(base: str, mine: Splice, taken: Splice) -> bool:
    """Returns whether `mine` puts in the text of `taken`, with at most something typed at one place in it."""
    if mine.start > taken.end or taken.start > mine.end or len(taken.text.strip()) < _MIN_CHARS:
        return False
    start, end = min(mine.start, taken.start), max(mine.end, taken.end)
    now, before = (base[start : each.start] + each.text + base[each.end : end] for each in (mine, taken))
    head = diff.common_prefix(before, now)
    is_kept = head + diff.common_suffix(before, now, head) == len(before)
    return is_kept and diff.distance(before, now) < diff.distance(base[start:end], now)
