"""This module describes the built-in tools for code that has no agent to ask, such as a replay."""

from harness.kernel import ToolKind
from harness.tools.core import BUILT_IN
from orca_daemon.addons.memory.tool import Memory
from orca_daemon.language.rename import RenameSymbol
from orca_daemon.language.tools import Diagnostics, Symbols
from orca_daemon.session.review.comment_tool import LeaveComment
from orca_daemon.session.tools.ask_user import AskUser
from orca_daemon.session.tools.todo import Todo

LANGUAGE_TOOLS = Diagnostics, Symbols, RenameSymbol

BUILT_IN_TOOLS: dict[str, tuple[str, ToolKind]] = {
    tool.name: (tool.verb, tool.kind) for tool in (*BUILT_IN, Memory, Todo, AskUser, LeaveComment, *LANGUAGE_TOOLS)
} | {"code_review": ("Review", "think")}
"""This maps the name of each built-in tool to its verb and kind."""
