"""This module finds and replaces the text that an edit names, and changes no other byte. It does no I/O."""

import bisect
import difflib
import heapq
import itertools
import re
import unicodedata
from collections.abc import Iterator

from harness.kernel import ToolError
from harness.workspace.text import diff
from harness.workspace.text.strings import Splice, has_undecoded, shown, spliced, with_lf

_CR = re.compile(r"\r(?=\n)")
_TRAILING = re.compile(r"(?<![ \t])[ \t]++\r?(?=\n|\Z)|\r(?=\n)")
_ENDING = re.compile(r"\r?\n")
_ACCENTED = re.compile(r"([^\x00-\x7f])")
_GUTTER = re.compile(r"^\d+\|", re.MULTILINE)
_LOOK_ALIKES = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212\u00a0\u202f", "''\"\"-----  ")


def edited(text: str, old: str, new: str, replace_all: bool = False) -> str:
    """Returns `text` with `old` replaced by `new`.

    Raises `ToolError`, saying what to try instead, unless `old` matches once (or at all, with `replace_all`). Line
    endings never matter. If nothing matches exactly, the search also overlooks look-alike punctuation, trailing spaces,
    Unicode normalisation, undecoded bytes and the line numbers of a read. What `old` and `new` have in common keeps the
    bytes that the file has.
    """
    old, new = with_lf(old), with_lf(new)
    if not old:
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file.")
    if old == new:
        raise ToolError("Not edited: old_text and new_text are the same. Put the changed text in new_text.")
    for loose in (False, True):
        haystack, needle = _View(text, loose), _View(old, loose).text if loose else old
        # Spaces at the end of `old` are trailing only where the line ends: "return " must not match "returned".
        ends_line = loose and old.endswith((" ", "\t"))
        if needle and (starts := _matches(haystack.text, needle, replace_all, ends_line)):
            result = _replace(haystack, *(_without_trailing(old, new) if loose else (old, new)), starts)
            if result == text:
                raise ToolError("The file already reads like new_text, so nothing changed.")
            return result
    if (spelled := _as_spelled_in(with_lf(text), old, new)) and spelled[0] != old:
        return edited(text, *spelled, replace_all)
    if (bare := _GUTTER.sub("", old)) != old and bare and bare in with_lf(text):
        return edited(text, bare, _GUTTER.sub("", new), replace_all)
    raise ToolError(not_found(with_lf(text), old))


def overwritten(text: str, content: str) -> str:
    """Returns `content` with the line endings of `text`.

    A line that is unchanged keeps its own ending and its undecoded bytes.
    """
    content = with_lf(content) if "\n" in text else content
    if "\r\n" not in text and not ("\ufffd" in content and has_undecoded(text)):
        return content
    view = _View(text, False)
    return _replace(view, shown(view.text) if "\ufffd" in content else view.text, content, [0])


def require_unnumbered(text: str, new: str) -> None:
    """Raises `ToolError` if `new` has a line of `text` with its number before it, as a read shows it."""
    copied = [] if _GUTTER.search(text) else re.findall(r"(?m)^(\d{1,9})\|([^\r\n]*)", new)
    lines = with_lf(text).split("\n") if copied else []
    for number, line in copied:
        if lines[int(number) - 1 : int(number)] == [line]:
            raise ToolError(f"Not written: leave out the line numbers (`{number}|`). They are not part of the file.")


def plain(text: str) -> str:
    """Returns `text` without the differences that a model cannot see or tends to get wrong, such as curly quotes."""
    return text if text.isascii() else _composed(shown(text)).translate(_LOOK_ALIKES)


class _View:
    """A view holds a text without the details that matching overlooks, and maps offsets back to the original text."""

    def __init__(self, original: str, loose: bool) -> None:
        self.original = self.text = original
        self._cuts: list[int] = []  # where something was left out, as offsets in `text`
        self._skipped = [0]  # how much was left out before each cut
        if loose or "\r" in original:
            pattern = _TRAILING if loose else _CR
            for match in pattern.finditer(original):
                self._cuts.append(match.start() - self._skipped[-1])
                self._skipped.append(self._skipped[-1] + len(match[0]))
            self.text = pattern.sub("", original)
        if loose and not self.text.isascii():
            self.text = shown(self.text).translate(_LOOK_ALIKES)

    def to_original(self, offset: int) -> int:
        return offset + self._skipped[bisect.bisect_left(self._cuts, offset)]


