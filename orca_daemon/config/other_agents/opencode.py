"""This module translates opencode's permissions and MCP servers."""

import json
import re
from pathlib import Path
from typing import Any

from harness.environment import Environment
from orca_daemon.config.other_agents.translation import (
    Decision,
    Kind,
    Reader,
    Translation,
    list_in,
    may_overlap,
    table_in,
    value_in,
)
from orca_daemon.config.reading import read_json

_NAMES = "opencode.json", "opencode.jsonc"
_DECISIONS: dict[str, Decision] = {"allow": "allow", "ask": "ask", "deny": "deny"}
_KINDS: dict[str, Kind] = {"bash": "commands", "read": "read", "edit": "write"}
_DENIED_TOOLS = {
    "bash": "shell process python bun",
    "read": "read_file",
    "edit": "edit_file write_file apply_patch move_file delete_file rename_symbol",
    "grep": "grep",
    "glob": "glob",
    "webfetch": "fetch",
    "task": "subagent",
    "skill": "skill__*",
    "question": "ask_user",
}


def of_user(environment: Environment) -> list[tuple[Path, Reader]]:
    return of_workspace(Path(environment.get("XDG_CONFIG_HOME") or Path(environment.home, ".config"), "opencode"))


def of_workspace(root: Path) -> list[tuple[Path, Reader]]:
    return [(root / name, _read) for name in _NAMES]


def _read(found: Translation) -> None:
    content = read_json(found.source)
    permissions = value_in(content, "permission", {})
    for tool, setting in (permissions if isinstance(permissions, dict) else {"*": permissions}).items():
        _add_rules(found, tool.lower(), list((setting if isinstance(setting, dict) else {"*": setting}).items()))
    servers = table_in(content, "mcp")
    found.servers |= {name: _server(table_in(servers, name)) for name in servers}
    if value_in(content, "plugin"):
        found.left_out["The plugins"] = "they are JavaScript for opencode itself"


def _add_rules(found: Translation, tool: str, rules: list[tuple[str, object]]) -> None:
    """Adds the rules of one tool. There, the last rule that matches wins, and here a deny rule always does."""
    kind = _KINDS.get(tool)
    for number, (pattern, word) in enumerate(rules, 1):
        written = f"{tool}: {json.dumps(pattern, ensure_ascii=False)}"
        if not (decision := _DECISIONS.get(str(word).lower())):
            found.leave_rule("deny", written, "it must say allow, ask or deny")
            continue
        later = [each for each, other in rules[number:] if other != word and _overlap(kind, pattern, each)]
        if later and decision != "ask":
            found.leave_rule(decision, written, f"the later rule {later[0]} makes an exception to it")
        elif decision == "deny" and pattern == "*" and tool in _DENIED_TOOLS:
            for name in _DENIED_TOOLS[tool].split():
                found.add_rule(decision, "tools", name, written)
        elif decision == "ask":
            continue  # asking is our default
        elif kind == "commands" and decision == "allow" and not pattern.endswith("*"):
            found.leave_rule(decision, written, "a rule here would allow any further arguments too")
        elif kind and pattern != "*":
            found.add_rule(decision, kind, pattern, written)
        elif kind or tool in ("*", "external_directory") or (decision == "deny" and tool in _DENIED_TOOLS):
            found.leave_rule(
                decision, written, "choose a mode for that" if pattern == "*" else "no rule here says that"
            )


def _overlap(kind: Kind | None, one: str, other: str) -> bool:
    """Returns whether two patterns may match the same thing. Paths can also be told apart by their ends."""
    first, second = (re.split(r"[*?]", each)[-1] for each in (one, other))
    return may_overlap("commands", one, other) and (
        kind == "commands" or first.endswith(second) or second.endswith(first)
    )


def _server(entry: dict[str, Any]) -> dict[str, Any]:
    command = list_in(entry, "command")
    server = {
        "command": command and command[0],
        "args": command[1:],
        "env": value_in(entry, "environment"),
        "url": value_in(entry, "url"),
        "headers": value_in(entry, "headers"),
        "disabled": value_in(entry, "enabled") is False,
    }
    text = json.dumps({key: value for key, value in server.items() if value})
    return dict(json.loads(re.sub(r"\{env:(\w+)\}", r"${\1}", text)))
