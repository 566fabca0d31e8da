"""This module finds what changed between two texts, in near-linear time. It does no I/O."""

import bisect
import difflib
import itertools
import re
from collections import Counter
from collections.abc import Sequence

from harness.workspace.text.strings import Splice, lines_of, shown, with_lf

Block = tuple[int, int, int, int]
"""A block has the start and end of a run of old items, and then those of the new items that replace them."""


_TOKEN = re.compile(r"\r\n|\w+|.", re.DOTALL)
_CLAUSE = re.compile(r"[^;,>]*[;,>]|.+", re.DOTALL)
_LONG_LINE = 2000  # characters
_WORD = re.compile(r"\w*")
_EXACT_UP_TO = 40_000  # pairs of items; difflib is quadratic or worse
_REFINE_UP_TO = 100_000  # characters


def hunks(old: str, new: str) -> list[Splice]:
    """Returns one splice of `old` for each run of changed lines, without the unchanged words at the ends of the run."""
    start, tail = common_lines(old, new)
    before, after = lines_of(old[start : len(old) - tail]), lines_of(new[start : len(new) - tail])
    return [trimmed(old, splice) for splice in _splices(before, after, start)]


def differing_blocks(a: list[str], b: list[str]) -> list[Block]:
    """Returns the ranges in which `a` and `b` differ, in order.

    Large inputs are first cut at the items that occur once in each list.
    """
    blocks: list[Block] = []
    work = [(0, len(a), 0, len(b), 0)]
    while work:
        i, i_end, j, j_end, depth = work.pop()
        while i < i_end and j < j_end and a[i] == b[j]:
            i, j = i + 1, j + 1
        while i < i_end and j < j_end and a[i_end - 1] == b[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
        if i == i_end and j == j_end:
            continue
        pairs = (i_end - i) * (j_end - j)
        if 1 < pairs <= _EXACT_UP_TO:
            blocks += [(i + p, i + q, j + r, j + s) for p, q, r, s in _exact(a[i:i_end], b[j:j_end])]
        elif pairs > 1 and depth < 8 and (anchors := _anchors(a[i:i_end], b[j:j_end])):
            cuts = [(-1, -1), *anchors, (i_end - i, j_end - j)]
            work += [(i + p + 1, i + q, j + r + 1, j + s, depth + 1) for (p, r), (q, s) in itertools.pairwise(cuts)]
        elif i_end - i == j_end - j:  # repetitive text, changed in place
            for differs, run in itertools.groupby(range(i_end - i), lambda k: a[i + k] != b[j + k]):  # noqa: B023
                if differs:
                    ks = list(run)
                    blocks.append((i + ks[0], i + ks[-1] + 1, j + ks[0], j + ks[-1] + 1))
        else:
            blocks.append((i, i_end, j, j_end))
    return sorted(blocks)


def refined(old: str, splices: Sequence[Splice]) -> list[Splice]:
    """Returns splices that make the same change as `splices`, but cover only the words that differ."""
    result = []
    for start, end, text in splices:
        if start == end or not text or end - start + len(text) > _REFINE_UP_TO:
            result.append(Splice(start, end, text))
        else:
            result += _splices(_TOKEN.findall(old, start, end), _TOKEN.findall(text), start)
    return result


def in_clauses(old: str, splices: Sequence[Splice]) -> list[Splice]:
    """Returns splices that make the same change as `splices`, with each very long splice within one line cut up.

    Such a splice, as in minified code, becomes one splice for each place that differs.
    """
    result = []
    for splice in splices:
        start, end, text = splice
        if end - start < _LONG_LINE or old.find("\n", start, end) >= 0:
            result.append(splice)
        else:
            parts = _splices(_CLAUSE.findall(old, start, end), _CLAUSE.findall(text), start)
            result += (trimmed(old, part) for part in parts)
    return result


def unified(old: str, new: str, context: int = 2) -> str:
    """Returns a unified diff that is meant for reading, not for `patch`: it has no file header and hides line
    endings.
    """
    old, new = with_lf(old), with_lf(new)
    start, tail = common_lines(old, new)
    for _ in range(context):
        start = old.rfind("\n", 0, max(start - 1, 0)) + 1
        tail = len(old) - (old.find("\n", len(old) - tail) + 1 or len(old))
    skipped = old.count("\n", 0, start)
    before, after = lines_of(old[start : len(old) - tail]), lines_of(new[start : len(new) - tail])
    groups: list[list[Block]] = []
    for block in differing_blocks(before, after):
        if groups and block[0] - groups[-1][-1][1] <= 2 * context:
            groups[-1].append(block)
        else:
            groups.append([block])
    out = []
    for group in groups:
        lead = min(context, group[0][0])
        trail = min(context, len(before) - group[-1][1])
        position, first = group[0][0] - lead, group[0][2] - lead
        removed, added = group[-1][1] + trail - position, group[-1][3] + trail - first
        out.append(f"@@ -{skipped + position + 1},{removed} +{skipped + first + 1},{added} @@")
        for i, i_end, j, j_end in group:
            out += [f" {line}" for line in before[position:i]]
            out += [f"-{line}" for line in before[i:i_end]] + [f"+{line}" for line in after[j:j_end]]
            position = i_end
        out += [f" {line}" for line in before[position : position + trail]]
    return shown("\n".join(line.removesuffix("\n") for line in out))


def _splices(before: list[str], after: list[str], offset: int) -> list[Splice]:
    starts = list(itertools.accumulate(map(len, before), initial=offset))
    return [
        Splice(starts[i], starts[i_end], "".join(after[j:j_end]))
        for i, i_end, j, j_end in differing_blocks(before, after)
    ]


def _exact(a: list[str], b: list[str]) -> list[Block]:
    """Returns the ranges in which two short lists differ.

    difflib's ranges read best, but difflib takes cubic time over items that repeat, so repetitive lists are aligned by
    a longest common subsequence instead.
    """
    if sum(map(Counter(b).__getitem__, a)) <= 4 * (len(a) + len(b)):
        codes = difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
        return [(p, q, r, s) for tag, p, q, r, s in codes if tag != "equal"]
    cuts = [(-1, -1), *_common_subsequence(a, b), (len(a), len(b))]
    return [(p + 1, q, r + 1, s) for (p, r), (q, s) in itertools.pairwise(cuts) if (p + 1, r + 1) != (q, s)]


def _common_subsequence(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """Returns the index pairs of a longest common subsequence of `a` and `b`.

    It fills the usual table, with each row held in one integer, in which a clear bit marks where the length grows.
    """
    places: dict[str, int] = {}
    for i, item in enumerate(a):
        places[item] = places.get(item, 0) | 1 << i
    rows = [(1 << len(a)) - 1]
    for item in b:
        hits = rows[-1] & places.get(item, 0)
        rows.append(((rows[-1] + hits) | (rows[-1] - hits)) & rows[0])
    pairs, i, j = [], len(a), len(b)
    while i and j:
        if a[i - 1] == b[j - 1]:
            i, j = i - 1, j - 1
            pairs.append((i, j))
        elif rows[j] >> (i - 1) & 1:
            i -= 1
        else:
            j -= 1
    return pairs[::-1]


def _anchors(a: list[str], b: list[str]) -> list[tuple[int, int]]:
    """Returns the index pairs of the longest in-order chain of items that occur exactly once in each list."""
    in_a, in_b = Counter(a), Counter(b)
    where = {item: j for j, item in enumerate(b) if in_b[item] == 1 == in_a[item]}
    ends: list[int] = []
    previous: dict[int, tuple[int, int | None]] = {}
    for i, item in enumerate(a):
        if (j := where.get(item)) is not None:
            length = bisect.bisect_left(ends, j)
            previous[j] = i, ends[length - 1] if length else None
            ends[length : length + 1] = [j]
    chain = []
    j = ends[-1] if ends else None
    while j is not None:
        i, earlier = previous[j]
        chain.append((i, j))
        j = earlier
    return chain[::-1]


def common_lines(old: str, new: str) -> tuple[int, int]:
    """Returns the lengths, in characters, of the whole lines that both texts start with and that both end with."""
    start = old.rfind("\n", 0, common_prefix(old, new)) + 1
    tail = common_suffix(old, new, start)
    cut = old.find("\n", len(old) - tail)
    return start, len(old) - cut - 1 if cut >= 0 else 0


def common_prefix(a: str, b: str) -> int:
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a.startswith(b[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def common_suffix(a: str, b: str, start: int = 0) -> int:
    """Returns the length of the common suffix of `a` and `b`, counting only characters from `start` on."""
    low, high = 0, min(len(a), len(b)) - start
    while low < high:
        middle = (low + high + 1) // 2
        if a.endswith(b[len(b) - middle : len(b) - low], 0, len(a) - low):
            low = middle
        else:
            high = middle - 1
    return low


def trimmed(old: str, splice: Splice) -> Splice:
    start, end, text = splice
    removed = old[start:end]
    head = _whole_tokens(removed, text, "\r\n")
    tail = _whole_tokens(removed[head:][::-1], text[head:][::-1], "\n\r")
    return Splice(start + head, end - tail, text[head : len(text) - tail])


def _whole_tokens(a: str, b: str, line_end: str) -> int:
    """Returns the length of the common prefix of `a` and `b`, shortened so that it splits no word or line ending."""

    def cuts(text: str, at: int) -> bool:
        pair = text[at - 1 : at + 1]
        return pair == line_end or (len(pair) == 2 and pair.replace("_", "a").isalnum())

    length = common_prefix(a, b)
    if length and (cuts(a, length) or cuts(b, length)):
        word = _WORD.match(a[length - 1 :: -1])
        length -= (word and word.end()) or 1
    return length


def distance(old: str, new: str) -> int:
    """Returns how many characters must be removed and added to turn `old` into `new`."""
    total = 0
    for start, end, added in refined(old, hunks(old, new)):
        removed = old[start:end]
        head = common_prefix(removed, added)
        tail = common_suffix(removed, added, head)
        total += len(removed) + len(added) - 2 * (head + tail)
    return total
