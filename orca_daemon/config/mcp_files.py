"""This module reads the servers and the inputs in an `mcp.json`, as other tools write it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from orca_daemon.config.reading import read_json

WORKSPACE_FILES = (".cursor/mcp.json", ".vscode/mcp.json", ".mcp.json")


class Input(NamedTuple):
    """An input describes the value that the user is asked for when an entry has `${input:ID}`."""

    description: str = ""
    default: str = ""


def read_inputs(root: str) -> dict[str, Input]:
    """Returns the inputs that `.vscode/mcp.json` declares, by id. A missing or malformed file declares none."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        listed = read_json(Path(root, ".vscode/mcp.json"))["inputs"]
        return {
            str(each["id"]): Input(str(each.get("description", "")), str(each.get("default", ""))) for each in listed
        }
    return {}


def read_servers(path: Path) -> dict[str, Any]:
    """Returns the file's servers by name, unchecked. Raises `ValueError` with a message that names the file."""
    content = read_json(path)
    tables = (
        {key.lower().replace("_", ""): value for key, value in content.items()} if isinstance(content, dict) else {}
    )
    servers = tables.get("mcpservers", tables.get("servers", {} if content == {} else None))
    if not isinstance(servers, dict):
        raise ValueError(f'{path}: it needs an object named "mcpServers" or "servers".')
    return servers
