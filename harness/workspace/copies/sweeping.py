"""This module finds the stored copies of projects, and removes those that nobody needs. All I/O here blocks."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.environment import Environment
from harness.kernel import RunError
from harness.workspace.copies.copy import RECORD, Copy
from harness.workspace.files import disk


def stored_copies(parent: str, environment: Environment) -> Iterator[Copy]:
    """Yields the copies in `parent` whose records can be read."""
    for record in sorted(Path(parent).glob(f"*/{RECORD}")):
        with suppress(RunError):
            yield Copy(str(record.parent), environment)


def sweep(parent: str, environment: Environment) -> None:
    """Removes each copy in `parent` that nobody has open, if it holds no work or was never finished."""
    for copy in stored_copies(parent, environment):
        with suppress(RunError):
            copy.lock()
            try:
                if not copy.holds_work({}):
                    copy.remove()
            finally:
                copy.unlock()
    for lock in Path(parent).glob("*/lock"):
        with suppress(OSError):
            if not (lock.parent / RECORD).exists() and not disk.is_locked(lock):
                disk.remove_tree(str(lock.parent))
