"""This module reads and checks the `mcp.json` of an Agent Plugin."""

import ipaddress
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orca_daemon.addons import manifest, reading
from orca_daemon.common.errors import UnusableError

_FIELDS = {"stdio": {"type", "command", "args", "env", "cwd"}, "streamable-http": {"type", "url", "headers"}}


def load(plugin: manifest.Plugin, data: Path, warn: Callable[[str], object]) -> dict[str, dict[str, Any]]:
    """Returns the plugin's valid MCP servers, with variables expanded. Creates `data` if one of them is a program."""
    if not os.path.lexists(os.path.join(plugin.root, "mcp.json")):
        return {}
    try:
        fields = manifest.document(plugin.root, "mcp")
        if fields.keys() != {"$schema", "mcpServers"} or not isinstance(fields["mcpServers"], dict):
            raise UnusableError("it must hold $schema and the object mcpServers, and nothing else")
    except UnusableError as error:
        warn(f"Skipped the mcp.json of the plugin {plugin.name}: {error}.")
        return {}
    found = {}
    for name, entry in fields["mcpServers"].items():
        try:
            found[name] = _server(entry, plugin.root, os.path.realpath(data))
        except (UnusableError, ValueError, OSError) as error:
            warn(f"Skipped the server {name!r:.80} of the plugin {plugin.name}: {error}.")
    return found


def _server(entry: object, root: str, data: str) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise UnusableError("it must be an object")
    if (kind := entry.get("type")) not in tuple(_FIELDS):
        raise UnusableError(f"type must be stdio or streamable-http, not {kind!r:.80}")
    if unknown := entry.keys() - _FIELDS[entry["type"]]:
        raise UnusableError(f"a {kind} server has no field {min(unknown)!r:.80}")
    return _program(entry, root, data) if kind == "stdio" else _remote(entry)


def _program(entry: dict[str, Any], root: str, data: str) -> dict[str, Any]:
    variables = {"PLUGIN_ROOT": root, "PLUGIN_DATA": data}

    def expanded(text: str) -> str:
        return re.sub(r"\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}", lambda match: variables[match[1]], text)

    args, env, cwd = entry.get("args", []), entry.get("env", {}), entry.get("cwd", "./")
    if not manifest.is_text_list(args):
        raise UnusableError("args must be a list of strings")
    if not manifest.is_text_map(env) or env.keys() & variables:
        raise UnusableError("env must be an object of strings, without PLUGIN_ROOT and PLUGIN_DATA")
    if not isinstance(cwd, str) or not re.match(r"\./|\$\{PLUGIN_(?:ROOT|DATA)\}(?:/|\Z)", cwd):
        raise UnusableError("cwd must start with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}")
    command = _command(entry.get("command"), root)
    is_in_data = cwd.startswith("${PLUGIN_DATA}")
    cwd = reading.inside(data if is_in_data else root, os.path.join(root, expanded(cwd)))
    os.makedirs(cwd if is_in_data else data, exist_ok=True)
    env = {name: expanded(value) for name, value in env.items()}
    return {"command": command, "args": list(map(expanded, args)), "env": env | variables, "cwd": cwd}


def _command(command: object, root: str) -> str:
    if isinstance(command, str) and command.startswith("./"):
        return reading.inside(root, os.path.join(root, command))
    if not isinstance(command, str) or not re.fullmatch(r"[^\s/\\:\0]+", command):
        raise UnusableError("command must be the name of a program, or a path that starts with ./")
    return command


def _remote(entry: dict[str, Any]) -> dict[str, Any]:
    url, headers = entry.get("url"), entry.get("headers", {})
    if not isinstance(url, str) or re.search(r"[\s#]", url):
        raise UnusableError("url must be an address without a fragment")
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0 or "@" in parts.netloc:
        raise UnusableError("url must have a host, and no user or password")
    if parts.scheme != "https" and not (parts.scheme == "http" and _is_loopback(parts.hostname)):
        raise UnusableError("url must use https, or http for this machine")
    if not manifest.is_text_map(headers) or len({name.lower() for name in headers}) < len(headers):
        raise UnusableError("headers must be an object of strings that has each name once")
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[\t -~]*", value):
            raise UnusableError(f"the header {name!r:.80} holds a character that HTTP does not allow")
    return {"url": url, "headers": headers}


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
