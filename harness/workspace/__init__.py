"""Files, the read-before-write guard, the change journal and child processes."""

from harness.workspace.editor import Buffer, Editor
from harness.workspace.text import Splice
from harness.workspace.workspace import Workspace

__all__ = ["Buffer", "Editor", "Splice", "Workspace"]
