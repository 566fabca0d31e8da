"""This module tells whether a search, a command or a notice has shown the model some lines. It does no I/O."""

import re
from collections.abc import Collection, Iterator, Sequence

from harness.kernel import AssistantMessage, Message, Text, ToolMessage
from harness.workspace.text import diff
from harness.workspace.text.strings import digest, shown, with_lf

_MAX_LINES = 1000
_LONG_LINE = 300
_MARGIN = 20


def unseen(messages: Sequence[Message], written: Collection[str], old: str, new: str) -> tuple[int, int] | None:
    """Returns the start and end offsets of the first lines that the change touches and the model has not seen, or None.

    A line counts as seen if it is in `messages`, or if its mark is in `written`. An insertion needs a seen line beside
    it. For a very long line, the part around the change is enough. The offsets are in `old` with LF endings.
    """
    old, new = with_lf(old), with_lf(new)
    context = shown(with_lf("\n".join([*_texts(messages), ""])))
    context = re.sub(r"(?<![ \t])[ \t]++\n", "\n", context)

    def is_shown(line: str) -> bool:
        return f"{shown(line.rstrip())}\n" in context or _mark(line) in written

    room = _MAX_LINES
    for start, end, _ in diff.hunks(old, new):
        first, last = old.rfind("\n", 0, start) + 1, _line_end(old, max(end - 1, start))
        lines = [line for line in old[first:last].split("\n") if line.strip()]
        if (room := room - len(lines) - 1) < 0:
            return first, last
        if not lines or (start == end and start in (first, last)):
            before, after = old[:start].rstrip().rpartition("\n")[2], old[end:].lstrip("\n").partition("\n")[0]
            if old.strip() and not any(is_shown(line) for line in (before, after) if line.strip()):
                return old.rfind("\n", 0, max(first - 1, 0)) + 1, last
        elif not all(map(is_shown, lines)):
            around = shown(old[max(start - _MARGIN, first) : min(end + _MARGIN, last)])
            if last - first <= _LONG_LINE or around not in context:
                return first, last
    return None


def marks_of_new_lines(old: str, new: str) -> list[str]:
    known = set(with_lf(old).split("\n"))
    lines = (line for line in with_lf(new).split("\n") if line not in known and len(line) <= _LONG_LINE)
    return list(dict.fromkeys(map(_mark, lines)))[:_MAX_LINES]


def _mark(line: str) -> str:
    return digest(line)[:8]


def _line_end(text: str, position: int) -> int:
    return end if (end := text.find("\n", position)) >= 0 else len(text)


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, ToolMessage):
            yield message.result.text
        elif not isinstance(message, AssistantMessage):
            yield from (part.text for part in message.parts if isinstance(part, Text))
