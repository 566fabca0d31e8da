"""This module reports which settings a new session would start with, and what would keep that session from working."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from orca_daemon.config import Config, ConfigError
from orca_daemon.config.schema import Settings
from orca_daemon.host.host import Host
from orca_daemon.mcp.server import McpServer
from orca_daemon.project import default_mode


@frozen
class Status:
    config: Config | None
    problems: list[str]
    mcp_servers: Sequence[McpServer] = ()
    mcp_servers_off: Sequence[str] = ()
    broken_file: Path | None = None
    """If a config file cannot be used, this is that file."""


async def status(host: Host, root: str | None = None) -> Status:
    try:
        now, servers = host.configured(project := host.project(root or host.default_root()))
        if host.client.stays_open and default_mode.depends_on_tracing(now):
            await (programs := host.programs(project.root)).test_tracing()
            now = default_mode.for_chat(now, programs)
        completed, _ = await host.services.discovery.completed(now.settings)
        problems = await host.services.models.problems(completed)
        return Status(replace(now, settings=completed), problems, servers, host.programs(project.root).mcp_off)
    except RunError as error:
        return Status(None, [str(error)], broken_file=error.file if isinstance(error, ConfigError) else None)


async def settings(host: Host, chosen: Mapping[str, object] | None = None) -> Settings:
    """Returns the settings of the default folder with `chosen` laid over them, and picks a provider if they name none.
    Raises `RunError`.
    """
    now = host.services.load_config(os.path.realpath(host.default_root()), chosen)
    return (await host.services.discovery.completed(now.settings))[0]


async def sandbox_problem(host: Host) -> str | None:
    """Returns why commands cannot be confined in the default folder and how to fix that, or None if no problem is
    found.
    """
    with suppress(RunError):
        error = await host.programs(host.default_root()).sandbox_problem()
        return error.with_fix() if error else None
    return None
