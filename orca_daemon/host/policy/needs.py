"""What a call needs permission for."""

import os
from dataclasses import dataclass
from typing import Literal

from harness.kernel import Call, Tool
from harness.tools.base import TypedTool, WritingTool
from harness.workspace import Workspace
from harness.workspace.globs import split_folder
from orca_daemon.host.policy import places
from orca_daemon.host.policy.bash import Word
from orca_daemon.host.policy.grants import Grant


@dataclass(frozen=True, slots=True)
class Need:
    kind: Literal["read", "write", "command", "tool", "host"]
    subject: str
    """A resolved path, a command, a tool's name or a host."""
    grant: Grant | None = None
    """What a lasting yes would grant. None if it has to be asked each time."""
    passes: Literal["always", "edit", "never"] = "never"
    """In which modes, besides `auto`, it needs no question."""
    is_special: bool = False
    """Only a rule that spells it out allows it."""
    words: tuple[Word, ...] = ()
    """Of a command. Empty if it could not be made out."""


def of_call(call: Call, tool: Tool, workspace: Workspace) -> list[Need]:
    """For the file tools, and those of which nothing is known. Raises `ToolError` for bad arguments."""
    if isinstance(tool, WritingTool):
        targets = tool.targets(tool.parse(call.arguments))
        needs = [writing(workspace, path) for path in targets]
        # A secret that was moved could be read under its new name.
        return [reading(workspace, targets[0]), *needs] if call.name == "move_file" else needs
    if not isinstance(tool, TypedTool) or not tool.spec.read_only:
        return [Need("tool", call.name, Grant("tool", call.name), "always" if tool.spec.read_only else "never")]
    arguments = tool.parse(call.arguments)
    path = split_folder(arguments.pattern)[0] if call.name == "glob" else getattr(arguments, "path", "")
    return [reading(workspace, workspace.resolve(path), path)] if path else []


def reading(workspace: Workspace, path: str, spelled: str = "") -> Need:
    if places.is_secret(path) or (spelled and places.is_secret(spelled)):
        return Need("read", path, Grant("read", path), is_special=True)
    if places.is_inside(workspace.roots(), path):
        return Need("read", path, passes="always")
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    is_too_wide = places.is_inside([folder], os.path.realpath(os.path.expanduser("~")))
    return Need("read", path, Grant("read", path) if is_too_wide else Grant("folder", folder))


def writing(workspace: Workspace, path: str) -> Need:
    roots = workspace.roots()
    is_protected = places.is_protected(roots, path)
    if places.is_inside(roots, path) and not is_protected:
        return Need("write", path, Grant("edits", ""), "edit")
    return Need("write", path, Grant("write", path), is_special=is_protected)
