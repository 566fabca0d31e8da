"""This module holds the `orca/review/*` methods, which list, keep, undo and redo the agent's changes."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from harness.workspace.changes.listing import Change
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import diff
from harness.workspace.text.strings import Splice
from orca_daemon.common.errors import UsageError
from orca_daemon.common.notices import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.protocol import lsp, orca
from orca_daemon.session.review.changes import MANY_FILES
from orca_daemon.session.session import Session
from orca_daemon.wire import uris
from orca_daemon.wire.rope import Rope

_WORD_GAP = 2
_LINE_REACH = 500  # characters of a very long line that are shown on each side of a change


async def list_changes(host: Host, params: orca.ReviewListParams) -> orca.ReviewListResult:
    path = _path(params.uri) if params.uri else None
    async with host.looking_at(params.session_id) as session:
        changes = await changes_of(host, session, path, diffs=params.diffs)
        can_redo = session.changes.can_redo
    for session_id, others in await host.unreviewed() if params.all else ():
        if session_id != params.session_id:
            changes += await _wired(host, session_id, await others.listed(path), params.diffs)
    return orca.ReviewListResult(changes=changes, groups=_groups(changes), can_redo=can_redo)


async def original(host: Host, params: orca.OriginalParams) -> orca.Original:
    path = _path(params.uri)
    async with host.looking_at(params.session_id) as session:
        return orca.Original(text=await session.changes.original(path))


async def keep(host: Host, params: orca.ReviewParams) -> orca.Conflicts:
    await host.session(params.session_id).changes.keep(_ids(params))
    return orca.Conflicts(conflicts=[])


async def undo(host: Host, params: orca.UndoParams) -> orca.Conflicts:
    changes, ids = host.session(params.session_id).changes, _ids(params)
    return orca.Conflicts(conflicts=list(map(str, await changes.undo(ids, params.force))))


async def redo(host: Host, params: orca.SessionRef) -> orca.Redone:
    if (left := await host.session(params.session_id).changes.redo()) is None:
        raise UsageError("There is no undo to redo.")
    return orca.Redone(left=list(map(host.client.uri, left)))


async def changes_of(
    host: Host, session: Session, path: str | None = None, *, diffs: bool = False
) -> list[orca.Change]:
    return await _wired(host, session.id, await session.changes.listed(path), diffs)


async def whole_diff(session: Session) -> str:
    """Returns the diff of all unreviewed changes, file by file. It is meant to be read, and is not a patch."""
    by_path: defaultdict[str, list[Change]] = defaultdict(list)
    for change in await session.changes.listed():
        by_path[change.path].append(change)
    parts, label = [], session.workspace.files.label
    for path, changes in by_path.items():
        notes = [each.note or (f"moved from {label(each.source)}" if each.source else "") for each in changes]
        parts.append(label(path) + "".join(f" ({note})" for note in notes if note))
        if (old := await session.changes.original(path)) is not None:
            is_deleted = any(each.kind == "delete" for each in changes)
            new = "" if is_deleted else max((each.text for each in changes), key=len)
            parts.append(await threaded_if_large(len(old), partial(diff.unified, old, new)))
    return visible(session.workspace.secrets.mask("\n".join(filter(None, parts))))


def _is_undone_with_all(change: Change) -> bool:
    return change.kind != "git" and not change.author.is_uncertain


def _path(uri: str) -> str:
    if (path := uris.to_path(uri)) is None:
        raise UsageError("uri: must be a file or an untitled buffer")
    return path


async def _wired(host: Host, session_id: str, changes: list[Change], diffs: bool) -> list[orca.Change]:
    spelled = {
        path: host.client.uri(path) for path in {path for each in changes for path in (each.path, each.source)} if path
    }
    size = sum({each.path: len(each.text) for each in changes}.values()) + 100 * len(changes)
    return await threaded_if_large(size, lambda: _rows(host, session_id, changes, diffs, spelled.__getitem__))


def _rows(
    host: Host, session_id: str, changes: list[Change], diffs: bool, uri: Callable[[str], str]
) -> list[orca.Change]:
    listed = []
    text, rope = "", Rope.of("")
    for change in changes:
        if change.text is not text:
            text, rope = change.text, Rope.of(change.text)
        listed.append(
            orca.Change(
                session_id=session_id,
                change_id=str(change.id),
                kind=change.kind,
                uri=uri(change.path),
                range=lsp.Range.model_validate(rope.range(change.start, change.start + len(change.new))),
                old_text=change.old,
                new_text=change.new,
                conflict=change.conflict,
                old_uri=change.source and uri(change.source),
                diff=visible(_diff(change)) if diffs else None,
                words=_words(change, rope) if diffs and change.kind == "edit" else None,
                call_id=change.author.call_id,
                command=visible(host.services.secrets.mask(change.author.title)) or None,
                uncertain=change.author.is_uncertain,
                undone_with_all=_is_undone_with_all(change),
                note=visible(change.note) or None,
            )
        )
    return listed


def _groups(changes: list[orca.Change]) -> list[orca.ChangeGroup]:
    by_call: defaultdict[tuple[str, str, str], list[orca.Change]] = defaultdict(list)
    for change in changes:
        if change.command and change.kind != "git":
            by_call[change.session_id, change.call_id, change.command].append(change)
    return [
        orca.ChangeGroup(
            session_id=session_id,
            call_id=call_id,
            title=title,
            file_count=count,
            change_ids=[each.change_id for each in own],
        )
        for (session_id, call_id, title), own in by_call.items()
        if (count := len({each.uri for each in own})) >= MANY_FILES
    ]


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


def _ids(params: orca.ReviewParams) -> set[int] | None:
    return None if params.change_ids is None else set(map(int, params.change_ids))


METHODS = {
    "orca/review/list": Method(orca.ReviewListParams, list_changes),
    "orca/review/original": Method(orca.OriginalParams, original),
    "orca/review/keep": Method(orca.ReviewParams, keep),
    "orca/review/undo": Method(orca.UndoParams, undo),
    "orca/review/redo": Method(orca.SessionRef, redo),
}
