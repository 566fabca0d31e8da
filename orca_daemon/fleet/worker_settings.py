"""This module works out, on the runner, the settings that every worker gets."""

from orca_daemon import config
from orca_daemon.common.launch import Launch
from orca_daemon.fleet.attempt import WorkerSettings
from orca_daemon.fleet.packed_head import PackedHead
from orca_daemon.models.headers import headers_for
from orca_daemon.services.services import Services


async def worker_settings(
    launch: Launch, head: PackedHead, timeout: float
) -> tuple[WorkerSettings, list[str], list[str]]:
    """Returns the workers' settings, the warnings for the user, and the problems that would stop a local worker.

    Raises `RunError` if the settings cannot be worked out.
    """
    services, root = Services(launch), launch.environment.working_folder
    now = services.load_config(root)
    settings, picked = await services.discovery.completed(now.settings)
    values = settings.model_dump(mode="json", exclude_unset=True, exclude={"profile", "mcp_config", "local_servers"})
    values["provider"] = settings.provider
    if settings.mode == "ask" and "mode" not in launch.flags:
        values["mode"] = "edit"  # nobody can be asked, and an edit only reaches a patch
    if settings.chat_template and (file := launch.folders.config / settings.chat_template).is_file():
        values["chat_template"] = str(file)
    key = await services.keys.for_request(settings)
    if headers := headers_for(settings, key, launch.environment):
        values["headers"] = headers
    trusted = config.needing_trust(root) if now.is_trusted else None
    warnings = [*now.shell_warnings, *filter(None, [picked])]
    if head.is_dirty:
        warnings.append("Tasks start from HEAD, without your uncommitted changes.")
    return (
        WorkerSettings(head, values, key.value, trusted, timeout),
        warnings,
        await services.models.problems(settings),
    )
