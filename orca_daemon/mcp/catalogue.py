"""This module describes what an MCP server offers, and caches that on disk so that a search need not wait for the
server.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import atomic
from harness.kernel import ToolSpec
from orca_daemon.mcp.definitions import McpDefinition

FORMAT = 1
MAX_INSTRUCTION_CHARS = 8000

Offer = dict[str, Any]
"""An offer is what a server lists, as plain JSON: `tools`, `prompts`, `instructions`, and whether it has
`resources`.
"""

LIST_RESOURCES, READ_RESOURCE = "list_resources", "read_resource"

_RESOURCE_TOOLS = [
    {
        "name": LIST_RESOURCES,
        "description": "List the resources (documents, files, data) of this server, and its URI templates.",
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": READ_RESOURCE,
        "description": "Read one resource of this server by its URI.",
        "inputSchema": {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
        "annotations": {"readOnlyHint": True},
    },
]


@dataclass(slots=True)
class Catalogue:
    specs: dict[str, ToolSpec] = field(default_factory=dict)
    """These are the specs of the tools, by the server's own name for each tool."""
    resource_tools: set[str] = field(default_factory=set)
    """These are the names in `specs` of the tools that the daemon added to list and read resources."""
    prompts: list[dict[str, Any]] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    instructions: str = ""

    @property
    def tool_count(self) -> int:
        return len(self.specs) - len(self.resource_tools)


def build(definition: McpDefinition, offer: Offer) -> Catalogue:
    made = Catalogue(prompts=[each for each in offer["prompts"] if isinstance(each.get("name"), str)])
    made.instructions = str(offer.get("instructions") or "").strip()[:MAX_INSTRUCTION_CHARS]
    for tool in offer["tools"]:
        if flaw := flaw_of(tool):
            made.set_aside.append(f"{str(tool.get('name') if isinstance(tool, dict) else tool)[:80]} ({flaw})")
        elif definition.entry.offers(tool["name"]):
            made.specs.setdefault(tool["name"], _spec(definition, tool))
    for tool in _RESOURCE_TOOLS if offer["resources"] else ():
        if (name := str(tool["name"])) not in made.specs and definition.entry.offers(name):
            made.specs[name] = _spec(definition, tool)
            made.resource_tools.add(name)
    return made


def flaw_of(tool: Any) -> str:
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str) or not tool["name"]:
        return "it has no name"
    schema = tool.get("inputSchema")
    if (
        not isinstance(schema, dict)
        or schema.get("type") != "object"
        or not isinstance(schema.get("properties", {}), dict)
    ):
        return "its inputSchema does not describe an object"
    return ""


def load(definition: McpDefinition) -> Catalogue | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        stored = json.loads(_path(definition).read_bytes())
        if stored["version"] == FORMAT:
            return build(definition, stored)
    return None


def save(definition: McpDefinition, offer: Offer) -> None:
    """Caches `offer` on disk. A failure to write is ignored."""
    path = _path(definition)
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        atomic.write(path, json.dumps({"version": FORMAT, **offer}).encode())


def _spec(definition: McpDefinition, tool: dict[str, Any]) -> ToolSpec:
    hints = tool.get("annotations") if definition.entry.trust_read_only_hints else None
    read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    description = str(tool.get("description") or tool.get("title") or "")
    return ToolSpec(f"{definition.name}__{tool['name']}", description, tool["inputSchema"], True, read_only, read_only)


def _path(definition: McpDefinition) -> Path:
    return definition.launch.folders.state / "mcp" / f"{definition.key}.json"
