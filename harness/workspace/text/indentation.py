"""This module keeps typed lines in their block when somebody else indents that block anew. It does no I/O.

A merge changes only lines that both sides know. A line that one side has added would keep its old indentation, which in
Python or YAML gives it another meaning.
"""

from harness.workspace.text import diff
from harness.workspace.text.lines import paired
from harness.workspace.text.strings import lines_of

_MAX_CONTEXT_LINES = 200


def followed(base: str, ours: str, theirs: str) -> str:
    """Returns `ours`, with the lines that it adds to `base` indented as `theirs` has indented the lines around them."""
    old, mine, other = lines_of(base), lines_of(ours), lines_of(theirs)
    gone = set(old).difference(other)
    if {line.lstrip() for line in gone if line.strip()}.isdisjoint(map(str.lstrip, set(other).difference(old))):
        return ours
    in_other, in_mine = _later_rows(old, other), _later_rows(old, mine)
    shifts = {
        row: (_indent(old[was]), _indent(other[in_other[was]]))
        for was, row in in_mine.items()
        if was in in_other and old[was].strip() and _indent(old[was]) == _indent(mine[row])
    }
    known = set(in_mine.values())
    return "".join(line if row in known else _shifted(mine, row, shifts) for row, line in enumerate(mine))


def _later_rows(old: list[str], new: list[str]) -> dict[int, int]:
    """Maps the index of each line in `old` to that of its later form in `new`, whatever its indentation."""
    rows, done, growth = dict[int, int](), 0, 0
    for start, end, first, last in diff.differing_blocks([*map(str.strip, old)], [*map(str.strip, new)]):
        rows |= {row: row + growth for row in range(done, start)}
        rows |= dict(paired(old, new, start, end, first, last))
        if end - start == last - first:
            rows |= zip(range(start, end), range(first, last), strict=True)
        done, growth = end, last - end
    return rows | {row: row + growth for row in range(done, len(old))}


def _shifted(lines: list[str], row: int, shifts: dict[int, tuple[str, str]]) -> str:
    """Returns an added line, shifted like the nearest line above it that is indented no further.

    A line at the margin may lie after the block that was shifted, so it needs the next line to agree.
    """
    line = lines[row]
    above = (shifts[at] for at in range(row - 1, max(row - _MAX_CONTEXT_LINES, 0) - 1, -1) if at in shifts)
    shift = next((each for each in above if line.startswith(each[0])), None)
    if shift is None or not line.strip("\r\n"):
        return line
    below = (shifts[at] for at in range(row + 1, row + _MAX_CONTEXT_LINES) if at in shifts)
    return shift[1] + line.removeprefix(shift[0]) if _indent(line) or next(below, None) == shift else line


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
