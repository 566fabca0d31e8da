"""This module turns changes into the rows and groups that clients show."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from harness.workspace.changes.listing import Change
from harness.workspace.changes.records import Author
from harness.workspace.changes.review import IsShown
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import diff
from harness.workspace.text.strings import Splice
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.protocol import lsp, orca
from orca_daemon.session.review.changes import MANY_FILES, Changes
from orca_daemon.wire.rope import Rope

_WORD_GAP = 2
_LINE_REACH = 500  # characters of a very long line that are shown on each side of a change


async def listed(
    host: Host, session_id: str, of_session: Changes, path: str | None, diffs: bool, summary: bool = False
) -> tuple[list[orca.Change], list[orca.ChangeGroup]]:
    """Returns a session's changes to all files, or to the file at `path`, and their groups. A `summary` has only
    the files in view in full.
    """
    is_shown: IsShown = await of_session.in_view() if summary and not path else lambda path: True
    changes = await of_session.listed(path, is_shown)
    is_only_text = all(each.kind == "edit" and not (each.note or each.author.needs_naming) for each in changes)
    held_back = set[int]() if is_only_text else await of_session.held_back()
    spelled = {
        path: host.client.uri(path) for path in {path for each in changes for path in (each.path, each.source)} if path
    }
    size = sum({each.path: len(each.text) for each in changes}.values()) + 100 * len(changes)
    return await threaded_if_large(
        size,
        lambda: (
            _rows(host, session_id, changes, diffs, spelled.__getitem__, held_back, is_shown),
            _groups(host, session_id, changes),
        ),
    )


def _rows(
    host: Host,
    session_id: str,
    changes: list[Change],
    diffs: bool,
    uri: Callable[[str], str],
    held_back: set[int],
    is_shown: IsShown,
) -> list[orca.Change]:
    rows = []
    text, rope = "", Rope.of("")
    for change in changes:
        if is_brief := not (change.is_remark or is_shown(change.path)):
            start = lsp.Position(line=change.text.count("\n", 0, change.start), character=0)
            place = lsp.Range(start=start, end=start)
        else:
            if change.text is not text:
                text, rope = change.text, Rope.of(change.text)
            place = lsp.Range.model_validate(rope.range(change.start, change.start + len(change.new)))
        rows.append(
            orca.Change(
                session_id=session_id,
                change_id=str(change.id),
                kind=change.kind,
                uri=uri(change.path),
                range=place,
                old_text="" if is_brief else change.old,
                new_text="" if is_brief else change.new,
                conflict=change.conflict,
                old_uri=change.source and uri(change.source),
                diff=visible(_diff(change)) if diffs and not is_brief else None,
                words=_words(change, rope) if diffs and not is_brief and change.kind == "edit" else None,
                call_id=change.author.call_id,
                command=visible(host.services.secrets.mask(change.author.title)) or None,
                uncertain=change.author.is_uncertain and change.kind != "typing",
                undone_with_all=not (change.is_remark or change.author.is_uncertain or change.ids & held_back),
                note=visible(change.note) or None,
                is_brief=is_brief,
            )
        )
    return rows


def _groups(host: Host, session_id: str, changes: list[Change]) -> list[orca.ChangeGroup]:
    under: defaultdict[_Call, list[Change]] = defaultdict(list)
    first_parts: defaultdict[_Call, dict[int, tuple[str, int]]] = defaultdict(dict)
    for change in changes:
        if not change.is_remark and not change.author.ignored_in and not change.author.needs_naming:
            under[_Call.of(change.author)].append(change)
            for id in sorted(change.ids):
                first_parts[_Call.of(change.authors[id])].setdefault(change.id, (change.path, id))
    return [
        orca.ChangeGroup(
            session_id=session_id,
            call_id=call.id,
            title=visible(
                host.services.secrets.mask(f"Changed while `{call.title}` ran" if call.is_uncertain else call.title)
            ),
            file_count=count,
            change_ids=[str(each.id) for each in under[call]],
            undo_ids=[str(id) for _, id in parts.values()],
            uncertain=call.is_uncertain,
            folded=len({each.path for each in under[call]}) >= MANY_FILES,
        )
        for call, parts in first_parts.items()
        if call.title
        and ((count := len({path for path, _ in parts.values()})) > 1 or (call.is_uncertain and under[call]))
    ]


class _Call(NamedTuple):
    id: str
    title: str
    is_uncertain: bool

    @staticmethod
    def of(author: Author) -> "_Call":
        return _Call(author.call_id, author.title or author.tool, author.is_uncertain)


def _words(change: Change, rope: Rope) -> list[orca.Word]:
    """Returns the words that differ within a change. Parts with next to nothing between them are joined, which is
    easier to read.
    """
    parts: list[tuple[int, int, int, int]] = []
    growth = 0
    for start, end, new in diff.refined(change.old, [Splice(0, len(change.old), change.new)]):
        part = start, end, start + growth, start + growth + len(new)
        growth += len(new) - (end - start)
        if parts and len(change.old[parts[-1][1] : start].strip(" ")) < _WORD_GAP:
            part = (earlier := parts.pop())[0], end, earlier[2], part[3]
        parts.append(part)
    return [
        orca.Word(
            range=lsp.Range.model_validate(rope.range(change.start + first, change.start + last)),
            old_text=change.old[start:end],
            shown_old_text=visible(change.old[start:end].replace("\r\n", "\n").removesuffix("\r")),
        )
        for start, end, first, last in parts
    ]


def _diff(change: Change) -> str:
    text, end = change.text, change.start + len(change.new)
    before = text[max(change.start - _LINE_REACH, 0) : change.start].rpartition("\n")[2]
    after = "".join(text[end : end + _LINE_REACH].partition("\n")[:2])
    rows = diff.unified(before + change.old + after, before + change.new + after, context=0).split("\n")
    return "\n".join(row for row in rows if not row.startswith("@@"))
