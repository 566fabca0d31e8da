"""This module describes the built-in tools for code that has no agent to ask, such as a replay."""

from harness.kernel import ToolKind
from harness.tools import BUILT_IN
from orca_daemon.addons.memory.tool import Memory
from orca_daemon.session import language_setup
from orca_daemon.session.conversing import AskUser, Todo

BUILT_IN_TOOLS: dict[str, tuple[str, ToolKind]] = {
    tool.name: (tool.verb, tool.kind) for tool in (*BUILT_IN, Memory, Todo, AskUser)
} | language_setup.TOOLS
"""This maps the name of each built-in tool to its verb and kind."""
