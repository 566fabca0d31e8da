"""The `orca/session/*` methods."""

from orca_daemon.host import uris
from orca_daemon.host.host import Host, UsageError
from orca_daemon.host.prompts import Prompt
from orca_daemon.host.wire import WireEvent
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca


async def new(host: Host, params: orca.NewSessionParams) -> orca.SessionRef:
    root = params.cwd and (uris.to_path(params.cwd) or params.cwd)
    return orca.SessionRef(session_id=host.new_session(root, params.mode).id)


async def prompt(host: Host, params: orca.PromptParams) -> WireEvent:
    session = host.session(params.session_id)
    if not params.text.strip() and not params.attachments:
        raise UsageError("text: the prompt is empty")
    given = params.model_dump(by_alias=True, exclude_none=True)
    return await session.prompt(Prompt(params.text, given["attachments"], given.get("active")))


async def cancel(host: Host, params: orca.SessionRef) -> None:
    host.session(params.session_id).cancel()


async def configure(host: Host, params: orca.ConfigureParams) -> None:
    await host.session(params.session_id).configure(params.model_dump(exclude_none=True, exclude={"session_id"}))


METHODS = {
    "orca/session/configure": Method(orca.ConfigureParams, configure),
    "orca/session/new": Method(orca.NewSessionParams, new),
    "orca/session/prompt": Method(orca.PromptParams, prompt),
    "orca/session/cancel": Method(orca.SessionRef, cancel),
}
