"""Methods about the daemon as a whole."""

from orca_daemon.host import keys, uris
from orca_daemon.host.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty


async def status(host: Host, params: Empty) -> orca.StatusResult:
    now = await host.status()
    return orca.StatusResult(
        ready=not now.problems,
        problems=now.problems,
        provider=now.config.settings.provider if now.config else None,
        model=now.config.settings.model if now.config else None,
        mode=now.config.settings.mode if now.config else None,
        trusted=bool(now.config and now.config.is_trusted),
        warnings=list(now.config.warnings) if now.config else [],
        mcp_servers=[],
    )


async def set_key(host: Host, params: orca.AuthParams) -> None:
    if params.provider not in keys.VARIABLES:
        raise UsageError(f"provider: must be one of {', '.join(keys.VARIABLES)}")
    host.services.keys.give(params.provider, params.key)


async def set_trust(host: Host, params: orca.TrustParams) -> None:
    if (root := uris.to_path(params.uri)) is None:
        raise UsageError("uri: must be a file: URI")
    await host.set_trust(root, params.trusted)


METHODS = {
    "orca/status": Method(Empty, status),
    "orca/auth/set": Method(orca.AuthParams, set_key),
    "orca/workspace/trust": Method(orca.TrustParams, set_trust),
}
