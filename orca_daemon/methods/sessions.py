"""The `orca/session/*` methods."""

import asyncio
from contextlib import suppress

from harness.kernel import RunError
from orca_daemon.host import uris
from orca_daemon.host.errors import UsageError
from orca_daemon.host.feed import usage_to_wire
from orca_daemon.host.history import store
from orca_daemon.host.history.export import exported
from orca_daemon.host.host import Host
from orca_daemon.host.prompts import Prompt
from orca_daemon.host.wire import WireEvent
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty


async def new(host: Host, params: orca.NewSessionParams) -> orca.SessionRef:
    root = params.cwd and (uris.to_path(params.cwd) or params.cwd)
    return orca.SessionRef(session_id=host.new_session(root, params.mode).id)


async def prompt(host: Host, params: orca.PromptParams) -> WireEvent:
    session = host.session(params.session_id)
    if not params.text.strip() and not params.attachments:
        raise UsageError("text: the prompt is empty")
    given = params.model_dump(by_alias=True, exclude_none=True)
    return await session.prompt(
        Prompt(params.text, given["attachments"], given.get("active"), params.mentions, params.edit_in_place)
    )


async def steer(host: Host, params: orca.SteerParams) -> None:
    if not params.text.strip():
        raise UsageError("text: it is empty")
    host.session(params.session_id).steer(params.text)


async def cancel(host: Host, params: orca.SessionRef) -> None:
    host.session(params.session_id).cancel()


async def configure(host: Host, params: orca.ConfigureParams) -> None:
    await host.session(params.session_id).configure(params.model_dump(exclude_none=True, exclude={"session_id"}))


async def compact(host: Host, params: orca.SessionRef) -> None:
    await host.session(params.session_id).compact()


async def list_sessions(host: Host, params: orca.ListParams) -> orca.ListResult:
    roots = None if params.all else host.roots()
    found = await asyncio.to_thread(lambda: [s for s in store.summaries() if roots is None or s.is_within(roots)])
    listed = [
        orca.SessionSummary(
            session_id=each.id, title=each.title, updated_at=store.timestamp(each.modified), cwd=each.root
        )
        for each in found
    ]
    return orca.ListResult(sessions=listed)


async def list_prompts(host: Host, params: Empty) -> orca.PromptList:
    return orca.PromptList(prompts=await asyncio.to_thread(store.recent_prompts, host.roots()))


async def open_session(host: Host, params: orca.SessionRef) -> dict[str, object]:
    session, mode, model = host.session(params.session_id), None, None
    with suppress(RunError):  # a broken config does not keep a session from being read
        settings, _ = await host.services.discovery.completed(session.choices.reload().settings)
        mode, model = settings.mode, settings.model
    state = {"mode": mode, "model": model, "running": session.is_running, "cwd": session.desk.workspace.root}
    return {"events": session.replay(), **state, "usage": usage_to_wire(session.feed.usage)}


async def rewind(host: Host, params: orca.RewindParams) -> orca.Conflicts:
    left = await host.session(params.session_id).rewind(params.keep_prompts, params.undo_files)
    return orca.Conflicts(conflicts=list(map(str, left)))


async def fork(host: Host, params: orca.ForkParams) -> orca.SessionRef:
    return orca.SessionRef(session_id=host.fork(params.session_id, params.keep_prompts))


async def rename(host: Host, params: orca.RenameParams) -> None:
    host.rename(params.session_id, params.title)


async def export(host: Host, params: orca.SessionRef) -> orca.Exported:
    session = host.sessions.get(params.session_id)
    if session and not session.log.has_records:
        raise UsageError("This session has no prompt yet.")
    text, _ = await asyncio.to_thread(exported, params.session_id, bool(session and session.is_running))
    return orca.Exported(text=text)


async def close(host: Host, params: orca.SessionRef) -> None:
    await host.close_session(params.session_id)


async def delete(host: Host, params: orca.SessionRef) -> None:
    await host.delete(params.session_id)


METHODS = {
    "orca/prompt/list": Method(Empty, list_prompts),
    "orca/session/new": Method(orca.NewSessionParams, new),
    "orca/session/prompt": Method(orca.PromptParams, prompt),
    "orca/session/steer": Method(orca.SteerParams, steer),
    "orca/session/cancel": Method(orca.SessionRef, cancel),
    "orca/session/configure": Method(orca.ConfigureParams, configure),
    "orca/session/compact": Method(orca.SessionRef, compact),
    "orca/session/list": Method(orca.ListParams, list_sessions),
    "orca/session/open": Method(orca.SessionRef, open_session),
    "orca/session/rewind": Method(orca.RewindParams, rewind),
    "orca/session/fork": Method(orca.ForkParams, fork),
    "orca/session/rename": Method(orca.RenameParams, rename),
    "orca/session/export": Method(orca.SessionRef, export),
    "orca/session/close": Method(orca.SessionRef, close),
    "orca/session/delete": Method(orca.SessionRef, delete),
}
