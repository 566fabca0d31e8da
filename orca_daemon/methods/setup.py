"""This module holds the methods for the daemon's status, the search for files, and trust in a folder."""

import asyncio
from dataclasses import replace

from harness.platform import system
from orca_daemon import config
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.config import Config
from orca_daemon.host import readiness
from orca_daemon.host.host import Host
from orca_daemon.mcp import mentions
from orca_daemon.methods.mcp_servers import described
from orca_daemon.methods.table import Method
from orca_daemon.models import efforts
from orca_daemon.policy import modes
from orca_daemon.project import default_mode, file_finder
from orca_daemon.protocol import orca
from orca_daemon.wire import uris


async def status(host: Host, params: orca.StatusParams) -> orca.StatusResult:
    root = params.cwd or host.default_root()
    now = await readiness.status(host, root)
    problem = await readiness.sandbox_problem(host)
    warnings = list[str | None]()
    if now.config:
        warnings += now.config.warnings if "trust" in host.client.commands else now.config.shell_warnings
    warnings.append(await asyncio.to_thread(lambda: host.services.storage_warning))
    return orca.StatusResult(
        ready=not now.problems,
        problems=now.problems,
        provider=now.config.settings.provider if now.config else None,
        model=now.config.settings.model if now.config else None,
        mode=now.config.settings.mode if now.config else None,
        trusted=bool(now.config and now.config.is_trusted),
        warnings=list(filter(None, warnings)),
        mcp_servers=[described(each, root) for each in now.mcp_servers],
        mcp_servers_off=list(now.mcp_servers_off),
        modes=list(map(orca.ModeEntry.model_validate, modes.listed(problem))),
        efforts=list(map(orca.EffortEntry.model_validate, efforts.listed())),
        sandbox_problem=problem,
        broken_file=uris.to_uri(str(now.broken_file)) if now.broken_file else None,
        trust_question=_trust_question(now.config, root) if now.config else None,
        ignored_settings=[visible(name) for name in now.config.ignored] if now.config else [],
    )


def _trust_question(now: Config, root: str) -> str | None:
    if now.is_trusted and not now.ignored:
        return None
    if now.trust_state != "untrusted":
        return visible(f"The settings of {root} have changed. Apply these?\n{config.describe(now.ignored)}")
    settings = f", and these settings of its own apply:\n{config.describe(now.ignored)}" if now.ignored else "."
    unasked = "Commands that only look then run unasked"
    if system.SANDBOX == "bubblewrap" and default_mode.depends_on_tracing(replace(now, trust_state="trusted")):
        unasked += ", and so do edits and confined commands if the sandbox works here"
    return visible(f"Trust {root}? {unasked}{settings}")


async def search_files(host: Host, params: orca.FileSearchParams) -> orca.FileList:
    async with host.looking_at(params.session_id) as session:
        if session.copy_work and session.copy_work.isolation.copy.is_made:  # a mention names a file of the copy
            finder, roots = session.checkout.programs.finder, session.workspace.roots()
        else:
            finder, roots = host.programs(session.project.root).finder, session.project.roots(host.folders)
        found = await finder.find(params.query, params.limit, roots)
        if servers := session.checkout.programs.mcp.servers():
            resources = await mentions.offered(params.query, servers)
            found = ([*resources, *found] if ":" in params.query else [*found, *resources])[: params.limit]
    return orca.FileList(files=[orca.FoundFile(path=label, mention=file_finder.mention(label)) for label in found])


async def set_trust(host: Host, params: orca.TrustParams) -> None:
    if (root := uris.to_path(params.uri)) is None:
        raise UsageError("uri: must be a file: URI")
    if params.question and params.question != _trust_question(host.services.load_config(root), root):
        raise UsageError("The settings have changed while you were looking at them, so nothing was applied.")
    await host.set_trust(root, params.trusted, only_if_new=params.only_if_new)


METHODS = {
    "orca/status": Method(orca.StatusParams, status),
    "orca/file/search": Method(orca.FileSearchParams, search_files),
    "orca/workspace/trust": Method(orca.TrustParams, set_trust),
}
