"""This module holds the `orca/review/*` methods, which list, keep, undo and redo the agent's changes."""

import os
from collections import defaultdict
from functools import partial

from harness.kernel import ToolError
from harness.workspace.changes.listing import Change
from harness.workspace.changes.redo import UndoneFile
from harness.workspace.changes.review import Undone
from harness.workspace.files import paths
from harness.workspace.files.files import Files
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text import diff
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods import change_rows, comments
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.comments import CommitMessage
from orca_daemon.session.review import commit_message, reports
from orca_daemon.session.review.git_changes import GitChanges
from orca_daemon.session.session import Session
from orca_daemon.storage import store
from orca_daemon.wire import uris


async def list_changes(host: Host, params: orca.ReviewListParams) -> orca.ReviewListResult:
    path = uris.required_path(params.uri) if params.uri else None
    async with host.looking_at(params.session_id) as session:
        changes, groups = await change_rows.listed(
            host, session.id, session.changes, path, params.diffs, params.summary
        )
        can_redo = session.changes.can_redo
    for session_id, others in await host.unreviewed() if params.all else ():
        if session_id != params.session_id:
            more, more_groups = await change_rows.listed(host, session_id, others, path, params.diffs, params.summary)
            changes, groups = changes + more, groups + more_groups
    return orca.ReviewListResult(changes=changes, groups=groups, can_redo=can_redo)


async def original(host: Host, params: orca.OriginalParams) -> orca.Original:
    path = uris.required_path(params.uri)
    async with host.looking_at(params.session_id) as session:
        return orca.Original(text=await session.changes.original(path))


async def keep(host: Host, params: orca.ReviewParams) -> orca.Conflicts:
    await host.session(params.session_id).changes.keep(_ids(params))
    return orca.Conflicts(conflicts=[])


async def undo(host: Host, params: orca.UndoParams) -> orca.UndoResult:
    session = host.session(params.session_id)
    ids = _ids(params)
    reason = await comments.add_reason(session, ids or (), params.because) if params.because.strip() else None
    undone = await session.changes.undo(ids, params.force, params.include_uncertain)
    if reason:
        comments.note_undo(session, *reason, undone)
    return undo_result(host, session.project.files, undone, reports.left_by_undo(session.project.root, undone))


def undo_result(host: Host, files: Files, undone: Undone, not_undone: list[str]) -> orca.UndoResult:
    root, by_path = files.root, defaultdict[str, list[str]](list)
    for change in undone.uncertain:
        by_path[change.path].append(str(change.id))
    mask, offer = host.services.secrets.mask, reports.offer(root, undone)
    return orca.UndoResult(
        conflicts=[str(each.id) for each in undone.conflicts],
        summary=reports.done_by_undo(files, undone),
        not_undone=[*map(mask, not_undone)],
        uncertain=[
            orca.UncertainFile(uri=host.client.uri(path), label=visible(paths.named(root, [path])), change_ids=ids)
            for path, ids in by_path.items()
        ],
        offer=offer and mask(offer),
    )


async def redo(host: Host, params: orca.SessionRef) -> orca.Redone:
    session = host.session(params.session_id)
    if (redone := await session.changes.redo()) is None:
        raise UsageError("There is no undo to redo.")
    done, left = redone
    return orca.Redone(
        left=[*map(host.client.uri, sorted(left))], summary=reports.done_by_redo(session.project.root, done, left)
    )


async def list_undone(host: Host, params: orca.SessionRef) -> orca.UndoneFiles:
    async with host.looking_at(params.session_id) as session:
        files, root = await session.changes.undone_files(), session.project.root
    return orca.UndoneFiles(
        files=[
            orca.UndoneFile(
                undone_id=_undone_id(each),
                uri=host.client.uri(each.path),
                label=visible(f"{paths.named(root, [each.path])}, {each.effect} by an undo"),
                undone_at=store.timestamp(each.undone_at) if each.undone_at else None,
            )
            for each in files
        ]
    )


async def bring_back(host: Host, params: orca.BringBackParams) -> orca.BroughtBack:
    session = host.session(params.session_id)
    files, label = await session.changes.undone_files(), session.workspace.files.label
    if (undone := next((each for each in files if _undone_id(each) == params.undone_id), None)) is None:
        raise UsageError("That has been brought back already.")
    try:
        path = await session.changes.bring_back(undone)
    except ToolError as error:
        raise UsageError(error.problem) from None
    if path is None:
        raise UsageError(f"{visible(label(undone.path))} has changed since, and the undo replaced none of its content.")
    said = f"{label(path)} is as it was before the undo."
    if path != undone.path:
        said = f"{label(undone.path)} has changed since the undo, so its old content is in {label(path)}."
    return orca.BroughtBack(uri=host.client.uri(path), summary=visible(said))


async def draft_commit_message(host: Host, params: orca.SessionRef) -> CommitMessage:
    session = host.session(params.session_id)
    model, messages = await session.settings.model(await session.settings.for_run()), session.transcript.messages
    files, emit = session.project.files, session.events.emit
    # An editor that `git commit -a` has started is told of the index with all that the commit takes.
    index = host.services.environment.get("GIT_INDEX_FILE")
    git = GitChanges(files, session.workspace.conceals, index if os.path.isabs(index) else "")
    drafted = await commit_message.draft(model, git, session.workspace, session.changes, messages, emit)
    return CommitMessage(message=drafted.message, about=drafted.about, root_uri=host.client.uri(files.root))


async def changes_of(
    host: Host, session: Session, path: str | None = None, *, diffs: bool = False
) -> list[orca.Change]:
    return (await change_rows.listed(host, session.id, session.changes, path, diffs))[0]


async def whole_diff(session: Session) -> str:
    """Returns the diff of all unreviewed changes, file by file. It is meant to be read, and is not a patch."""
    by_path: defaultdict[str, list[Change]] = defaultdict(list)
    for change in await session.changes.listed():
        by_path[change.path].append(change)
    parts, label = [], session.workspace.files.label
    for path, listed in by_path.items():
        notes = [each.note or (f"moved from {label(each.source)}" if each.source else "") for each in listed]
        parts.append(label(path) + "".join(f" ({note})" for note in notes if note))
        parts += (each.old.removesuffix("\n") for each in listed if each.kind == "typing")
        changes = [each for each in listed if each.kind not in ("typing", "ignored", "git")]
        if changes and (old := await session.changes.original(path)) is not None:
            is_deleted = any(each.kind == "delete" for each in changes)
            new = "" if is_deleted else max((each.text for each in changes), key=len)
            parts.append(await threaded_if_large(len(old), partial(diff.unified, old, new)))
    return visible(session.workspace.secrets.mask("\n".join(filter(None, parts))))


def _undone_id(undone: UndoneFile) -> str:
    return f"{undone.undo}-{undone.number}"


def _ids(params: orca.ReviewParams) -> set[int] | None:
    return None if params.change_ids is None else set(map(int, params.change_ids))


METHODS = {
    "orca/review/list": Method(orca.ReviewListParams, list_changes),
    "orca/review/original": Method(orca.OriginalParams, original),
    "orca/review/keep": Method(orca.ReviewParams, keep),
    "orca/review/undo": Method(orca.UndoParams, undo),
    "orca/review/commitMessage": Method(orca.SessionRef, draft_commit_message),
    "orca/review/redo": Method(orca.SessionRef, redo),
    "orca/review/undone": Method(orca.SessionRef, list_undone),
    "orca/review/bringBack": Method(orca.BringBackParams, bring_back),
}
