"""This module holds the methods that create, open, change and end sessions."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from harness.kernel import Message, RunError, UserMessage
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.review import undo_result
from orca_daemon.methods.table import Method
from orca_daemon.models import efforts
from orca_daemon.protocol import orca
from orca_daemon.session.events import usage_to_wire
from orca_daemon.session.prompts.file_mentions import mentions_in
from orca_daemon.session.review.comment_prompt import without_comments
from orca_daemon.session.session import Session
from orca_daemon.session.standing import standing_of
from orca_daemon.storage import store
from orca_daemon.storage.export import exported
from orca_daemon.storage.history import as_entered, is_prompt
from orca_daemon.wire import uris


async def new(host: Host, params: orca.NewSessionParams) -> orca.SessionRef:
    root = params.cwd and (uris.to_path(params.cwd) or params.cwd)
    session = host.new_session(root, params.mode, is_isolated=params.isolated)
    if session.copy_work:
        try:
            await session.copy_work.isolation.make()
        except BaseException:
            await uninterrupted(host.close_session(session.id))
            raise
    return orca.SessionRef(session_id=session.id)


async def configure(host: Host, params: orca.ConfigureParams) -> None:
    changes = params.model_dump(exclude_none=True, exclude={"session_id", "effort"})
    if params.effort:
        changes |= efforts.as_change(params.effort)
    await host.session(params.session_id).configure(changes)


async def compact(host: Host, params: orca.CompactParams) -> None:
    await host.session(params.session_id).compact(params.focus)


async def list_sessions(host: Host, params: orca.ListParams) -> orca.ListResult:
    roots = None if params.all else host.roots()
    found = [each for each in await host.headings() if roots is None or each.is_within(roots)]
    await host.daemon.closings_done()  # only then is it known whether a session's copy stays
    copies, dormant, listed = host.unapplied_copies(), await host.with_nothing_to_show(), []
    for each in found:
        standing, label = standing_of(
            each.id, host.daemon.sessions.get(each.id), copies, host.store, is_dormant=each.id in dormant
        )
        listed.append(
            orca.SessionSummary(
                session_id=each.id,
                title=visible(each.title),
                updated_at=store.timestamp(each.modified),
                cwd=each.root,
                isolated=each.is_isolated,
                standing=standing,
                standing_label=label,
            )
        )
    return orca.ListResult(sessions=listed)


async def open_session(host: Host, params: orca.OpenParams) -> dict[str, object]:
    is_stored = params.session_id not in host.daemon.sessions or host.session(params.session_id).log.has_records
    ahead = await host.store.read_ahead(params.session_id) if is_stored else None
    await host.daemon.released(params.session_id)
    session, mode = host.session(params.session_id, ahead), None
    session.subscribers.add(host.sender)
    await asyncio.sleep(0.001)  # keystrokes get in between taking up a long session and replaying it
    with suppress(RunError):  # a broken config does not keep a session from being read
        await session.settings.look_up_model()
        mode = session.settings.current.mode
    return {
        "events": session.replay(host.sender, ahead, is_summary=params.summary),
        "mode": mode,
        "model": session.settings.model_name,
        "running": session.is_running,
        "cwd": session.project.root,
        "copyRoot": session.workspace.root if session.copy_work else None,
        "usage": usage_to_wire(session.events.usage),
        "state": host.state_of(session),
        "draft": _draft(host, session),
    }


def _draft(host: Host, session: Session) -> dict[str, object] | None:
    """Returns what was written for the session and not sent, but for what other windows are still writing."""
    if not session.log.has_records:
        session.drafts.adopt_orphan(host.daemon.sessions)
    draft = session.drafts.hand_to(host.sender, session.subscribers.watchers)
    return None if draft.is_empty else draft._asdict()


async def rewind(host: Host, params: orca.RewindParams) -> orca.Rewound:
    session = host.session(params.session_id)
    prompt = _prompt_after(session.transcript.messages, params.keep_prompts, session.workspace)
    undone, not_undone = await session.rewind(params.keep_prompts, params.undo_files, params.include_uncertain)
    session.tell_of_rebuild(but=host.sender)
    return orca.Rewound(**dict(undo_result(host, session.workspace.files, undone, not_undone)), prompt=prompt)


async def preview_rewind(host: Host, params: orca.RewindPreviewParams) -> orca.RewindPreview:
    session = host.session(params.session_id)
    undone, not_undone = await session.preview_rewind(params.keep_prompts)
    files = sorted(undone.paths)
    summary = (
        f"An undo would change {paths.named(session.workspace.root, files)}."
        if files
        else "An undo would ask about the files that changed while commands ran."
        if undone.uncertain
        else "An undo would change no file."
    )
    return orca.RewindPreview(uris=list(map(host.client.uri, files)), summary=visible(summary), not_undone=not_undone)


async def fork(host: Host, params: orca.ForkParams) -> orca.Forked:
    made, kept = host.fork(params.session_id, params.keep_prompts), params.keep_prompts
    if kept is None:
        return orca.Forked(session_id=made, prompt=None)
    async with host.looking_at(made) as session:
        prompt = _prompt_after(host.store.read(params.session_id).messages(), kept, session.workspace)
    return orca.Forked(session_id=made, prompt=prompt)


def _prompt_after(messages: Sequence[Message], count: int, workspace: Workspace) -> orca.WithdrawnPrompt | None:
    """Returns the prompt that follows the first `count`, joined with the steering that the user added to its run."""
    typed = [each for each in messages if isinstance(each, UserMessage) and each.kind in ("prompt", "steer")]
    starts = [index for index, each in enumerate(typed) if is_prompt(each)][count:]
    if not starts:
        return None
    parts = [as_entered(each) for each in typed[starts[0] : starts[1] if starts[1:] else None]]
    text = "\n".join(filter(None, (without_comments(each["text"]) for each in parts)))  # comments wait on their lines
    named = mentions_in(text, workspace).attachments  # these go again for as long as the text names them
    attachments = [attachment for each in parts for attachment in each["attachments"] if attachment not in named]
    return orca.WithdrawnPrompt.model_validate(parts[0] | {"text": text, "attachments": attachments})


async def rename(host: Host, params: orca.RenameParams) -> None:
    host.rename(params.session_id, params.title)


async def export(host: Host, params: orca.SessionRef) -> orca.Exported:
    session = host.daemon.sessions.get(params.session_id)
    if session and not session.log.has_records:
        raise UsageError("This session has no prompt yet.")
    text, _ = await asyncio.to_thread(exported, host.store, params.session_id)
    return orca.Exported(text=text)


async def close(host: Host, params: orca.CloseParams) -> None:
    if params.when_idle and params.session_id in host.daemon.sessions:
        host.hide(params.session_id)
        await host.daemon.tidy()
    else:
        await host.close_session(params.session_id)


async def delete(host: Host, params: orca.DeleteParams) -> None:
    await host.delete(params.session_id, discard=params.discard)


METHODS = {
    "orca/session/new": Method(orca.NewSessionParams, new),
    "orca/session/configure": Method(orca.ConfigureParams, configure),
    "orca/session/compact": Method(orca.CompactParams, compact),
    "orca/session/list": Method(orca.ListParams, list_sessions),
    "orca/session/open": Method(orca.OpenParams, open_session),
    "orca/session/rewind": Method(orca.RewindParams, rewind),
    "orca/session/previewRewind": Method(orca.RewindPreviewParams, preview_rewind),
    "orca/session/fork": Method(orca.ForkParams, fork),
    "orca/session/rename": Method(orca.RenameParams, rename),
    "orca/session/export": Method(orca.SessionRef, export),
    "orca/session/close": Method(orca.CloseParams, close),
    "orca/session/delete": Method(orca.DeleteParams, delete),
}
