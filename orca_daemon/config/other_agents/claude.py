"""This module translates Claude Code's settings. Its plugins and Codex write hooks in the same form."""

import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from harness.environment import Environment
from orca_daemon.config.other_agents.translation import Decision, Kind, Reader, Translation, list_in, table_in, value_in
from orca_daemon.config.reading import read_json

_MAX_STATE_BYTES = 50_000_000
_MAX_SCRIPT_BYTES = 1_000_000
_RULE = re.compile(r"\s*([\w*-]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_EDITS = "edit", "multiedit", "write", "notebookedit"
_DENIED_TOOLS = {
    "bash": "shell process python bun",
    "powershell": "shell process",
    "read": "read_file grep",
    "grep": "grep",
    "glob": "glob",
    "webfetch": "fetch",
    "task": "subagent",
    "agent": "subagent",
    "skill": "skill__*",
    "todowrite": "todo",
    "askuserquestion": "ask_user",
    "edit": "edit_file write_file apply_patch move_file delete_file rename_symbol",
    "write": "write_file",
}
_POINTS = {
    "pretooluse": "before_tool",
    "posttooluse": "after_tool",
    "userpromptsubmit": "prompt",
    "stop": "before_end",
    "notification": "notify",
}


def of_user(environment: Environment) -> list[tuple[Path, Reader]]:
    moved = environment.get("CLAUDE_CONFIG_DIR")
    folder = Path(moved or Path(environment.home, ".claude"))
    return [
        (folder / "settings.json", partial(_read_settings, folder.as_posix())),
        (Path(moved or environment.home, ".claude.json"), read_servers),
    ]


def of_workspace(root: Path) -> list[tuple[Path, Reader]]:
    return [
        (root / ".claude" / name, partial(_read_settings, ".")) for name in ("settings.json", "settings.local.json")
    ]


def read_servers(found: Translation) -> None:
    """Reads the user's servers from the file in which Claude Code also keeps its state, and which may be large."""
    content = read_json(found.source, _MAX_STATE_BYTES)
    found.servers |= table_in(content, "mcpServers")
    for folder, project in table_in(content, "projects").items():
        for name in table_in(project, "mcpServers"):
            found.left_out[f"The server {name} of {folder}"] = "it is yours alone, and a folder's config is shared"


def read_hooks(found: Translation, events: dict[str, Any], variables: dict[str, str] | None = None) -> None:
    """Adds the hooks that can run as they are meant. `variables` are set for each, and filled into its command."""
    for event in events:
        for group in list_in(events, event):
            for entry in list_in(group, "hooks"):
                command = _with_variables(str(value_in(entry, "command", "")), variables or {})
                written = f"The {event} hook `{command or value_in(entry, 'type', '')!s:.100}`"
                matcher = str(value_in(group, "matcher", "")).strip()
                if why := _why_not(event, entry, matcher, command):
                    found.left_out[written] = why
                    continue
                hook: dict[str, Any] = {"on": _POINTS[event.lower()], "command": command, "dialect": "claude"}
                if matcher not in ("", "*") and hook["on"].endswith("_tool"):
                    hook["tools"] = [matcher]
                more = {"timeout": value_in(entry, "timeout"), "env": variables}
                found.add_hook(hook | {key: value for key, value in more.items() if value}, written)


def _read_settings(anchor: str, found: Translation) -> None:
    """Reads a `settings.json`, in which a path that starts with one slash is relative to `anchor`."""
    content = read_json(found.source)
    decisions: tuple[Decision, ...] = "deny", "ask", "allow"
    for decision in decisions:
        for written in map(str, list_in(table_in(content, "permissions"), decision)):
            if parts := _RULE.fullmatch(written):
                _add_rule(found, decision, parts[1].lower(), (parts[2] or "").strip(), written, anchor)
            else:
                found.leave_rule(decision, written, "it is not of the form Tool or Tool(detail)")
    try:
        read_hooks(found, {} if value_in(content, "disableAllHooks") is True else table_in(content, "hooks"))
    except ValueError as error:
        found.left_out["The hooks"] = str(error)


def _add_rule(found: Translation, decision: Decision, tool: str, detail: str, written: str, anchor: str) -> None:
    add = partial(found.add_rule, decision, written=written)
    if tool.startswith("mcp__"):
        name = written.strip()[len("mcp__") :].partition("(")[0]
        if detail and decision == "allow":
            found.leave_rule(decision, written, "a rule here cannot look at a tool's arguments")
        else:
            add("tools", name if "__" in name or name == "*" else f"{name}__*")
    elif detail in ("", "*", ":*"):
        _add_whole_tool(found, decision, tool, written)
    elif tool in ("bash", "powershell"):
        if decision == "allow" and not detail.endswith("*"):
            found.leave_rule(decision, written, "a rule here would allow any further arguments too")
        else:
            add("commands", detail)
    elif tool == "read" or tool in _EDITS:
        kinds: list[Kind] = ["write"] if tool in _EDITS else ["read", "write"] if decision == "deny" else ["read"]
        for kind in kinds:
            add(kind, _path(detail, anchor, decision))
    elif tool == "webfetch" and detail.lower().startswith("domain:"):
        add("hosts", detail[len("domain:") :])
    elif tool in _DENIED_TOOLS:
        found.leave_rule(decision, written, "no rule here says that")


def _add_whole_tool(found: Translation, decision: Decision, tool: str, written: str) -> None:
    if decision == "deny":
        for name in _DENIED_TOOLS.get(tool, "*" if tool == "*" else "").split():
            found.add_rule(decision, "tools", name, written)
    elif decision == "ask":
        kinds: dict[str, Kind] = {"bash": "commands", "read": "read", "webfetch": "hosts", "edit": "write"}
        found.ask.setdefault(kinds.get(tool, "write" if tool in _EDITS else "tools"), []).append(
            "*" if tool in kinds else tool
        )
    elif tool in ("bash", "powershell", "webfetch", *_EDITS):
        found.leave_rule(decision, written, "choose a mode for that")


def _path(pattern: str, anchor: str, decision: Decision) -> str:
    """Returns a path rule in our terms. There, `//` starts an absolute path, and a denied folder is denied at any
    depth.
    """
    if pattern.startswith("//"):
        return pattern[1:]
    if pattern.startswith("/"):
        return anchor + pattern
    is_anchored = pattern.startswith(("~", "./", "../", "**/")) or "/" not in pattern
    return pattern if is_anchored or decision == "allow" else f"**/{pattern}"


def _why_not(event: str, entry: dict[str, Any], matcher: str, command: str) -> str:
    """Returns why a hook cannot run as it is meant, or "" if it can."""
    if event.lower() not in _POINTS:
        return "there is no such point in a run here"
    if value_in(entry, "type", "command") != "command":
        return "only commands run as hooks"
    if key := next((each for each in ("if", "async", "asyncRewake", "once", "args") if value_in(entry, each)), None):
        return f"hooks here have no `{key}`"
    if any("transcript_path" in text for text in (command, *_scripts_in(command))):
        return "it reads the other agent's transcript"
    try:
        re.compile(matcher.strip("*"))
    except re.error:
        return "its matcher is no regular expression"
    return ""


def _scripts_in(command: str) -> list[str]:
    """Returns the text of each small file that `command` names by its full path."""
    try:
        files = [path for path in map(Path, shlex.split(command)) if path.is_absolute() and path.is_file()]
        return [each.read_text("utf-8", "replace") for each in files if each.stat().st_size <= _MAX_SCRIPT_BYTES]
    except (ValueError, OSError):
        return []


def _with_variables(command: str, variables: dict[str, str]) -> str:
    """Returns `command` with the variables filled in. Outside quotes their values are quoted, for they may
    have spaces.
    """

    def filled(part: re.Match[str]) -> str:
        text = part[0]
        for name, value in variables.items():
            text = re.sub(
                rf"\$\{{{name}\}}|\${name}\b",
                (value if text[0] in "'\"" else shlex.quote(value)).replace("\\", r"\\"),
                text,
            )
        return text

    return re.sub(r"""'[^']*'|"(?:\\.|[^"\\])*"|[^'"]+""", filled, command)
