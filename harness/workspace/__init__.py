"""This package holds the files that tools work on, the guard on writes, the journal of changes and child processes.

Only `Workspace` is public. The daemon imports the rest from the modules that define it, which promise nothing.
"""

from harness.workspace.workspace import Workspace

__all__ = ["Workspace"]
