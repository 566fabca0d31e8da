"""Methods about the daemon as a whole."""

from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty


async def status(host: Host, params: Empty) -> orca.StatusResult:
    now = host.status()
    return orca.StatusResult(
        ready=not now.problems,
        problems=now.problems,
        provider=now.settings.provider if now.settings else None,
        model=now.settings.model if now.settings else None,
        trusted=False,
        mcp_servers=[],
    )


METHODS = {"orca/status": Method(Empty, status)}
