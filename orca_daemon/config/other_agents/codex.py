"""This module translates Codex's rules, hooks and MCP servers."""

import ast
import itertools
import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

from harness.environment import Environment
from orca_daemon.config.other_agents import claude
from orca_daemon.config.other_agents.translation import Decision, Reader, Translation, table_in
from orca_daemon.config.reading import fence_note, read_json, read_text

_MAX_BYTES = 1_000_000
_MAX_ALTERNATIVES = 200
_DECISIONS: dict[str, Decision] = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
_SAME_KEYS = "command", "args", "env", "cwd", "url", "enabled", "enabled_tools", "disabled_tools"


def of_user(environment: Environment) -> list[tuple[Path, Reader]]:
    return _files(Path(environment.get("CODEX_HOME") or Path(environment.home, ".codex")))


def of_workspace(root: Path) -> list[tuple[Path, Reader]]:
    return _files(root / ".codex")


def _files(folder: Path) -> list[tuple[Path, Reader]]:
    if not folder.is_dir():
        return []
    rules: list[tuple[Path, Reader]] = [(each, _read_rules) for each in sorted(folder.glob("rules/*.rules"))]
    return [(folder / "config.toml", read_config), (folder / "hooks.json", read_hooks), *rules]


def read_config(found: Translation) -> None:
    try:
        content = tomllib.loads(text := read_text(found.source, _MAX_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(fence_note(text) or error) from None
    servers = table_in(content, "mcp_servers")
    found.servers |= {name: _server(table_in(servers, name)) for name in servers}
    claude.read_hooks(
        found, {name: each for name, each in table_in(content, "hooks").items() if isinstance(each, list)}
    )
    if content.get("notify"):
        found.left_out["The notify program"] = "it expects an event of Codex's as its argument"


def read_hooks(found: Translation) -> None:
    claude.read_hooks(found, table_in(read_json(found.source), "hooks"))


def _server(entry: dict[str, Any]) -> dict[str, Any]:
    headers = table_in(entry, "http_headers") | {
        name: f"${{{variable}}}" for name, variable in table_in(entry, "env_http_headers").items()
    }
    if variable := entry.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    more = {"headers": headers, "timeout": entry.get("tool_timeout_sec")}
    return {key: entry[key] for key in _SAME_KEYS if key in entry} | {key: each for key, each in more.items() if each}


def _read_rules(found: Translation) -> None:
    """Reads the `prefix_rule` calls of a file in Starlark, whose syntax is Python's. Nothing in it is run."""
    try:
        statements = ast.parse(read_text(found.source, _MAX_BYTES)).body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"it is not valid ({error})") from None
    for statement in statements:
        written = ast.unparse(statement)
        try:
            decision, commands = _prefix_rule(statement)
        except ValueError:
            decision = next((ours for word, ours in reversed(_DECISIONS.items()) if word in written), "allow")
            found.leave_rule(decision, written, "only a prefix_rule with plain words is understood")
            continue
        for command in commands:
            if decision == "allow" and re.search(r"[*]", command):
                found.leave_rule(decision, written, "its * would be a wildcard here")
            else:
                found.add_rule(decision, "commands", command, written)


def _prefix_rule(statement: ast.stmt) -> tuple[Decision, list[str]]:
    """Returns a rule's decision and the start of each command that it covers. Raises `ValueError` for other code."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("prefix_rule"), positional, keywords)):
            given = dict(zip(("pattern", "decision"), positional, strict=False)) | {
                each.arg or "": each.value for each in keywords
            }
        case _:
            raise ValueError("it is no rule")
    pattern = ast.literal_eval(given.get("pattern", ast.Constant(None)))
    decision = _DECISIONS.get(str(ast.literal_eval(given.get("decision", ast.Constant("allow")))).lower())
    if not (decision and isinstance(pattern, list)):
        raise ValueError("it lacks a pattern or a decision")
    choices = [[str(word) for word in each] if isinstance(each, list) else [str(each)] for each in pattern]
    commands = list(itertools.islice(itertools.product(*choices), _MAX_ALTERNATIVES + 1))
    if len(commands) > _MAX_ALTERNATIVES:
        raise ValueError("it has too many alternatives")
    return decision, list(map(shlex.join, commands))
