"""This module holds the methods that show, apply, branch and discard the work of an isolated session."""

from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods import review
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.session.isolated.copy_work import CopyWork
from orca_daemon.wire import uris


async def apply(host: Host, params: orca.ApplyParams) -> orca.Applied:
    paths = [uris.to_path(each) or each for each in params.uris]
    applied, summary = await _work(host, params).apply(redo=params.redo, winner=params.overlaps, paths=paths)
    conflicts = [host.client.uri(each.path) for each in applied.left]
    return orca.Applied(applied=list(map(host.client.uri, applied.paths)), conflicts=conflicts, summary=summary)


async def diff(host: Host, params: orca.SessionRef) -> orca.CopyDiff:
    live = host.daemon.sessions.get(params.session_id)
    if not (live.copy_work if live else host.store.read(params.session_id).is_isolated):
        async with host.looking_at(params.session_id) as session:
            return orca.CopyDiff(files=[], diff=await review.whole_diff(session))
    session, work = host.session(params.session_id), _work(host, params)
    proposals = await work.proposals()
    files = [
        orca.ProposedFile(
            uri=host.client.uri(each.path),
            old_text=each.old,
            new_text=each.new,
            note=each.note or None,
            problem=each.problem or None,
            overlap=orca.Overlap(lines=each.lines(), base_text=each.base) if each.overlaps else None,
        )
        for each in proposals
    ]
    return orca.CopyDiff(files=files, diff=visible(session.workspace.secrets.mask(work.isolation.diff(proposals))))


async def branch(host: Host, params: orca.BranchParams) -> orca.Summary:
    title = next((each.title for each in host.store.summaries() if each.id == params.session_id), params.name)
    return orca.Summary(summary=await _work(host, params).keep_as_branch(params.name, title))


async def discard(host: Host, params: orca.SessionRef) -> None:
    _work(host, params)
    await host.discard(params.session_id)


def _work(host: Host, params: orca.SessionRef) -> CopyWork:
    if not (work := host.session(params.session_id).copy_work):
        raise UsageError("This session has no copy of its own: it works in the project itself.")
    return work


METHODS = {
    "orca/session/apply": Method(orca.ApplyParams, apply),
    "orca/session/diff": Method(orca.SessionRef, diff),
    "orca/session/branch": Method(orca.BranchParams, branch),
    "orca/session/discard": Method(orca.SessionRef, discard),
}
