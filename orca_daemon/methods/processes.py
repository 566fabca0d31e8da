"""This module holds the `orca/process/*` methods, which list and stop a session's background processes."""

from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.common.errors import UsageError
from orca_daemon.common.notices import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.storage import store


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


async def stop(host: Host, params: orca.ProcessRef) -> None:
    if (process := host.session(params.session_id).processes.get(params.process_id)) is None:
        raise UsageError(f"processId: there is no process {params.process_id}")
    await uninterrupted(process.stop("the user"))


METHODS = {
    "orca/process/list": Method(orca.SessionRef, list_processes),
    "orca/process/stop": Method(orca.ProcessRef, stop),
}
