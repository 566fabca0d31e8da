"""This module works out, on the runner, the settings that every worker gets."""

import os
from collections.abc import Mapping

from orca_daemon import config
from orca_daemon.fleet.attempt import WorkerSettings
from orca_daemon.fleet.snapshot import Snapshot
from orca_daemon.models.headers import headers_for
from orca_daemon.services import Services


async def worker_settings(
    flags: Mapping[str, object], snapshot: Snapshot, timeout: float
) -> tuple[WorkerSettings, list[str], list[str]]:
    """Returns the workers' settings, the warnings for the user, and the problems that would stop a local worker.

    Raises `RunError` if the settings cannot be worked out.
    """
    services, root = Services(flags), os.path.realpath(".")
    now = services.load_config(root)
    settings, picked = await services.discovery.completed(now.settings)
    values = settings.model_dump(mode="json", exclude_unset=True, exclude={"profile", "mcp_config", "local_servers"})
    values["provider"] = settings.provider
    if settings.mode == "ask" and "mode" not in flags:
        values["mode"] = "edit"  # nobody can be asked, and an edit only reaches a patch
    if settings.chat_template and (file := config.user_file().parent / settings.chat_template).is_file():
        values["chat_template"] = str(file)
    key = await services.keys.for_request(settings)
    if headers := headers_for(settings, key):
        values["headers"] = headers
    trusted = config.needing_trust(root) if now.is_trusted else None
    warnings = [*now.warnings, *filter(None, [picked])]
    if snapshot.is_dirty:
        warnings.append("Tasks start from HEAD, without your uncommitted changes.")
    return (
        WorkerSettings(snapshot, values, key.value, trusted, timeout),
        warnings,
        await services.models.problems(settings),
    )
