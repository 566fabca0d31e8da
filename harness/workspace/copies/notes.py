"""This module keeps what is known about a copy beside its record: where it began, how it was set up, and what it
was left with. None of the work depends on these notes. All I/O here blocks.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from harness import atomic

FORMAT = 1


@dataclass(slots=True)
class Notes:
    first_head: str | None = None
    """This is the commit that was checked out when the copy was made, or "" if there was none."""
    set_up_with: str | None = None
    """This stands for the settings by which the copy was last set up."""
    given: list[str] = field(default_factory=list)
    """The set-up has left these ignored files and folders, which are therefore no results of the agent's."""
    given_at_ns: int | None = None
    """This is when the set-up ended. What has been written since in a folder that it left is a result too."""
    limits: list[str] = field(default_factory=list)
    """These sentences say what git cannot do in the copy."""
    holds: Literal["files", "commits", "nothing"] = "files"
    """This says what a closed copy has that the project lacks."""


def read(folder: str) -> Notes:
    with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
        fields = json.loads(Path(folder, "notes.json").read_bytes())
        if fields.pop("version") == FORMAT:
            return Notes(**fields)
    return Notes()


def change(folder: str, **changes: object) -> None:
    with suppress(OSError):
        atomic.write(
            Path(folder, "notes.json"), json.dumps({"version": FORMAT, **asdict(read(folder)), **changes}).encode()
        )
