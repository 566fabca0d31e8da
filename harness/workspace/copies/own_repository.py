"""This module sets up a copy's own `.git` so that confined commands can commit there, and can do no harm by it. All I/O
here blocks.

The user's objects are hard links, which a command could overwrite. So they lie outside `.git`, which borrows them.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from harness.workspace.copies.checkout import GitCheckout

_FIXED = "config", "commondir", "hooks", "info", "objects/info"
"""These parts of `.git` decide which programs git runs, and which other folders it uses."""
_SETTINGS = {
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "diff.ignoresubmodules": "all",
    "user.name": "Orca",
    "user.email": "orca@localhost",
}
_REFUSING_FILTER = (
    "echo 'This file needs a git filter, which does not run in a copy. Leave it out of your commit: "
    "it is kept with your work all the same.' >&2; exit 1"
)


def finish(checkout: GitCheckout, shared_objects: str, carried: Mapping[str, str], filters: Iterable[str]) -> None:
    """Completes the repository. `carried` are settings of the user's, and `filters` the names of their filters."""
    own, settings = Path(checkout.own), {**_SETTINGS, **carried}
    (own / "hooks").mkdir()
    (own / "commondir").write_bytes(b".\n")  # so that no command can make one that leads to another config
    (own / "objects/info/alternates").write_bytes(os.fsencode(shared_objects) + b"\n")
    for name in filters:
        settings |= {f"filter.{name}.process": _REFUSING_FILTER, f"filter.{name}.required": "true"}
    with open(own / "config", "ab") as file:
        file.writelines(os.fsencode(_config_line(*each)) for each in settings.items())


def keep_unchanged(checkout: GitCheckout, names: bytes) -> None:
    """Has the copy's git take the files with these NUL-terminated names for unchanged, whatever they hold."""
    marking = "update-index", "--skip-worktree", "-z", "--stdin"
    checkout.run(*marking, given=names, index=os.path.join(checkout.own, "index"))


def fixed_parts(own: str) -> list[str]:
    """Returns the paths in the `.git` at `own` that must stay read-only if commands write in the rest. Returns none if
    they cannot be let write there, as in a copy that version 0.2 has made.
    """
    parts = [os.path.join(own, each) for each in _FIXED]
    return parts if all(os.path.exists(each) and os.path.realpath(each) == each for each in parts) else []


def remove_links(own: str) -> None:
    """Removes whatever a command has put in `.git` that is no plain file, since our git would read through it."""
    for folder, folders, files in os.walk(own):
        for path in (os.path.join(folder, name) for name in (*folders, *files)):
            if os.path.islink(path) or not (os.path.isfile(path) or os.path.isdir(path)):
                with suppress(OSError):
                    os.unlink(path)


def _config_line(name: str, value: str) -> str:
    section, _, key = name.rpartition(".")
    section, _, subsection = section.partition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{heading}]\n{key} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text.replace("\n", " ")) + '"'
