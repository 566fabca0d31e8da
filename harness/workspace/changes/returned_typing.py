"""This module keeps an undo from doubling typing that has been put back. It does no I/O.

A command's hunk may have removed the user's lines along with others. Once those lines are back beside it, they become a
part of that hunk, so that its undo moves them into their old place.
"""

import bisect
from dataclasses import replace

from harness.workspace.changes.hunks import Hunk, Piece
from harness.workspace.changes.records import FileRecord
from harness.workspace.text import diff


def joined_to_hunks(record: FileRecord, before: str) -> FileRecord:
    """Returns `record` with the lines that its text has gained since `before` as parts of the hunks that took them."""
    pieces, shift = list(record.pieces), 0
    for start, end, lines in diff.hunks(before, record.text):
        first, shift = start + shift, shift + len(lines) - (end - start)
        last = first + len(lines)
        if start < end or not lines.strip() or any(each.start < last and first < each.end for each in pieces):
            continue
        if taker := next((each.hunk for each in record.pieces if _has_taken(each, first, last, record)), None):
            part = 1 + max(each.hunk.part + len(each.hunk.new) for each in pieces if each.hunk.id == taker.id)
            bisect.insort(pieces, Piece(first, last, Hunk(taker.id, "", lines, part=part)), key=lambda each: each[:2])
    return replace(record, pieces=tuple(pieces))


def _has_taken(piece: Piece, first: int, last: int, record: FileRecord) -> bool:
    """Returns whether a command's piece stands beside the lines from `first` to `last`, and has removed their like."""
    text, hunk = record.text, piece.hunk
    between = text[piece.end : first] if piece.end <= first else text[last : piece.start]
    if between.strip() or not piece.is_intact(text) or not record.authors[hunk.id].title:
        return False
    return f"\n{text[first:last]}" in f"\n{hunk.old}"
