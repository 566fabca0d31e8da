"""This module turns part of a file into the text that the model reads, with a receipt for it. It does no I/O."""

import re
from collections.abc import Sequence

from harness.kernel import ToolError, ToolResult
from harness.workspace import guard
from harness.workspace.files.documents import Document
from harness.workspace.guard.reads import Reads
from harness.workspace.processes.outputs import PAGE_BYTES
from harness.workspace.text import notebook
from harness.workspace.text.strings import has_undecoded, shown, with_lf

MAX_LINE_CHARS = 8000
_CUT_LINE_CHARS = 1000
_NUMBERED_EVERY = 10
_FEW_LINES = 20
_LIKE_A_NUMBER = re.compile(r"\d+\|")

Cells = tuple[str, bool, str]
"""This tuple holds a notebook's text, whether that text is all that an overwrite would lose, and a note for the
model.
"""


def read_page(document: Document, reads: Reads, first: int, limit: int, budget: int = PAGE_BYTES) -> ToolResult:
    """Returns up to `limit` lines, from line `first`, that fit in `budget` bytes.

    The result has a receipt for the lines that are shown whole.
    """
    return page_of(document, cells_of(document), reads, first, limit, budget)


def page_of(document: Document, cells: Cells | None, reads: Reads, first: int, limit: int, budget: int) -> ToolResult:
    text = with_lf(document.text) if cells is None else cells[0]
    total = text.count("\n")
    if text and not text.endswith("\n"):
        total += 1
    if first > max(total, 1):
        raise ToolError(f"offset is {first}, but the file has only {total} lines.")
    start = _line_start(text, first)
    limit = min(limit, total - first + 1)
    lines = shown(text[start : start + budget + MAX_LINE_CHARS + 1]).split("\n", limit)[:limit]
    rows, cut = _rows(lines, first, budget)
    last = first + len(rows) - 1
    spans = [[low + 1, high - 1] for low, high in zip([first - 1, *cut], [*cut, last + 1], strict=True)]
    digest = reads.note(document.path, document.text, document.encoding)
    receipt = guard.shown_lines(document.path, document.encoding, digest, spans, total)
    if cells and not cells[1]:
        receipt = guard.in_part(receipt)
    if last < total:
        rows.append(f"[Lines {first}-{last} of {total}. More from offset={last + 1}.]")
    return ToolResult("\n".join([*rows, *_notes(document), *(cells[2:] if cells else ())]), receipts=(receipt,))


def cells_of(document: Document) -> Cells | None:
    if not notebook.is_notebook(document.path):
        return None

    text = notebook.as_text(document.text)
    return (text, not notebook.has_outputs(document.text), notebook.HOW_TO_EDIT) if text else None


def rest_of_line(text: str, number: int, column: int) -> str:
    if number > text.count("\n") + 1:
        raise ToolError(f"offset is {number}, but the file has fewer lines.")
    line = text[_line_start(text, number) :].partition("\n")[0].removesuffix("\r")
    if column > len(line):
        raise ToolError(f"Line {number} has only {len(line):,} characters.")
    end = column - 1 + MAX_LINE_CHARS
    row = f"{number}|[...]{shown(line[column - 1 : end])}"
    return row + _goes_on(number, end) if end < len(line) else row


def _goes_on(number: int, shown_chars: int) -> str:
    return f"[... cut: the line goes on at offset={number}, column={shown_chars + 1}]"


def numbered(lines: Sequence[str], first: int) -> list[str]:
    """Returns `lines`, which start at line `first`, with a number before the first and every tenth of them.

    A number on each line would add a quarter to the tokens. Each line gets one only if there are few lines, or if the
    text could be taken for numbers.
    """
    is_dense = len(lines) <= _FEW_LINES or any(map(_LIKE_A_NUMBER.match, lines))
    every = 1 if is_dense else _NUMBERED_EVERY
    return [f"{n}|{line}" if n % every == 0 or n == first else line for n, line in enumerate(lines, first)]


def _rows(lines: list[str], first: int, budget: int) -> tuple[list[str], list[int]]:
    """Returns the numbered lines that fit in `budget` bytes, and the numbers of the lines that were cut short."""
    most = len("".join(lines).encode()) + len(lines) * (len(str(first + len(lines))) + 2)
    if most <= budget and max(map(len, lines), default=0) <= MAX_LINE_CHARS:
        return numbered(lines, first), []
    rows: list[str] = []
    cut, used = [], 0
    for number, line in enumerate(lines, first):
        # A line counts in full even if it is cut, so the budget runs out before the partial last line of `lines`.
        used += (len(line) if line.isascii() else len(line.encode())) + len(str(number)) + 2
        if used > budget and rows:
            break
        if len(line) > MAX_LINE_CHARS:
            line = line[:_CUT_LINE_CHARS] + _goes_on(number, _CUT_LINE_CHARS)
            cut.append(number)
        rows.append(line)
    return numbered(rows, first), cut


def _line_start(text: str, number: int) -> int:
    position, skip, block = 0, number - 1, 65536
    while skip and (newlines := text.count("\n", position, position + block)) < skip and position < len(text):
        position, skip = position + block, skip - newlines
    for _ in range(skip):
        position = text.index("\n", position) + 1
    return position


def _notes(document: Document) -> list[str]:
    notes = []
    if not document.text:
        notes.append("[The file is empty.]")
    if has_undecoded(document.text):
        notes.append(
            f"[Some bytes are not valid {document.encoding} and show as \ufffd. Edits keep them. To see them, read "
            'again with `encoding`, such as "cp1252".]'
        )
    if document.diverged:
        notes.append(
            "[This is the editor's unsaved text. The file has changed on disk too; the user must reconcile them.]"
        )
    return notes
