"""This module lists the installed Agent Plugins and their MCP servers."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from orca_daemon.addons import manifest, plugin_servers
from orca_daemon.addons.manifest import Plugin
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.launch import Folders, Launch
from orca_daemon.config import Config
from orca_daemon.mcp.choices import Choices
from orca_daemon.mcp.definitions import McpDefinition, definitions


def installed(warn: Callable[[str], object], folders: Folders) -> list[Plugin]:
    """Returns the installed plugins, sorted by name. A plugin that does not load is skipped with a warning."""
    try:
        names = sorted(name for name in os.listdir(folders.plugins) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        warn(f"Skipped the plugins in {folders.plugins}: {error.strerror}.")
        return []

    found = []
    for name in names:
        try:
            plugin = manifest.load(str(folders.plugins / name), warn)
            if plugin.name != name:
                raise UnusableError(f"its plugin.json names it {plugin.name}")
            found.append(plugin)
        except UnusableError as error:
            warn(f"Skipped the plugin {name}: {error}.")
    return found


def mcp_servers(warn: Callable[[str], object], folders: Folders) -> dict[str, dict[str, Any]]:
    """Returns all plugins' MCP servers, ready to start, named `PLUGIN-SERVER`, or `PLUGIN` if both names are equal."""
    found: dict[str, dict[str, Any]] = {}
    for plugin in installed(warn, folders):
        for own_name, server in plugin_servers.load(plugin, folders.plugin_data(plugin.name), warn).items():
            whole = plugin.name if own_name == plugin.name else f"{plugin.name}-{own_name}"
            name = stem = re.sub(r"[^A-Za-z0-9]+", "-", whole)
            number = 1
            while name in found:
                name = f"{stem}-{(number := number + 1)}"
            found[name] = server
    return found


def all_servers(
    root: str,
    config: Config,
    warn: Callable[[str], object],
    launch: Launch,
    given: Mapping[str, object] | None = None,
    home: str = "",
) -> tuple[list[McpDefinition], list[str]]:
    """Returns the definitions of the MCP servers that are on, and the names of those that the user has turned off.

    The servers come from the config, from the installed plugins, and from what a client has `given`. The user's choices
    are looked up for the folder `home`, or for `root` if `home` is empty.
    """
    written, expanded = config.settings.mcp_servers, {**mcp_servers(warn, launch.folders), **(given or {})}
    if not (written or expanded):
        return [], []

    chosen = Choices(home or root, launch.folders).read(warn)
    found = definitions(written, expanded, root, launch, {**config.input_defaults, **chosen.inputs})
    return [each for each in found if each.name not in chosen.off], [
        each.name for each in found if each.name in chosen.off
    ]
