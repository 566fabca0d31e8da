"""This module keeps typing with its surroundings when somebody else moves those. It does no I/O.

A diff has no moves. When two similar functions change places, it sees only their few different lines change, and would
leave the typing in the other function.
"""

from collections import Counter
from collections.abc import Sequence

from harness.workspace.text import diff
from harness.workspace.text.strings import Splice, lines_of, spliced

_MAX_CONTEXT_LINES = 40
_MIN_DISTINCT_CHARS = 8


def handed_over(base: str, ours: str, theirs: str) -> tuple[str, str] | None:
    """If `theirs` has moved lines, returns `ours` without those of its changes whose surroundings are still found in
    `theirs`, and `theirs` with those changes in their new places. Otherwise it returns None.
    """
    old, mine, other = lines_of(base), lines_of(ours), lines_of(theirs)
    changed = {row for start, end, _, _ in diff.differing_blocks(old, other) for row in range(start, end)}
    in_old, in_other = Counter(old), Counter(other)
    places = {line: row for row, line in enumerate(other) if in_old[line] == in_other[line] == 1}
    if not any(old[row] in places for row in changed):
        return None
    moved = []
    for start, end, first, last in diff.differing_blocks(old, mine):
        above = range(end - 1, max(start - _MAX_CONTEXT_LINES, 0) - 1, -1)
        anchor = next((row for row in above if old[row] in places and _is_distinct(old[row])), None)
        if anchor is not None:
            shift, top = places[old[anchor]] - anchor, min(anchor, start)
            if top + shift >= 0 and other[top + shift : end + shift] == old[top:end]:
                moved.append((start + shift, end + shift, mine[first:last], first, last, old[start:end]))
    for start, end, typed, *_ in sorted(moved, reverse=True):
        other[start:end] = typed
    for *_, first, last, before in reversed(moved):
        mine[first:last] = before
    return ("".join(mine), "".join(other)) if moved else None


def around_typing(base: str, text: str, splices: Sequence[Splice]) -> Sequence[Splice]:
    """Returns splices that make the same change to `text`, but move the rest around a line that was typed since `base`,
    if `splices` would move that line. An editor's cursor stays only in text that is not replaced.
    """
    known = set(lines_of(base))
    for start, end, _ in reversed(splices):
        first, last = text.rfind("\n", 0, start) + 1, text.find("\n", max(end - 1, start)) + 1 or len(text)
        typed = (line for line in lines_of(text[first:last]) if line not in known and line.strip())
        if end > start and (line := next(typed, "")).endswith("\n"):
            result = spliced(text, splices)
            if _is_once_in(text, line) and _is_once_in(result, line):
                at, to = (f"\n{each}".index(f"\n{line}") for each in (text, result))
                skipped = at + len(line)
                after = diff.hunks(text[skipped:], result[to + len(line) :])
                return [
                    *diff.hunks(text[:at], result[:to]),
                    *(Splice(a + skipped, b + skipped, c) for a, b, c in after),
                ]
            break
    return splices


def _is_distinct(line: str) -> bool:
    return len(line.strip()) >= _MIN_DISTINCT_CHARS


def _is_once_in(text: str, line: str) -> bool:
    return lines_of(text).count(line) == 1 and f"\n{line}" in f"\n{text}"
