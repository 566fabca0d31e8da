"""This module finds out how a repository's HEAD has moved. Its functions block, and raise `GitError`."""

import os
from contextlib import suppress
from dataclasses import field

from harness.kernel.frozen import frozen
from harness.workspace.snapshots import git
from harness.workspace.snapshots.repository import Blob, Repository


@frozen
class HeadMove:
    folder: str
    commits: list[str] = field(default_factory=list)
    """This lists the short id and the subject of each commit that was made."""
    switch: str = ""
    """This is git's description of a move to other content, such as a checkout, pull or reset. It is empty if there was
    no such move.
    """
    files: dict[str, tuple[Blob | None, Blob | None]] = field(default_factory=dict)
    """This maps each file that the move to other content changed to its old and its new blob."""
    has_stashed: bool = False
    left: str = ""
    """This is the short id of the commit that HEAD was at before the move to other content."""


def follow(repository: Repository) -> HeadMove:
    """Returns what has happened to HEAD since this function last ran on `repository`, and updates the repository's
    `head` and `log_size`.
    """
    argv = [repository.program, "rev-parse", "--verify", "-q", "HEAD"]
    asking = git.GitProcess(argv, repository.root, git.user_variables(repository.environment))
    steps, before = _new_steps(repository), repository.head
    now = repository.head = asking.output(may_fail=True).decode().strip()
    commits = [f"{new[:7]} {words.partition(': ')[2]}" for _, new, words in steps if words.startswith("commit")]
    switches = [step for step in steps if not step[2].startswith("commit") and step[0] != step[1]]
    if not steps and now != before:  # there is no reflog
        switches = [(before, now, f"from {before[:7]} to {now[:7]}")]
    has_stashed = any(words == "reset: moving to HEAD" for _, _, words in steps) and _has_just_stashed(repository)
    if not (switches and before and now and now != before):
        return HeadMove(repository.root, commits, has_stashed=has_stashed)
    target = switches[-1][1] if len(switches[-1][1]) == len(now) else now
    raw = repository.start("diff-tree", "-r", "-z", "--relative", "--no-renames", before, target).output()
    files = {path: (old, new) for path, old, new in repository.entries_of(raw)}
    return HeadMove(repository.root, commits, switches[-1][2], files, has_stashed, before[:7])


def _new_steps(repository: Repository) -> list[tuple[str, str, str]]:
    """Returns the entries that HEAD's reflog has gained since it was last read. Each has the old commit, the new commit
    and git's description.
    """
    lines = []
    with suppress(OSError), open(repository.log_path, "rb") as file:
        file.seek(min(repository.log_size, os.fstat(file.fileno()).st_size))
        lines = file.read().decode("utf-8", "replace").split("\n")
        repository.log_size = file.tell()
    fields = [(*line.split(" ", 2)[:2], line.partition("\t")[2]) for line in lines]
    return [(each[0], each[1], each[2][:200]) for each in fields if len(each) == 3 and (each[0] + each[1]).isalnum()]


def _has_just_stashed(repository: Repository) -> bool:
    """Returns whether the last reset came from `git stash`. That command writes the stash ref and then resets, so the
    ref is about as new as HEAD's reflog.
    """
    try:
        stashed = os.stat(os.path.join(repository.common_folder, "refs", "stash")).st_mtime
        return os.stat(repository.log_path).st_mtime - stashed < 5
    except OSError:
        return False
