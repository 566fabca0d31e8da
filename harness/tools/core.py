"""This module lists the built-in tools, and makes them for a workspace."""

from harness.kernel import Tool
from harness.tools.apply_patch import ApplyPatch
from harness.tools.call_tool import CallTool
from harness.tools.delete_file import DeleteFile
from harness.tools.edit_file import EditFile
from harness.tools.fetch import Fetch
from harness.tools.glob import GlobFiles
from harness.tools.grep import Grep
from harness.tools.interpreters import Bun, Python
from harness.tools.move_file import MoveFile
from harness.tools.process import Process
from harness.tools.read_file import ReadFile
from harness.tools.read_tool_result import ReadToolResult
from harness.tools.search_tools import SearchTools
from harness.tools.shell import Shell
from harness.tools.subagent import Subagent
from harness.tools.write_again import WriteAgain
from harness.tools.write_file import WriteFile
from harness.workspace import Workspace

_ALWAYS_LISTED = ReadFile, WriteFile, EditFile, Grep, GlobFiles, Shell, ReadToolResult
_DEFERRED = MoveFile, DeleteFile, ApplyPatch, Process, Fetch, Python, WriteAgain
BUILT_IN = (*_ALWAYS_LISTED, SearchTools, CallTool, *_DEFERRED, Bun, Subagent)
"""These are the classes of all the tools that `core_tools` can return."""


def core_tools(workspace: Workspace, *, subagent: Subagent | None = None, shell: Shell | None = None) -> list[Tool]:
    """Returns the tools for files, search and commands, and `search_tools` and `call_tool` to reach deferred tools.

    Pass a `subagent` to set the limits of subagents, or a `shell` to say which commands may overlap.
    """
    tools: list[Tool] = [shell if shell and kind is Shell else kind(workspace) for kind in _ALWAYS_LISTED]
    tools += SearchTools(), CallTool()
    tools += (kind(workspace) for kind in _DEFERRED)
    if workspace.environment.find_program("bun"):
        tools.append(Bun(workspace))
    return [*tools, subagent or Subagent()]
