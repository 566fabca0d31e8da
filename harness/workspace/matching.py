"""Finds the text that an edit names, and changes no other byte. No I/O."""

import bisect
import difflib
import itertools
import re
from collections.abc import Iterator

from harness.kernel import ToolError
from harness.workspace import diff
from harness.workspace.text import Splice, shown, spliced, with_lf

_CR = re.compile(r"\r(?=\n)")
_TRAILING = re.compile(r"(?<![ \t])[ \t]++\r?(?=\n|\Z)|\r(?=\n)")
_ENDING = re.compile(r"\r?\n")
_GUTTER = re.compile(r"^\d+\|", re.MULTILINE)
_LOOK_ALIKES = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212\u00a0\u202f", "''\"\"-----  ")


def edited(text: str, old: str, new: str, replace_all: bool = False) -> str:
    """Raises `ToolError`, saying what to try instead, unless `old` matches once (or at all, with `replace_all`).

    Line endings never matter. Only if nothing matches exactly are look-alike punctuation, trailing spaces and
    undecoded bytes overlooked. What `old` and `new` have in common keeps the bytes that the file has.
    """
    old, new = with_lf(old), with_lf(new)
    if not old:
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so nothing changed.")
    for loose in (False, True):
        haystack, needle = _View(text, loose), _View(old, loose)
        if needle.text and (starts := _matches(haystack.text, needle.text, replace_all)):
            result = _replace(haystack, needle, new, starts)
            if result == text:
                raise ToolError("The file already reads like new_text, so nothing changed.")
            return result
    raise ToolError(_not_found(with_lf(text), old))


def overwritten(text: str, content: str) -> str:
    """`content` with the line endings of `text`: a line that stays keeps its own."""
    if "\n" not in text:
        return content
    if "\r\n" not in text:
        return with_lf(content)
    return _replace(_View(text, False), _View(with_lf(text), False, as_is=True), with_lf(content), [0])


class _View:
    """A text without what matching overlooks, and the way back to offsets in the original."""

    def __init__(self, original: str, loose: bool, as_is: bool = False) -> None:
        self.original = self.text = original
        self._cuts: list[int] = []  # where something was left out, as offsets in `text`
        self._skipped = [0]  # how much was left out before each cut
        if not as_is and (loose or "\r" in original):
            pattern = _TRAILING if loose else _CR
            for match in pattern.finditer(original):
                self._cuts.append(match.start() - self._skipped[-1])
                self._skipped.append(self._skipped[-1] + len(match[0]))
            self.text = pattern.sub("", original)
        if loose and not self.text.isascii():
            self.text = shown(self.text).translate(_LOOK_ALIKES)

    def to_original(self, offset: int) -> int:
        return offset + self._skipped[bisect.bisect_left(self._cuts, offset)]

    def from_original(self, offset: int) -> int:
        passed = bisect.bisect_right(range(len(self._cuts)), offset, key=lambda n: self._cuts[n] + self._skipped[n])
        return max(offset - self._skipped[passed], self._cuts[passed - 1]) if passed else offset


def _matches(text: str, old: str, replace_all: bool) -> list[int]:
    if replace_all:
        return list(_find_all(text, old, len(old)))
    starts = list(itertools.islice(_find_all(text, old, 1), 11))
    if len(starts) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:10]) + ", ..." * (len(starts) > 10)
        raise ToolError(f"old_text matches more than once, at lines {lines}. Quote more text, or set replace_all.")
    return starts


def _find_all(text: str, old: str, step: int) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + step)


def _replace(haystack: _View, needle: _View, new: str, starts: list[int]) -> str:
    text = haystack.original
    changes = diff.refined(needle.original, diff.hunks(needle.original, new))
    spans = [(needle.from_original(start), needle.from_original(end), inserted) for start, end, inserted in changes]
    has_crlf = "\r\n" in text
    splices = []
    for match in starts:
        for start, end, inserted in spans:
            splice = Splice(haystack.to_original(match + start), haystack.to_original(match + end), inserted)
            splices.append(_with_endings(text, splice) if has_crlf and "\n" in inserted else splice)
    return spliced(text, splices)


def _with_endings(text: str, splice: Splice) -> Splice:
    """New lines take the endings of the lines that they replace, and then that of the line that they are in."""
    start, end, inserted = splice
    near = text.find("\n", end)
    near = near if near >= 0 else text.rfind("\n")
    local = "\r\n" if text[near - 1 : near] == "\r" else "\n"
    endings = itertools.chain(_ENDING.findall(text, start, end), itertools.repeat(local))
    return Splice(start, end, re.sub("\n", lambda _: next(endings), inserted))


def _not_found(text: str, old: str) -> str:
    if _GUTTER.match(old) and _GUTTER.sub("", old) in text:
        return "old_text was not found. Leave out the line numbers (`12|`): they are not part of the file."
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    first = _nearest(lines, wanted)
    if first is None:
        return "old_text was not found, nor anything like it. Read the file again and copy the text exactly."
    nearest = lines[first : first + len(wanted)]
    listing = "\n".join(f"{number}|{line[:300]}" for number, line in enumerate(nearest[:20], first + 1))
    return shown(f"old_text was not found.{_whitespace_hint(nearest, wanted, first)} The nearest text is:\n{listing}")


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Where `wanted` would start. Each of its lines votes for the places where it occurs, whitespace aside."""
    squeezed = [_squeeze(line) for line in lines]
    offsets = {_squeeze(line): offset for offset, line in reversed(list(enumerate(wanted))) if line.strip()}
    votes: dict[int, int] = {}
    for number, line in enumerate(squeezed):
        if line in offsets:
            votes[number - offsets[line]] = votes.get(number - offsets[line], 0) + len(line)
    if votes:
        return max(0, max(votes, key=votes.__getitem__))
    longest = max(offsets, key=len, default="")
    found = next((number for number, line in enumerate(squeezed) if longest and longest in line), None)
    if found is None:
        short = [line[:200] for line in squeezed[:5000]]
        close = difflib.get_close_matches(longest[:200], short, 1) if longest else []
        found = short.index(close[0]) if close else None
    return None if found is None else max(0, found - offsets[longest])


def _whitespace_hint(nearest: list[str], wanted: list[str], first: int) -> str:
    for number, (has, sent) in enumerate(zip(nearest, wanted, strict=False), first + 1):
        if sent not in has and _squeeze(sent) in _squeeze(has):
            if _indent(has) != _indent(sent) and sent.lstrip() in has:
                return f" Whitespace differs: line {number} starts with {_indent(has)}, old_text with {_indent(sent)}."
            return f" Whitespace differs inside line {number}."
    return ""


def _squeeze(line: str) -> str:
    return "".join(line.split())


def _indent(line: str) -> str:
    indent = line[: len(line) - len(line.lstrip())]
    counts = ((indent.count("\t"), "tab"), (len(indent) - indent.count("\t"), "space"))
    return " and ".join(f"{count} {name}{'s' * (count > 1)}" for count, name in counts if count) or "no indent"
