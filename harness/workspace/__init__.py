"""This package gives the tools files, the read-before-write guard, the change journal and child processes."""

from harness.workspace.changes.listing import Change
from harness.workspace.changes.review import Review
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files.editor import Buffer, Editor
from harness.workspace.files.files import Files
from harness.workspace.guard.reads import Reads
from harness.workspace.processes.children import Processes
from harness.workspace.search.search import Search
from harness.workspace.signals import Signal
from harness.workspace.text.secrets import Secrets
from harness.workspace.text.strings import Splice
from harness.workspace.workspace import Workspace

__all__ = [
    "Buffer",
    "Change",
    "ChangeWriter",
    "Editor",
    "Files",
    "Processes",
    "Reads",
    "Review",
    "Search",
    "Secrets",
    "Signal",
    "Splice",
    "Workspace",
]
