"""This package tracks what the model has seen of each file, so that the model overwrites nothing it has not seen."""

from harness.workspace.guard.reads import Reads
from harness.workspace.guard.receipts import (
    FileGuard,
    UnseenContentError,
    edited_unread,
    in_part,
    is_in_view,
    last_seen,
    moved,
    repeated,
    shown_lines,
    wrote,
)

__all__ = [
    "FileGuard",
    "Reads",
    "UnseenContentError",
    "edited_unread",
    "in_part",
    "is_in_view",
    "last_seen",
    "moved",
    "repeated",
    "shown_lines",
    "wrote",
]
