"""This package holds the built-in tools, one to a module."""

from harness.tools.core import core_tools
from harness.tools.subagent import Subagent

__all__ = ["Subagent", "core_tools"]
