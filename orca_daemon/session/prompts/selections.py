"""This module finds the lines that the user selected again, after the text around them has changed. It does no I/O."""

from collections import Counter

from harness.kernel import Json
from harness.workspace.text import diff
from harness.workspace.text.lines import paired
from harness.workspace.text.strings import bare_lines

_MAX_TWINS = 50


def followed(text: str, span: Json, selected: str) -> Json | None:
    """Returns the range in `text` of the whole lines `selected`, in which the range `span` was chosen.

    Lines that have been edited are found if half of them are as they were, or if they are still in their place and
    recognisable. Otherwise this returns None.
    """
    lines, wanted = bare_lines(f"{text}\n"), bare_lines(f"{selected}\n")
    old_row = min(span["start"]["line"], span["end"]["line"])
    if (row := _unchanged(wanted, lines, old_row)) is not None:
        return {side: {**span[side], "line": span[side]["line"] + row - old_row} for side in ("start", "end")}
    if found := _edited([each.strip() for each in wanted], [each.strip() for each in lines], old_row):
        return {"start": {"line": found.start, "character": 0}, "end": {"line": found.stop, "character": 0}}
    in_place = paired(wanted, lines, 0, len(wanted), min(old_row, len(lines)), min(old_row + len(wanted), len(lines)))
    return span if len(in_place) == len(wanted) else None


def _unchanged(wanted: list[str], lines: list[str], old_row: int) -> int | None:
    """Returns the row nearest to `old_row` at which `lines` have `wanted`, or None."""
    text, sought = ("\n".join(["", *each, ""]) for each in (lines, wanted))
    offset = sum(len(each) + 1 for each in lines[:old_row])
    found = text.find(sought, offset), text.rfind(sought, 0, offset + len(sought))
    return min((text.count("\n", 0, at) for at in found if at >= 0), key=lambda row: abs(row - old_row), default=None)


def _edited(wanted: list[str], lines: list[str], old_row: int) -> range | None:
    """Returns the rows of `lines` that are a later form of `wanted`. Only lines with a word in them count as proof."""
    indexes = {line: index for index, line in enumerate(wanted) if any(map(str.isalnum, line))}
    counts = Counter(line for line in lines if line in indexes)
    starts = Counter(row - indexes[line] for row, line in enumerate(lines) if 0 < counts[line] <= _MAX_TWINS)
    if not starts:
        return None
    likeliest = max(starts, key=lambda row: (starts[row], -abs(row - old_row)))
    top = max(likeliest - len(wanted), 0)
    around = lines[top : likeliest + 2 * len(wanted)]
    kept, index, row = list[tuple[int, int]](), 0, top
    for start, end, _, last in *diff.differing_blocks(wanted, around), (len(wanted), 0, 0, 0):
        kept += ((each, row + each - index) for each in range(index, start) if wanted[each] in indexes)
        index, row = end, top + last
    if 2 * len(kept) < sum(line in indexes for line in wanted):
        return None
    (first_index, first_row), (last_index, last_row) = kept[0], kept[-1]
    return range(max(first_row - first_index, 0), min(last_row + len(wanted) - last_index, len(lines)))
