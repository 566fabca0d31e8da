"""This module finds the passwords in git's settings, which a model may read or print without a question."""

import os
from contextlib import suppress
from pathlib import Path

from harness.environment import Environment
from harness.workspace.files.checkouts import git_folder_of, linked_folder, top_of
from harness.workspace.text import passwords
from orca_daemon.policy.git_programs import users_config_files


def masks(root: str, environment: Environment) -> dict[str, str]:
    """Maps each text that would give one away, for the project at `root`, to what is shown in its place."""
    files = users_config_files(environment)
    if top := top_of(root, environment.real_home):
        files += Path(linked_folder(top) or git_folder_of(top), "config"), Path(top, ".gitmodules")
    found = dict[str, str]()
    for file in filter(os.path.isfile, files):
        with suppress(OSError), file.open(encoding="utf-8", errors="replace") as opened:
            found |= passwords.masks_for_settings(opened.read(1_000_000))
    return found
