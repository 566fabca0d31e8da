"""This package is a small harness for running an agent.

agent = Agent(model, tools=core_tools(Workspace(".")))
result = await agent.run("Fix the failing test")
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would slow the start of a program that only joins the shared daemon

if TYPE_CHECKING:
    from harness.kernel import Agent, Transcript
    from harness.tools import core_tools
    from harness.workspace import Workspace

__all__ = ["Agent", "Transcript", "Workspace", "core_tools"]

_HOMES = {"Agent": "kernel", "Transcript": "kernel", "Workspace": "workspace", "core_tools": "tools"}


def __getattr__(name: str) -> object:
    """Imports an exported name on first use, so that the kernel can be imported without the rest of the harness."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)
