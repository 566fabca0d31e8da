"""This module tells which changed lines are later forms of which. It does no I/O."""

import re

from harness.workspace.text import diff

_TRAILING_COMMA = re.compile(r",(?=\s*(?:[)\]}]|\Z))")
_WORD = re.compile(r"\w+")
_MAX_COMPARED = 2500


def without_layout(text: str) -> str:
    """Returns `text` without what a formatter changes: spaces, brackets, semicolons, trailing commas, kinds
    of quote.
    """
    text = _TRAILING_COMMA.sub("", text).replace("\\\r\n", "").replace("\\\n", "")
    return "".join(text.split()).replace("(", "").replace(")", "").replace(";", "").replace("'", '"')


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def paired(old: list[str], new: list[str], start: int, end: int, first: int, last: int) -> list[tuple[int, int]]:
    """Returns the rows of each line in `old[start:end]` and of its later form in `new[first:last]`, if it has one.

    The pairs never cross.
    """
    if start == end or first == last:
        return []
    before, after = [*map(without_layout, old[start:end])], [*map(without_layout, new[first:last])]
    pairs, row, later = list[tuple[int, int]](), 0, 0
    for a, b, c, d in (*diff.differing_blocks(before, after), (len(before), len(before), len(after), len(after))):
        pairs += zip(range(start + row, start + a), range(first + later, first + c), strict=True)
        if (b - a) * (d - c) <= _MAX_COMPARED:
            olds = {start + each: (before[each], set(words_of(old[start + each]))) for each in range(a, b)}
            news = {first + each: (after[each], set(words_of(new[first + each]))) for each in range(c, d)}
            pairs += _most_alike(olds, news)
        row, later = b, d
    return pairs


_Line = tuple[str, set[str]]
"""This has a line without its layout, and its words."""


def _most_alike(olds: dict[int, _Line], news: dict[int, _Line]) -> list[tuple[int, int]]:
    scores = [(-_likeness(one, other), row, later) for row, one in olds.items() for later, other in news.items()]
    pairs = list[tuple[int, int]]()
    for _, row, later in sorted(each for each in scores if each[0] <= -0.5):
        if all((row - a) * (later - b) > 0 for a, b in pairs):
            pairs.append((row, later))
    return sorted(pairs)


def _likeness(one: _Line, other: _Line) -> float:
    """Returns the share of words that two lines have in common. It is higher if one line holds the other, in one piece
    or as its beginning and its end.
    """
    (shorter, its_words), (longer, words) = sorted([one, other], key=lambda line: len(line[0]))
    shared = len(its_words & words) / len(its_words | words) if its_words or words else 0
    is_held = shorter in longer
    if not is_held and its_words and its_words < words:
        is_held = longer.endswith(shorter[diff.common_prefix(shorter, longer) :])
    return max(shared, 0.5) + 0.25 if len(shorter) > 2 and is_held else shared
