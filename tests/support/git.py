"""This module makes and inspects git repositories for tests."""

import os
import subprocess

from support.systems import skip_without_git


def git(folder, *arguments):
    skip_without_git()
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    argv = ["git", "-c", "protocol.file.allow=always", *arguments]
    return subprocess.run(argv, cwd=folder, env=env, check=True, capture_output=True, text=True).stdout


def commit_all(folder, *settings, init=()):
    """Commits everything in `folder`, after making the folder a repository if it is not one yet. Each of `settings` is
    a git setting, written as `name=value`.
    """
    if not (folder / ".git").exists():
        git(folder, "init", "-qb", "main", *init)
    for setting in ("user.name=t", "user.email=t@example.invalid", *settings):
        git(folder, "config", *setting.split("=", 1))
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "work")


def age_index(folder):
    """Moves the time of git's index forward, so that git trusts the index as it does a while after a checkout."""
    later = (folder / ".git/index").stat().st_mtime + 5
    os.utime(folder / ".git/index", (later, later))


def tree(folder):
    """Returns every file and link under `folder` except git's own and Python's caches, by relative path. A file has its
    bytes and whether it is executable, and a link has its target.
    """
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        for name in (*files, *folders):
            path = folder / parent / name
            if path.is_symlink():
                found[str(path.relative_to(folder))] = os.readlink(path)
            elif path.is_file() and name != ".git":
                found[str(path.relative_to(folder))] = path.read_bytes(), bool(path.stat().st_mode & 0o100)
    return found
