"""This module describes what a call needs permission for, and works that out for reading and writing files."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from harness.environment import Environment
from harness.kernel import Call, Json, Tool
from harness.kernel.frozen import frozen
from harness.tools.base import TypedTool, WorkspaceTool, WritingTool
from harness.workspace import Workspace
from orca_daemon.common.launch import Folders
from orca_daemon.policy import sensitive_paths
from orca_daemon.policy.grants import Grant
from orca_daemon.policy.shell.bash import Word

PROJECT_CODE = "the project's code may run with it"


@frozen
class Requirement:
    kind: Literal["read", "write", "command", "tool", "host", "connection"]
    subject: str
    """This is what the permission is about: a resolved path, a command, a tool's name or a host. A `host` is for the
    tool `fetch`, and a `connection` is one of a confined command.
    """
    grant: Grant | None = None
    """A yes for the session or the workspace would store this grant. None means that the user must be asked each
    time.
    """
    passes: Literal["always", "edit", "never"] = "never"
    """This says in which modes, besides `auto`, the requirement needs no question. `edit` includes `sandbox` mode."""
    is_special: bool = False
    """If this is true, an allow rule counts only if it spells out the exact subject."""
    words: tuple[Word, ...] = ()
    """These are the words of the command. They are empty if the command could not be parsed."""
    also: tuple[Grant, ...] = ()
    """These other grants also cover the requirement."""
    caution: str = ""
    """The question to the user includes this warning."""


@frozen
class CallRequirements:
    needs: list[Requirement]
    title: str = ""
    """This title describes the call to the user. It is empty if the title is to be derived from the needs."""
    command: str | None = None
    """This is the command or code that would run. The title holds the same text, in backticks."""


@frozen
class Surroundings:
    workspace: Workspace
    folders: Folders
    is_trusted: bool
    marked: Callable[[], list[str] | None]
    """This function returns the project's secret, denied and protected paths, or None if the project is too large."""
    leaves_sandbox: bool = False
    """This is true if the command is to run unconfined in a session whose other commands are confined.

    Those other commands may have written any file of the project.
    """


class StatesRequirements:
    """A tool of the daemon inherits from this class when it knows better than its spec which permissions a
    call needs.
    """

    def call_requirements(self, arguments: Json) -> CallRequirements:
        raise NotImplementedError


class MayRunProject:
    """A tool inherits from this class when an unconfined program serves it, which may be made of the
    project's files.
    """

    def may_run_project(self, root: str) -> bool:
        raise NotImplementedError


def of_call(call: Call, tool: Tool, around: Surroundings) -> list[Requirement]:
    """Returns the permissions that a call needs, for a file tool or a tool about which nothing more is known.

    Raises `ToolError` for bad arguments.
    """
    workspace = around.workspace
    if isinstance(tool, WritingTool):
        given = tool.parse(call.arguments)
        # A secret that was moved could be read under its new name.
        sources = [reading(workspace.roots(), path, workspace.environment) for path in tool.sources(given)]
        return [*sources, *writing(around, tool.targets(given))]
    if not isinstance(tool, TypedTool) or not tool.spec.read_only:
        return [Requirement("tool", call.name, Grant("tool", call.name), "always" if tool.spec.read_only else "never")]
    path = tool.path_read(tool.parse(call.arguments)) if isinstance(tool, WorkspaceTool) else ""
    return [reading(workspace.roots(), workspace.resolve(path), workspace.environment, path)] if path else []


def reading(roots: list[str], path: str, environment: Environment, spelled: str = "") -> Requirement:
    if sensitive_paths.is_secret(path) or (spelled and sensitive_paths.is_secret(spelled)):
        return Requirement("read", path, Grant("read", path), is_special=True)
    if sensitive_paths.is_inside(roots, path):
        return Requirement("read", path, passes="always")
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    is_too_wide = sensitive_paths.is_inside([folder], environment.real_home)
    return Requirement("read", path, Grant("read", path) if is_too_wide else Grant("folder", folder))


def writing(around: Surroundings, targets: Iterable[str]) -> Iterator[Requirement]:
    roots = around.workspace.roots()
    protected = sensitive_paths.ProtectedPaths(roots, around.folders)
    for path in targets:
        is_protected = path in protected
        if sensitive_paths.is_inside(roots, path) and not is_protected:
            yield Requirement("write", path, Grant("edits", ""), "edit")
        else:
            yield Requirement("write", path, Grant("write", path), is_special=is_protected)
