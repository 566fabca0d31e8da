"""This module finds the git checkout that a folder is in, without running git."""

import os
from contextlib import suppress
from pathlib import Path

from harness.workspace.files import paths


def top_of(root: str, home: str) -> str | None:
    """Returns the top folder of the checkout that `root` is in, or None. A checkout that holds the whole home folder
    does not count.
    """
    while not paths.is_within(root, home):
        if os.path.lexists(os.path.join(root, ".git")):
            return root
        if root == (root := os.path.dirname(root)):
            break
    return None


def git_folder_of(top: str) -> str:
    """Returns the folder that has the HEAD of the checkout at `top`. It may not exist."""
    folder = os.path.join(top, ".git")
    with suppress(OSError, ValueError):
        if os.path.isfile(folder):
            return str(Path(top, Path(folder).read_text("utf-8").removeprefix("gitdir:").strip()))
    return folder


def linked_folder(top: str) -> str | None:
    """Returns the git folder of the linked worktree or submodule at `top`, or None. For a worktree, this is the folder
    that all worktrees of the repository share.

    A command can write a `.git` file that names any folder, so the named folder must confirm that it belongs to `top`.
    """
    with suppress(OSError, ValueError):
        named = Path(top, Path(top, ".git").read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        if any(named.is_relative_to(above / ".git/modules") for above in Path(top).parents):
            return str(named)
        back = (named / (named / "gitdir").read_text("utf-8").strip()).resolve()
        if back == Path(top, ".git") and named.parent.name == "worktrees" and not named.is_relative_to(top):
            return str(named.parent.parent)
    return None


def in_main_worktree(root: str, home: str) -> str:
    """Returns the folder that corresponds to `root` in the repository's main worktree, so that all worktrees of a
    repository agree on one path. Returns `root` itself if it is not in a linked worktree.
    """
    top = top_of(root, home)
    if not (top and os.path.isfile(os.path.join(top, ".git")) and (common := linked_folder(top))):
        return root
    if f"{os.sep}.git{os.sep}modules{os.sep}" in common:
        return root
    return common.removesuffix(f"{os.sep}.git") + root[len(top) :]
