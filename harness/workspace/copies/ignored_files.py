"""This module brings into a copy the ignored files that its tests need. All I/O here blocks."""

import glob
import itertools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.workspace.copies import dependencies
from harness.workspace.copies.checkout import explained
from harness.workspace.copies.copy import Copy
from harness.workspace.files import content, paths

MAX_INSTALLED_BYTES = 3_000_000_000


def bring(copy: Copy, patterns: Sequence[str]) -> list[str]:
    """Copies the project's files that match `patterns` into the copy, and returns a warning for each match that was
    left out. Raises `RunError`.

    Files are copied, never linked. A symbolic link into the project is rewritten to lead into the copy.
    """
    warnings = []
    found = (name for each in patterns for name in glob.glob(each, root_dir=copy.original_root, include_hidden=True))
    for name in sorted(set(found)):
        source = os.path.normpath(os.path.join(copy.original_root, name))
        if (
            not paths.is_within(copy.original_top, source)
            or content.is_behind_link(source)
            or ".git" in Path(name).parts
        ):
            warnings.append(f"{name} was not brought into the copy, since it is no part of the project.")
        else:
            with explained(f"bring {name} into the copy"):
                _copy_whole(copy, source)
            if os.path.isfile(source):
                copy.count_in([copy.moved(source)])
    return warnings


def bring_installed(copy: Copy, folders: Sequence[str]) -> list[str]:
    """Brings folders of dependencies as `bring` does, unless they are too large. Raises `RunError`."""
    files = (
        os.path.join(at, name)
        for each in folders
        for at, _, names in os.walk(Path(copy.original_root, each))
        for name in names
    )
    with explained("read the project's dependencies"):
        if any(size > MAX_INSTALLED_BYTES for size in itertools.accumulate(os.lstat(each).st_size for each in files)):
            said = f"The dependencies take over {MAX_INSTALLED_BYTES // 10**9} GB, and were not brought into the copy."
            return [f"{said} `bring` or `setup` under [worktree] says what to do instead."]
    return bring(copy, [*map(glob.escape, folders)])


def _copy_whole(copy: Copy, source: str) -> None:
    if content.is_behind_link(target := copy.moved(source)):
        return
    os.makedirs(os.path.dirname(target), exist_ok=True)
    _copy(copy, source)
    if os.path.isfile(os.path.join(source, "pyvenv.cfg")) and not os.path.islink(source):
        dependencies.adopt_environment(copy, Path(copy.moved(source)))


def _copy(copy: Copy, source: str) -> None:
    target = copy.moved(source)
    if os.path.islink(target):  # a command may have made it, to lead what we write elsewhere
        return
    if os.path.isdir(source) and not os.path.islink(source):
        os.makedirs(target, exist_ok=True)
        for name in os.listdir(source):
            _copy(copy, os.path.join(source, name))
    elif os.path.lexists(target):
        return
    elif os.path.islink(source):
        leads_to = os.path.normpath(os.path.join(os.path.dirname(source), os.readlink(source)))
        os.symlink(copy.moved(leads_to), target, os.path.isdir(source))
    elif os.path.isfile(source):
        shutil.copy2(source, target)
