"""This module speaks to a hook that was written for Claude Code: it words the event, and reads the answer. It does no
I/O.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from harness.kernel import Json, ToolError
from harness.workspace.text import patch
from orca_daemon.config.schema import Hook
from orca_daemon.session.checkout.configured_command import REFUSES, CommandResult

_EVENTS = {
    "before_tool": "PreToolUse",
    "after_tool": "PostToolUse",
    "after_edit": "PostToolUse",
    "prompt": "UserPromptSubmit",
    "before_end": "Stop",
    "notify": "Notification",
}
_NAMES = {"read_file": "Read", "write_file": "Write", "glob": "Glob", "grep": "Grep", "fetch": "WebFetch"}
_NAMES |= {"subagent": "Task", "todo": "TodoWrite", "ask_user": "AskUserQuestion"}


def events(hook: Hook, facts: Mapping[str, Any], session_id: str, root: str) -> list[Json]:
    """Returns the events for which the hook has to run. One call of ours may be several of theirs, or match none."""
    common = {"hook_event_name": _EVENTS[hook.on], "session_id": session_id, "cwd": root}
    if "tool" in facts:
        calls = (each for each in _calls(facts["tool"], facts["arguments"], root) if _matches(hook, each[0]))
        response = (
            {"tool_response": {"stdout": facts["output"], "success": not facts["isError"]}} if "output" in facts else {}
        )
        return [common | {"tool_name": name, "tool_input": given} | response for name, given in calls]
    if "file" in facts:
        return [common | {"tool_name": "Edit", "tool_input": {"file_path": facts["file"]}}]
    if "answer" in facts:
        return [common | {"stop_hook_active": facts["extraTurns"] > 0, "last_assistant_message": facts["answer"]}]
    return [common | dict(facts)]


def verdict(hook: Hook, done: CommandResult) -> CommandResult:
    """Returns what a hook that has succeeded means by its output, which may be JSON that refuses. A yes in it grants
    nothing.
    """
    if done.ending or (said := _object_in(done.output)) is None:
        return done
    own = said.get("hookSpecificOutput")
    said |= own if isinstance(own, dict) else {}
    reason = next(filter(None, map(said.get, ("permissionDecisionReason", "reason", "stopReason"))), "")
    is_blocking = said.get("decision") in ("block", "deny") or said.get("permissionDecision") in ("deny", "ask")
    if said.get("updatedInput"):
        is_blocking, reason = True, f"It wants this instead: {json.dumps(said['updatedInput'], ensure_ascii=False)}"
    if hook.on == "after_tool" and not is_blocking and said.get("additionalContext"):
        is_blocking, reason = True, said["additionalContext"]  # after a call, that only hands the text to the model
    if is_blocking or (said.get("continue") is False and hook.on != "before_end"):
        return CommandResult(REFUSES, "It objected.", str(reason))
    return CommandResult(0, "", str(said.get("additionalContext", "")))


def _object_in(output: str) -> dict[str, Any] | None:
    """Returns the first JSON object that starts a line. The hook's standard error may lie around it."""
    for start in re.finditer(r"^\s*(?=\{)", output, re.MULTILINE):
        with suppress(ValueError, RecursionError):
            return dict(json.JSONDecoder().raw_decode(output, start.end())[0])
    return None


def _matches(hook: Hook, name: str) -> bool:
    matcher = "|".join(hook.tools)
    if re.fullmatch(r"[\w|, -]*", matcher):
        return not matcher or name.lower() in re.split(r"\s*[|,]\s*", matcher.lower())
    try:
        return bool(re.search(matcher, name))
    except re.error:
        return True  # a guard must not be skipped for a slip in its pattern


def _calls(tool: str, arguments: Json, root: str) -> Iterator[tuple[str, Json]]:
    """Yields the name and the input of each of Claude Code's tools that would do what our call does."""
    path = os.path.join(root, str(arguments.get("path", "")))
    if tool == "shell" or (tool == "process" and arguments.get("command")):
        yield "Bash", {"command": arguments.get("command", "")}
    elif tool == "edit_file":
        for each in arguments, *(each for each in arguments.get("then") or () if isinstance(each, dict)):
            yield "Edit", {"file_path": path, "old_string": each.get("old_text"), "new_string": each.get("new_text")}
    elif tool == "delete_file":
        yield "Bash", {"command": shlex.join(["rm", path])}
    elif tool == "move_file":
        yield "Bash", {"command": shlex.join(["mv", path, os.path.join(root, str(arguments.get("to", "")))])}
    elif tool == "apply_patch":
        with suppress(ToolError):  # the tool will refuse it too
            for file in patch.parse(str(arguments.get("input", ""))):
                yield from _calls_of_patch(file, os.path.join(root, str(arguments.get("folder", ""))))
    else:
        name = _NAMES.get(tool) or (f"mcp__{tool}" if "__" in tool else tool)
        yield name, {**arguments, **({"file_path": path} if tool.endswith("_file") else {})}


def _calls_of_patch(file: patch.FilePatch, folder: str) -> Iterator[tuple[str, Json]]:
    if file.action == "Add":
        yield from _calls("write_file", {"path": file.path, "content": file.content}, folder)
    elif file.action == "Delete":
        yield from _calls("delete_file", {"path": file.path}, folder)
    else:
        rows = [row for chunk in file.chunks for row in chunk.rows]
        old, new = ("\n".join(line for sign, line in rows if sign != other) for other in "+-")
        yield from _calls("edit_file", {"path": file.path, "old_text": old, "new_text": new}, folder)
        if file.moved_to:
            yield from _calls("move_file", {"path": file.path, "to": file.moved_to}, folder)
