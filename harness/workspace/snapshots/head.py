"""This module finds out what git has done to a repository's HEAD and files. Its functions block, and raise
`GitError`.
"""

import os
from dataclasses import field

from harness.kernel.frozen import frozen
from harness.workspace.files.stamps import stamp
from harness.workspace.snapshots import git
from harness.workspace.snapshots.repository import Blob, Repository

_MAX_STEPS = 500
_REMEMBERED_STEPS = 3
_SIGNS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "MERGE_MSG": "cherry-pick or revert",
}
"""While one of these is in git's folder, the operation beside it is in progress."""

_Blobs = dict[str, tuple[Blob | None, Blob | None]]


@frozen
class HeadMove:
    folder: str
    left: str
    """This is the commit that HEAD was at before. It is empty if there was none."""
    commits: list[str] = field(default_factory=list)
    """This lists the short id and the subject of each commit that was made."""
    switch: str = ""
    """This describes how git changed the files, as by a checkout, a pull or a merge. It is empty if git did not."""
    files: _Blobs = field(default_factory=dict)
    """This maps each file that git may have changed to the blob that git had put there before, and its blob now."""
    conflicted: frozenset[str] = frozenset()
    """Git has now left conflicts in these files."""
    had_operation: bool = False
    """This is true if a merge, a rebase or the like was in progress before."""


def stamps(git_folder: str) -> list[object]:
    """Returns stamps that change whenever HEAD may have moved, or an operation may have begun or ended."""
    names = "HEAD", "logs/HEAD", "reftable/tables.list", "index", *_SIGNS
    return [stamp(os.path.join(git_folder, name)) for name in names]


def operation_in(git_folder: str) -> str:
    """Returns the name of the operation that is in progress, such as "merge", or "" if there is none."""
    return next((name for sign, name in _SIGNS.items() if os.path.lexists(os.path.join(git_folder, sign))), "")


class HeadWatch:
    """This class follows the HEAD of one repository, and keeps the repository's `head` and `last_steps` current."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._stamps = stamps(repository.git_folder)
        self._operation = operation_in(repository.git_folder)
        self._staged: _Blobs = self._staged_since(repository.head)[0] if self._operation else {}
        """These are the files that the operation in progress has changed, but not committed."""
        if repository.last_steps is None:
            repository.last_steps = _reflog(repository, _REMEMBERED_STEPS)
        else:
            self._stamps = []

    def follow(self) -> HeadMove | None:
        """Returns what has happened since the last call, or None if git's state has not changed."""
        repository = self._repository
        if (now_stamps := stamps(repository.git_folder)) == self._stamps:
            return None
        asking = _ask(repository, "rev-parse", "--verify", "-q", "HEAD")
        steps, before = self._new_steps(), repository.head
        now = repository.head = asking.output(may_fail=True).decode().strip()
        commits = [f"{new[:7]} {words.partition(': ')[2]}" for new, words in steps if words.startswith("commit")]
        olds = [before, *(new for new, _ in steps)]
        switches = [step for old, step in zip(olds, steps, strict=False) if step[0] != old and step[1][:6] != "commit"]
        if not steps and now != before:  # there is no reflog
            switches = [(now, f"from {before[:7]} to {now[:7]}")]
        was, operation = self._operation, operation_in(repository.git_folder)
        self._stamps, self._operation = now_stamps, operation
        has_advanced = bool(was or operation) and (was != operation or bool(steps))
        if not (before and now and (has_advanced or (switches and now != before))):
            return HeadMove(repository.root, before, commits)
        if operation:
            files, conflicted = self._staged_since(before)
        else:
            target = switches[-1][0] if switches and not was else now
            raw = repository.start("diff-tree", "-r", "-z", "--relative", "--no-renames", before, target).output()
            files, conflicted = {path: (old, new) for path, old, new in repository.entries_of(raw)}, frozenset()
        for path, (committed, staged) in self._staged.items():
            files[path] = staged, files[path][1] if path in files else committed
        self._staged = self._staged_since(now)[0] if operation else {}
        words = f"{operation}, in progress" if operation else switches[-1][1] if switches else f"{was}, ended"
        return HeadMove(repository.root, before, commits, words, files, conflicted, bool(was))

    def _staged_since(self, commit: str) -> tuple[_Blobs, frozenset[str]]:
        """Returns how the user's own index differs from `commit`, and the files that have conflicts in it."""
        repository, index = self._repository, os.path.join(self._repository.git_folder, "index")
        if not commit:
            return {}, frozenset()
        asked = "diff-index", "--cached", "--raw", "-z", "--relative", "--no-renames", commit
        fields = (raw := repository.start(*asked, index=index).output()).split(b"\0")
        conflicted = (
            repository.path(name) for about, name in zip(fields[::2], fields[1::2], strict=False) if about[-1:] == b"U"
        )
        return {path: (old, new) for path, old, new in repository.entries_of(raw)}, frozenset(conflicted)

    def _new_steps(self) -> list[tuple[str, str]]:
        """Returns the entries that HEAD's reflog has gained, oldest first, as the new commit and git's description."""
        repository = self._repository
        lines, known = _reflog(repository, _MAX_STEPS), repository.last_steps or []
        count = next((at for at in range(len(lines)) if known and lines[at : at + len(known)] == known), len(lines))
        repository.last_steps = lines[:_REMEMBERED_STEPS]
        return [(line.partition(" ")[0], line.partition("} ")[2][:200]) for line in reversed(lines[:count])]


def _reflog(repository: Repository, count: int) -> list[str]:
    """Returns the newest entries of HEAD's reflog. Git is asked, since a repository may keep its refs in any format."""
    form = "--no-show-signature", "--no-notes", "--date=unix", "--format=%H %gd %gs"
    asking = _ask(repository, "log", "-g", f"-{count}", *form, "HEAD", "--")
    return asking.output(may_fail=True).decode("utf-8", "replace").split("\n")[:-1]


def _ask(repository: Repository, *arguments: str) -> git.GitProcess:
    """Starts git on the user's own git folder, which has the refs that our copy of the index lacks."""
    argv = [repository.program, "--git-dir", repository.git_folder, "--no-pager", *arguments]
    return git.GitProcess(argv, repository.git_folder, git.user_variables(repository.environment))
