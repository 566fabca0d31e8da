"""This module puts off working out a file's hunks until somebody needs them. It does no I/O.

A command that sweeps over a project leaves each file with one coarse hunk, which replaces its whole text. That is
enough to keep or undo the file's change. Before the change is shown, or the text changes again, the hunk is refined
into those that an edit would have had. A block of ids is set aside for them, so they get the same ids whenever that
happens.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from harness.workspace.changes import hunks
from harness.workspace.changes.hunks import Hunk, Piece
from harness.workspace.changes.records import Author, FileRecord
from harness.workspace.text import diff
from harness.workspace.text.merge import is_reformatted
from harness.workspace.text.strings import Splice

MAX_HUNKS = 2000
BLOCK = MAX_HUNKS + 1
"""A block has this many ids, and begins at a multiple of this number with the id of the coarse hunk."""


def with_whole_edit(record: FileRecord, text: str, id: int, author: Author) -> FileRecord:
    """Returns an empty `record` with one coarse hunk that gives it the new `text`."""
    piece = Piece(0, len(text), Hunk(id, record.text, text))
    return replace(record, text=text, pieces=(piece,), authors={id: author}, kept=frozenset(), coarse_id=id)


def refined(record: FileRecord) -> FileRecord:
    """Returns `record` with its coarse hunk, if it has one, replaced by the smallest hunks."""
    if not record.is_coarse:
        return record
    old, whole = record.pieces[0].hunk.old, record.coarse_id
    splices = splices_between(old, record.text)
    ids = range(whole + 1, whole + 1 + len(splices))
    author = record.authors[whole]._replace(is_layout=is_reformatted(old, record.text))
    return replace(
        record,
        pieces=hunks.recorded((), old, splices, ids.start),
        authors={id: each for id, each in record.authors.items() if id != whole} | dict.fromkeys(ids, author),
        kept=record.kept.union(ids) - {whole} if whole in record.kept else record.kept,
    )


def refinements(record: FileRecord, ids: Collection[int]) -> set[int]:
    """Returns the ids that the record's coarse hunk has been refined into, if it is among `ids`."""
    return {id for id in record.authors if id - id % BLOCK == record.coarse_id} if record.coarse_id in ids else set()


def to_refine(records: Iterable[FileRecord], ids: Collection[int]) -> list[FileRecord]:
    """Returns the records whose coarse hunk will have one of `ids` among its parts. An earlier daemon has
    shown those.
    """
    blocks = {id - id % BLOCK for id in ids if id % BLOCK}
    return [record for record in records if record.is_coarse and record.coarse_id in blocks]


def splices_between(old: str, new: str) -> list[Splice]:
    """Returns the splices that turn `old` into `new`, joined into one if there are more than anyone would review. Every
    hunk adds to the cost of each keystroke.
    """
    splices = diff.in_clauses(old, diff.hunks(old, new))
    if len(splices) <= MAX_HUNKS:
        return splices
    start, end = splices[0].start, splices[-1].end
    return [Splice(start, end, new[start : len(new) - (len(old) - end)])]
