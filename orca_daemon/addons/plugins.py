"""This module lists the installed plugins, and what they bring."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from orca_daemon.addons import claude_plugins, manifest, plugin_servers
from orca_daemon.addons.finder import Finder, FoundFile, SearchFolder
from orca_daemon.addons.manifest import Plugin
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.launch import Folders, Launch
from orca_daemon.config import Config
from orca_daemon.config.schema import Hook, SandboxRules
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


def files(finder: Finder, kind: str) -> list[tuple[Plugin, FoundFile]]:
    """Returns the files of all plugins' `commands` or `agents`. Only plugins for Claude Code have such."""
    having = (each for each in installed(lambda warning: None, finder.folders) if each.is_claudes)
    return [(plugin, file) for plugin in having for file in files_of(finder, plugin, kind)]


def files_of(finder: Finder, plugin: Plugin, kind: str) -> list[FoundFile]:
    """Returns the files of the `commands`, `agents` or `skills` of a plugin for Claude Code."""
    place, found = SearchFolder(plugin.root, plugin.root), dict[str, FoundFile]()
    for name in claude_plugins.places(plugin.root, kind):
        own = f"{name}/SKILL.md" if kind == "skills" else name
        if os.path.isfile(os.path.join(plugin.root, own)):
            folder, _, last = own.rpartition("/")
            listed = [each for each in finder.files(place, folder or ".", ".md", depth=0) if each.name == last]
        else:
            listed = finder.files(place, name, *(() if kind == "skills" else (".md",)))
        found |= {os.path.normpath(each.path): each for each in listed}
    return list(found.values())


def with_its_folder(text: str, boundary: str | None) -> str:
    """Returns the text of a plugin's file with the plugin's folder in place of the variable for that."""
    return text.replace("${CLAUDE_PLUGIN_ROOT}", boundary) if boundary else text


def with_hooks(config: Config, folders: Folders) -> Config:
    """Returns `config` with the hooks of the plugins for Claude Code, whose scripts confined commands can then read."""
    having = [each for each in installed(lambda warning: None, folders) if each.is_claudes]
    if not having:
        return config
    given = [hook for each in having for hook in claude_plugins.hooks(each.root, folders.plugin_data(each.name)).hooks]
    settings = config.settings
    opened = settings.sandbox + SandboxRules.model_construct(readable=tuple(each.root for each in having))
    hooks = *settings.hooks, *map(Hook.model_validate, given)
    return replace(config, settings=settings.model_copy(update={"hooks": hooks, "sandbox": opened}))


def servers_of(plugin: Plugin, folders: Folders, warn: Callable[[str], object]) -> dict[str, dict[str, Any]]:
    data = folders.plugin_data(plugin.name)
    if not plugin.is_claudes:
        return plugin_servers.load(plugin, data, warn)
    return claude_plugins.servers(plugin.root, data, lambda why: warn(f"Skipped in the plugin {plugin.name}: {why}."))


def mcp_servers(warn: Callable[[str], object], folders: Folders) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns all plugins' MCP servers, named `PLUGIN-SERVER`, or `PLUGIN` if both names are equal. The first table has
    those in which the user's variables are still to be expanded, and the second those that are ready to start.
    """
    written, expanded = dict[str, Any](), dict[str, Any]()
    for plugin in installed(warn, folders):
        for own_name, server in servers_of(plugin, folders, warn).items():
            whole = plugin.name if own_name == plugin.name else f"{plugin.name}-{own_name}"
            name = stem = re.sub(r"[^A-Za-z0-9]+", "-", whole)
            number = 1
            while name in written or name in expanded:
                name = f"{stem}-{(number := number + 1)}"
            (written if plugin.is_claudes else expanded)[name] = server
    return written, expanded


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
    written, expanded = mcp_servers(warn, launch.folders)
    written, expanded = written | config.settings.mcp_servers, expanded | dict(given or {})
    if not (written or expanded):
        return [], []

    chosen = Choices(home or root, launch.folders).read(warn)
    found = definitions(written, expanded, root, launch, {**config.input_defaults, **chosen.inputs})
    return [each for each in found if each.name not in chosen.off], [
        each.name for each in found if each.name in chosen.off
    ]
