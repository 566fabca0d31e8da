"""This package tracks what the model has seen of each file, so that the model overwrites nothing it has not seen."""

from harness.workspace.guard.reads import Reads
from harness.workspace.guard.receipts import FileGuard, edited_unread, in_part, last_seen, moved, shown_lines, wrote

__all__ = ["FileGuard", "Reads", "edited_unread", "in_part", "last_seen", "moved", "shown_lines", "wrote"]
