"""`orca-daemon plugin` adds, lists or removes plugins."""

import argparse
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from harness.workspace import Workspace
from orca_daemon.addons import claude_plugins, installing, manifest, plugins
from orca_daemon.addons.finder import Finder
from orca_daemon.addons.skills import of_plugin
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible


def main(options: argparse.Namespace, launch: Launch) -> int:
    if options.action == "add":
        for name in installing.add(options.source, options.names, launch):
            _show(manifest.load(str(launch.folders.plugins / name), _warn), launch, "Added ")
    elif options.action == "remove":
        installing.remove(options.name, launch)
        print(f"Removed {options.name}.")
    elif found := plugins.installed(_warn, launch.folders):
        for plugin in found:
            _show(plugin, launch)
    else:
        print("No plugins. `orca-daemon plugin add FOLDER_OR_GIT_URL` adds one.")
    return 0


def _show(plugin: manifest.Plugin, launch: Launch, prefix: str = "") -> None:
    _line(f"{prefix}{plugin.name} {plugin.version}".rstrip() + (plugin.description and f": {plugin.description:.200}"))
    finder = Finder(Workspace(plugin.root, environment=launch.environment), _warn, launch.folders)
    if skills := of_plugin(finder, plugin):
        _line(f"  skills: {', '.join(skills)}")
    for name, server in plugins.servers_of(plugin, launch.folders, _warn).items():
        if "url" in server:
            _line(f"  server {name} connects to: {server['url']}")
        else:
            _line(f"  server {name} starts: {_command_line(server)}")
    if plugin.is_claudes:
        for kind in "commands", "agents":
            if files := plugins.files_of(finder, plugin, kind):
                _line(f"  {kind}: {', '.join(each.name[: -len('.md')] for each in files)}")
        found = claude_plugins.hooks(plugin.root, launch.folders.plugin_data(plugin.name))
        for hook in found.hooks:
            _line(f"  hook {hook['on']} runs: {hook['command']}")
        for what, why in found.left_out.items():
            _line(f"  not used: {what}: {why}")


def _command_line(server: Mapping[str, Any]) -> str:
    """Returns what a server runs. A variable such as NODE_OPTIONS decides that as much as an argument does."""
    variables, arguments = server.get("env"), server.get("args")
    pairs = variables.items() if isinstance(variables, dict) else ()
    own = [f"{name}={value}" for name, value in pairs if not name.endswith(("PLUGIN_ROOT", "PLUGIN_DATA"))]
    return shlex.join(map(str, [*own, server.get("command"), *(arguments if isinstance(arguments, list) else ())]))


def _line(text: str) -> None:
    """Prints `text` as one line, so that text from a plugin cannot pose as another line of our output."""
    print(visible(text.replace("\n", "\\n")))


def _warn(message: str) -> None:
    print(visible(message), file=sys.stderr)
