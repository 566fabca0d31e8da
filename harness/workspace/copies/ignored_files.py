"""This module brings into a copy the ignored files that its tests need, and finds installs that would make the tests
run the original's code. All I/O here blocks.
"""

import glob
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from harness.platform import system
from harness.workspace.copies.checkout import explained
from harness.workspace.copies.copy import Copy
from harness.workspace.files import content, paths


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
        elif os.path.exists(os.path.join(source, "pyvenv.cfg")):
            warnings.append(
                f"{name} was not brought into the copy: a virtual environment would go on running the original. "
                "Make one with `setup` under [worktree]."
            )
        else:
            with explained(f"bring {name} into the copy"):
                _copy(copy, source)
            if os.path.isfile(source):
                copy.count_in([copy.moved(source)])
    return warnings


def installs_of_original(copy: Copy, search_path: str) -> Iterator[str]:
    """Yields the names of the editable packages through which the first Python on `search_path` imports the original
    project.
    """
    if not (python := shutil.which("python", path=search_path) or shutil.which("python3", path=search_path)):
        return
    places = Path(python).parent, Path(python).parent.parent, Path(copy.environment.expand_home("~/.local"))
    for folder in (site for each in places for way in ("lib/*", "Lib") for site in each.glob(f"{way}/site-packages")):
        for file in folder.glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                about = json.loads(file.read_bytes())
                source = os.path.realpath(system.uri_path("", unquote(about["url"].removeprefix("file://"))))
                if about["dir_info"]["editable"] and paths.is_within(copy.original_top, source):
                    yield file.parent.name.partition("-")[0]


def _copy(copy: Copy, source: str) -> None:
    target = copy.moved(source)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(source) and not os.path.islink(source):
        for name in os.listdir(source):
            _copy(copy, os.path.join(source, name))
    elif os.path.lexists(target):
        return
    elif os.path.islink(source):
        leads_to = os.path.normpath(os.path.join(os.path.dirname(source), os.readlink(source)))
        os.symlink(copy.moved(leads_to), target, os.path.isdir(source))
    elif os.path.isfile(source):
        shutil.copy2(source, target)
