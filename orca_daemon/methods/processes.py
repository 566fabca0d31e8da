"""This module holds the `orca/process/*` methods, which list, read, open and stop a session's background processes."""

import asyncio
import re
from contextlib import suppress

from harness.workspace.processes.background import BackgroundProcess
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.session.session import Session
from orca_daemon.storage import store

WAIT_SECONDS = 20
MAX_OUTPUT_BYTES = 200_000

_GATHERING_SECONDS = 0.05
_LOCAL_ADDRESS = re.compile(
    r"(https?)://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d{2,5})(/[\w/.?=&%-]*)?", re.ASCII
)


async def list_processes(host: Host, params: orca.SessionRef) -> orca.ProcessList:
    async with host.looking_at(params.session_id) as session:
        processes = list(session.processes.values())
    listed = [
        orca.Process(
            process_id=each.id,
            command=visible(each.command),
            started_at=store.timestamp(each.started_at),
            running=each.is_running,
            exit_code=each.code,
        )
        for each in processes
    ]
    return orca.ProcessList(processes=listed)


async def output(host: Host, params: orca.ProcessOutputParams) -> orca.ProcessOutput:
    async with host.looking_at(params.session_id) as session:
        process = _process(session, params)
    if params.wait and process.is_running and process.size <= params.after:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.news(), WAIT_SECONDS)
        await asyncio.sleep(_GATHERING_SECONDS)
    text = visible(process.text_from(max(params.after, process.size - MAX_OUTPUT_BYTES)))
    return orca.ProcessOutput(
        text=text, end=process.size, ending=None if process.is_running else visible(process.ending())
    )


async def stop(host: Host, params: orca.ProcessRef) -> None:
    await uninterrupted(_process(host.session(params.session_id), params).stop("the user"))


async def open_servers(host: Host, params: orca.SessionRef) -> orca.Servers:
    """Lets the user's browser reach the session's servers, and returns their addresses. Those that a process has
    printed come first.
    """
    session = host.session(params.session_id)
    running = [each for each in session.processes.values() if each.is_running]
    printed = [found for each in reversed(running) for found in _LOCAL_ADDRESS.finditer(each.text_from(0)[:100_000])]
    try:
        ports = session.checkout.sandboxing.open_servers()
    except OSError as error:
        raise UsageError(f"Cannot open a port: {error.strerror}.") from None
    urls = {int(each[2]): f"{each[1]}://localhost:{{}}{each[3] or '/'}" for each in reversed(printed)}
    if any(each.confinement.access in ("network", "full") for each in running):
        ports = {port: port for port in urls} | ports
    if not ports:
        raise UsageError("No server of this chat is listening.")
    first = sorted(ports, key=lambda port: port not in urls)
    return orca.Servers(urls=[urls.get(port, "http://localhost:{}/").format(ports[port]) for port in first])


def _process(session: Session, params: orca.ProcessRef) -> BackgroundProcess:
    if (process := session.processes.get(params.process_id)) is None:
        raise UsageError(f"processId: there is no process {params.process_id}")
    return process


METHODS = {
    "orca/process/list": Method(orca.SessionRef, list_processes),
    "orca/process/output": Method(orca.ProcessOutputParams, output),
    "orca/process/open": Method(orca.SessionRef, open_servers),
    "orca/process/stop": Method(orca.ProcessRef, stop),
}
