"""This module writes the changes to files as a diff for a model, in pages. It does no I/O."""

import re
from collections.abc import Callable, Iterator, Sequence

from harness.workspace.text import diff
from orca_daemon.session.review.git_changes import FileChange

_CONTEXT_LINES = 4
_MAX_LINE_CHARS = 500
_MAX_LISTED = 200
_MAX_DELETED_LINES = 200
_GENERATED = re.compile(r"(?:\.lock|-lock\.json|-lock\.yaml|\bgo\.sum|\.min\.js|\.min\.css|\.js\.map)$")


def file_list(changes: Sequence[FileChange], label: Callable[[str], str]) -> str:
    more = [f"[and {len(changes) - _MAX_LISTED:,} more]"] if len(changes) > _MAX_LISTED else []
    return "\n".join([*(_heading(each, label) for each in changes[:_MAX_LISTED]), *more])


def pages(changes: Sequence[FileChange], label: Callable[[str], str], size: int) -> list[str]:
    """Returns the diff in pages of about `size` characters. Each line that a file has now starts with its number.

    A file starts a new page if it does not fit on the last, and is cut only if it fills more than one.
    """
    found, used = list[list[str]](), size
    for change in changes:
        heading, rows = f"=== {_heading(change, label)}", [] if _why_hidden(change) else list(_rows(change))
        if not found or used + sum(map(len, rows)) + len(rows) > size:
            found.append([])
            used = 0
        found[-1].append(heading)
        used += len(heading)
        for row in rows:
            if used > size:
                found.append([f"{heading}, continued"])
                used = 0
            found[-1].append(row)
            used += len(row) + 1
    return ["\n".join(each) for each in found]


def _heading(change: FileChange, label: Callable[[str], str]) -> str:
    what = "new" if change.old is None else "deleted" if change.new is None else ""
    why = _why_hidden(change)
    notes = ", ".join(
        filter(None, [what, change.source and f"was {label(change.source)}", why and f"not shown: {why}"])
    )
    return f"{label(change.path)} ({notes})" if notes else label(change.path)


def _why_hidden(change: FileChange) -> str:
    return change.why_hidden or ("generated" if _GENERATED.search(change.path) else "")


def _rows(change: FileChange) -> Iterator[str]:
    number, rows = 0, diff.unified(change.old or "", change.new or "", _CONTEXT_LINES).split("\n")
    if change.new is None and len(rows) > _MAX_DELETED_LINES:
        rows[_MAX_DELETED_LINES:] = [f"-[and {len(rows) - _MAX_DELETED_LINES:,} more lines]"]
    for row in filter(None, rows):
        cut = f"{row[:_MAX_LINE_CHARS]}..." if len(row) > _MAX_LINE_CHARS else row
        if hunk := re.match(r"@@ \S+ \+(\d+)", row):
            number = int(hunk[1])
            yield "@@"
        elif row.startswith("-"):
            yield cut
        else:
            yield f"{number} {cut}"
            number += 1
