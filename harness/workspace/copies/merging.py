"""This module works out what a file of the project becomes when the work of a copy is brought into it. The module does
no I/O.
"""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness.workspace.files.content import Content, is_same, kind_of, text_of
from harness.workspace.text.merge import GuardedLines, merged, restored

Side = Literal["mine", "theirs"]
"""`mine` is the side of the user, in the project, and `theirs` is that of the agent, in the copy."""


class Work(NamedTuple):
    """This is the history of one file that was changed in a copy. A content of None means that the file does not
    exist.
    """

    name: str
    versions: Sequence[Content | None]
    """The first version is what the copy began with. The later versions are what each apply has taken from the copy."""
    latest: Content | None
    is_readable: bool = True
    """This is false if a version is lost or too large to hold. The contents in `versions` and `latest` then mean
    nothing.
    """


class Carried(NamedTuple):
    content: Content | None
    """This is the content that the project's file should get."""
    taken: Content | None
    """This is the copy's file, without the parts that overlap what was done in the project."""
    overruled: Content | None = None
    """If the copy's side has won an overlap, this is the copy's file with the project's side in its place. An undo of
    the apply leads back to that, and the work then counts as undone.
    """


def carried(work: Work, present: Content | None, winner: Side | None = None) -> Carried:
    """Merges `work` into the project's file `present`. The merge brings in what is new since the last apply, and also
    what was applied earlier and has since been undone. Overlaps are left out, unless a `winner` settles them.
    """
    for before, after in itertools.pairwise(work.versions):
        present = _restored(before, after, present)
    base, latest = work.versions[-1], work.latest
    result = _merged(base, present, latest)
    if winner is None or is_same(result.taken, latest):
        return result
    if winner == "mine":
        return Carried(result.content, latest)
    # What merges cleanly is in both sides by now, so the lines that the copy still changes are those that overlap.
    won = _merged(result.taken, latest, result.content, "changed").content
    return Carried(won, latest, _merged(won, result.content, latest).content)


def _merged(
    base: Content | None, present: Content | None, latest: Content | None, guarded: GuardedLines = "rewritten"
) -> Carried:
    """Merges `latest` into `present`. By default, two rewrites of a line overlap: they seldom fit together."""
    if is_same(base, latest):
        return Carried(present, latest)
    if is_same(present, base) or is_same(present, latest):
        return Carried(latest, latest)
    if not (base and present and latest) or len({each.is_link for each in (base, present, latest)}) > 1:
        return Carried(present, base)
    mode = _merged_mode(base, present, latest)
    if base.data == latest.data or present.data in (base.data, latest.data):
        return Carried(Content(present.data if base.data == latest.data else latest.data, mode), latest)
    if not (texts := _texts(base, present, latest)):
        return Carried(present, base)
    text, accepted = merged(*texts, guarded=guarded)
    return Carried(_content(text, mode), latest if accepted is None else _content(accepted, latest.mode))


def _restored(before: Content | None, after: Content | None, present: Content | None) -> Content | None:
    """Returns `present` with every undone part of the change from `before` to `after` made again."""
    if is_same(present, before):
        return after
    if not (before and after and present and (texts := _texts(before, after, present))):
        return present
    return _content(restored(texts[0], texts[1], texts[2]), _merged_mode(before, present, after))


def _merged_mode(base: Content, present: Content, theirs: Content) -> int:
    return present.mode if kind_of(base.mode) == kind_of(theirs.mode) else theirs.mode


def _texts(*contents: Content) -> list[str]:
    """Returns the text of each content, or an empty list unless all of them are text."""
    texts = [text for each in contents if (text := text_of(each, "utf-8")) is not None]
    return texts if len(texts) == len(contents) else []


def _content(text: str, mode: int) -> Content:
    return Content(text.encode("utf-8", "surrogateescape"), mode)
