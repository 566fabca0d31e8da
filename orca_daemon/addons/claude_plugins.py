"""This module reads the plugins and the marketplaces that are made for Claude Code."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orca_daemon.addons import reading
from orca_daemon.common.errors import UnusableError
from orca_daemon.config.other_agents import claude
from orca_daemon.config.other_agents.translation import Translation, list_in, table_in, value_in
from orca_daemon.config.reading import read_json

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"

_MAX_BYTES = 10_000_000
_NOT_USED = {"lspServers": ".lsp.json", "outputStyles": "output-styles", "monitors": "monitors", "userConfig": ""}


def document(root: str, name: str) -> dict[str, Any]:
    """Returns the object in the JSON file `name` of the plugin or marketplace `root`. Raises `UnusableError`."""
    path = Path(reading.inside(root, os.path.join(root, name)))
    try:
        content = read_json(path, _MAX_BYTES)
    except ValueError as error:
        raise UnusableError(f"{name}: {str(error).removeprefix(f'{path}: ')}") from None
    if not isinstance(content, dict):
        raise UnusableError(f"{name}: it must hold an object")
    return content


def places(root: str, kind: str) -> list[str]:
    """Returns the files and folders, relative to `root`, that hold a plugin's `commands`, `agents` or `skills`."""
    named = [os.path.normpath(each) for each in list_in(document(root, MANIFEST), kind) if isinstance(each, str)]
    return [each.replace(os.sep, "/") for each in dict.fromkeys([kind, *named])]


def variables(root: str, data: Path) -> dict[str, str]:
    return {"CLAUDE_PLUGIN_ROOT": root, "CLAUDE_PLUGIN_DATA": str(data)}


def servers(root: str, data: Path, warn: Callable[[str], object]) -> dict[str, Any]:
    """Returns the plugin's MCP servers, with its own variables filled in. Other variables are left for later."""
    found: dict[str, Any] = {}
    for table in _tables(root, "mcpServers", ".mcp.json", warn):
        wrapped = value_in(table, "mcpServers", table)  # most plugins have no such wrapper
        found |= wrapped if isinstance(wrapped, dict) else {}
    own = variables(root, data)
    return {name: _server(_filled(entry, own), own) for name, entry in found.items() if isinstance(entry, dict)}


def hooks(root: str, data: Path) -> Translation:
    """Returns the plugin's hooks that can run here, and names the rest, with all other parts that are not used."""
    found = Translation(Path(root))
    for table in _tables(root, "hooks", "hooks/hooks.json", lambda why: found.left_out.update({"Its hooks": why})):
        try:
            events = table_in(table, "hooks") or {name: each for name, each in table.items() if isinstance(each, list)}
            claude.read_hooks(found, events, variables(root, data))
        except ValueError as error:
            found.left_out["Its hooks"] = str(error)
    fields = document(root, MANIFEST)
    for key, name in _NOT_USED.items():
        if value_in(fields, key) or (name and os.path.exists(os.path.join(root, name))):
            found.left_out[f"Its {key}"] = "plugins have no such part here"
    return found


def catalogue(root: str) -> dict[str, dict[str, Any]]:
    """Returns the entries of the marketplace in `root` by name, with each path relative to `root`. Raises
    `UnusableError`.
    """
    try:
        content = document(root, MARKETPLACE)
        below = str(value_in(table_in(content, "metadata"), "pluginRoot", "."))
        entries = {str(value_in(each, "name", "")).lower(): each for each in list_in(content, "plugins")}
    except ValueError as error:
        raise UnusableError(f"{MARKETPLACE}: {error}") from None
    for entry in entries.values():
        if isinstance(source := entry.get("source"), str) and not source.startswith("./"):
            entry["source"] = f"{below}/{source}"
    return entries


def _tables(root: str, key: str, usual: str, warn: Callable[[str], object]) -> list[dict[str, Any]]:
    """Returns the objects that the manifest has or names under `key`, after the one in the `usual` file."""
    given = list_in(document(root, MANIFEST), key)
    names = [usual] if os.path.lexists(os.path.join(root, usual)) else []
    found = []
    for name in dict.fromkeys(map(os.path.normpath, [*names, *(each for each in given if isinstance(each, str))])):
        try:
            found.append(document(root, name))
        except UnusableError as error:
            warn(str(error))
    return found + [each for each in given if isinstance(each, dict)]


def _server(entry: dict[str, Any], own: dict[str, str]) -> dict[str, Any]:
    if "command" not in entry or not isinstance(given := entry.get("env", {}), dict):
        return entry
    return entry | {"env": given | own}


def _filled(value: Any, own: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each, own) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, own) for each in value]
    return re.sub(r"\$\{(\w+)\}", lambda found: own.get(found[1], found[0]), value) if isinstance(value, str) else value
