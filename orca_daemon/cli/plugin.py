"""`orca-daemon plugin` adds, lists or removes plugins."""

import argparse
import shlex
import sys

from harness.workspace import Workspace
from orca_daemon.addons import installing, manifest, plugin_servers, plugins
from orca_daemon.addons.finder import Finder
from orca_daemon.addons.skills import of_plugin
from orca_daemon.common.launch import Launch
from orca_daemon.common.notices import visible


def main(options: argparse.Namespace, launch: Launch) -> int:
    if options.action == "add":
        plugin = manifest.load(str(launch.folders.plugins / installing.add(options.source, launch)), _warn)
        _show(plugin, launch, "Added ")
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
    if skills := of_plugin(
        Finder(Workspace(plugin.root, environment=launch.environment), _warn, launch.folders), plugin.root
    ):
        _line(f"  skills: {', '.join(skills)}")
    for name, server in plugin_servers.load(plugin, launch.folders.plugin_data(plugin.name), _warn).items():
        if "url" in server:
            _line(f"  server {name} connects to: {server['url']}")
        else:
            # A variable such as NODE_OPTIONS decides what runs as much as an argument does.
            own = [f"{k}={v}" for k, v in server["env"].items() if k not in ("PLUGIN_ROOT", "PLUGIN_DATA")]
            _line(f"  server {name} starts: {shlex.join([*own, server['command'], *server['args']])}")


def _line(text: str) -> None:
    """Prints `text` as one line, so that text from a plugin cannot pose as another line of our output."""
    print(visible(text.replace("\n", "\\n")))


def _warn(message: str) -> None:
    print(visible(message), file=sys.stderr)
