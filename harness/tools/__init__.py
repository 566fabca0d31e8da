"""The built-in tools, one to a module."""

from harness.kernel import Tool
from harness.tools.call_tool import CallTool
from harness.tools.delete_file import DeleteFile
from harness.tools.edit_file import EditFile
from harness.tools.glob import GlobFiles
from harness.tools.grep import Grep
from harness.tools.move_file import MoveFile
from harness.tools.read_file import ReadFile
from harness.tools.read_tool_result import ReadToolResult
from harness.tools.search_tools import SearchTools
from harness.tools.shell import Shell
from harness.tools.write_file import WriteFile
from harness.workspace import Workspace

__all__ = ["core_tools"]


def core_tools(workspace: Workspace) -> list[Tool]:
    """Files, search and commands, with `search_tools` and `call_tool` to reach the deferred tools of the agent."""
    kinds = ReadFile, WriteFile, EditFile, Grep, GlobFiles, Shell, ReadToolResult
    return [*(kind(workspace) for kind in kinds), SearchTools(), CallTool(), MoveFile(workspace), DeleteFile(workspace)]