def _as_spelled_in(text: str, old: str, new: str) -> tuple[str, str] | None:
    """Returns `old` and `new` in the Unicode normalisation that `text` uses, or None if `old` is not there in any
    form.
    """
    if old.isascii() or _composed(old) not in _composed(text):
        return None
    pieces = _ACCENTED.split(_composed(old))
    forms = ("|".join(map(re.escape, {each, unicodedata.normalize("NFD", each)})) for each in pieces)
    if not (found := re.search("".join(f"({each})" for each in forms), text)):
        return None
    spelling = dict(zip(pieces, found.groups(), strict=True))
    return found[0], _ACCENTED.sub(lambda each: spelling.get(each[0], each[0]), _composed(new))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _without_trailing(old: str, new: str) -> tuple[str, str]:
    """Returns `old` and `new`, with trailing spaces taken off `old` and off the lines of `new` that repeat its
    lines.
    """
    bare = _TRAILING.sub("", old)
    repeated = dict(zip(old.split("\n"), bare.split("\n"), strict=True))
    return bare, "\n".join(repeated.get(line, line) for line in new.split("\n"))


def _matches(text: str, old: str, replace_all: bool, ends_line: bool) -> list[int]:
    step = len(old) if replace_all else 1
    found = _find_all(text + "\n", old + "\n", step) if ends_line else _find_all(text, old, step)
    if replace_all:
        return list(found)
    starts = list(itertools.islice(found, 11))
    if len(starts) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:10])
        if len(starts) > 10:
            lines += ", ..."
        raise ToolError(f"old_text matches more than once, at lines {lines}. Quote more text, or set replace_all.")
    return starts


def _find_all(text: str, old: str, step: int) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + step)


def _replace(haystack: _View, old: str, new: str, starts: list[int]) -> str:
    """Returns the original text of `haystack`, with `old` changed to `new` at each of `starts`.

    `old` must line up with `haystack.text` at each of those offsets, character for character.
    """
    text = haystack.original
    changes = diff.refined(old, diff.hunks(old, new))
    splices = [
        Splice(haystack.to_original(match + start), haystack.to_original(match + end), inserted)
        for match in starts
        for start, end, inserted in changes
    ]
    result = spliced(text, list(_with_endings(text, splices)) if "\r\n" in text else splices)
    if "\ufffd" in old and has_undecoded(text) and result.count("\ufffd") > text.count("\ufffd"):
        raise ToolError(
            "Not written: \ufffd stands for bytes that did not decode, and writing it would lose them. Leave that text "
            'where it is, or read the file again with `encoding`, such as "cp1252".'
        )
    return result


def _with_endings(text: str, splices: list[Splice]) -> Iterator[Splice]:
    """Yields the splices, with the line endings of `text` in their new lines.

    New lines take the endings of the lines that they replace. Any further lines take the ending of the line that the
    splice ends in.
    """
    near, last = -1, text.rfind("\n")
    for start, end, inserted in splices:
        if "\n" in inserted:
            if near < end:  # a long line is searched once, however many splices it has
                near = text.find("\n", min(end, last))
            local = "\r\n" if text[near - 1 : near] == "\r" else "\n"
            endings = itertools.chain(_ENDING.findall(text, start, end), itertools.repeat(local))
            first, *rest = inserted.split("\n")
            inserted = first + "".join(next(endings) + line for line in rest)
        yield Splice(start, end, inserted)


def not_found(text: str, old: str) -> str:
    """Returns the message for a model whose quotation `old` is not in `text`, with the nearest text if there is any."""
    if _GUTTER.search(old) and _GUTTER.sub("", old) in text:
        return "old_text was not found. Leave out the line numbers (`12|`): they are not part of the file."
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    first = _nearest(lines, wanted)
    if first is None:
        return "old_text was not found, nor anything like it. Read the file again and copy the text exactly."
    nearest = lines[first : first + len(wanted)]
    listing = "\n".join(f"{number}|{line[:300]}" for number, line in enumerate(nearest[:20], first + 1))
    return shown(f"old_text was not found.{_whitespace_hint(nearest, wanted, first)} The nearest text is:\n{listing}")


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """Returns the index in `lines` at which `wanted` most likely starts, or None if nothing is like it.

    Each line of `wanted` votes for the places where it occurs, ignoring whitespace.
    """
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
        found = _most_alike(longest[:200], short) if longest else None
    return None if found is None else max(0, found - offsets[longest])


def _most_alike(wanted: str, lines: list[str]) -> int | None:
    """Returns the index of the line that is most like `wanted`, or None if no line is close.

    An exact comparison is slow, so it is made only for the lines with the most characters in common with `wanted`.
    """
    matcher = difflib.SequenceMatcher(None, "", wanted)

    def overlap(line: str) -> float:
        matcher.set_seq1(line)
        return matcher.quick_ratio()

    close = difflib.get_close_matches(wanted, heapq.nlargest(20, lines, key=overlap), 1)
    return lines.index(close[0]) if close else None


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
    return " and ".join(f"{count} {name}{'s' if count > 1 else ''}" for count, name in counts if count) or "no indent"
