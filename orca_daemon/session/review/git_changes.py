"""This module asks git what differs from a commit, in a way that runs none of the repository's filters or hooks."""

import asyncio
import os
import stat
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from harness.kernel import RunError, ToolError
from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.files.files import Files
from harness.workspace.snapshots import git
from harness.workspace.snapshots.repository import Repository
from harness.workspace.text.strings import shown, with_lf
from orca_daemon.policy.sensitive_paths import is_secret

MAX_FILES = 3000

_MAX_FILE_BYTES = 2_000_000
_MAX_OLD_BYTES = 200_000_000
_NO_TEXT = "\0"
"""This stands for the content of a file that is binary or too large."""
_TRUNKS = "origin/HEAD", "main", "master", "origin/main", "origin/master"


@frozen
class FileChange:
    """This is one file that differs. `old` is None if the file is new, and `new` is None if it is deleted."""

    path: str
    old: str | None
    new: str | None
    source: str = ""
    """This is the path that a renamed file had."""
    why_hidden: str = ""
    """If this is set, it says why the texts are left empty."""


class _Entry(NamedTuple):
    old_id: str = ""
    new_id: str = ""
    source: str = ""
    is_plain: bool = True


class GitChanges:
    """This class compares the files of a project with its repository. The text of a secret, or of a file that it
    `conceals`, is never returned. `index` names the file that has what is staged, if that is not the usual one.

    Every method raises `RunError` if git cannot answer.
    """

    def __init__(self, files: Files, conceals: Callable[[str], bool], index: str = "") -> None:
        self._index = index
        self.files = files
        self._conceals = conceals

    async def head(self) -> str:
        """Returns the commit that is checked out, or "" before the first commit."""
        return await self._ask("rev-parse", "--verify", "-q", "HEAD")

    async def merge_base(self, base: str) -> str:
        """Returns the commit at which the branch that is checked out has left `base`."""
        is_plain = not base.startswith("-") and "\0" not in base
        if not (commit := is_plain and await self._ask("rev-parse", "--verify", "-q", f"{base}^{{commit}}")):
            await asyncio.to_thread(self._entries, "", (), is_staged=True)  # which says so if there is no repository
            raise RunError(f"Git knows no branch or commit named {base[:100]!r}.", code="usage")
        if not (found := await self._ask("merge-base", commit, "HEAD")):
            raise RunError(f"This branch shares no history with {base}, or this clone is too shallow.", code="usage")
        return found

    async def trunk(self) -> str | None:
        """Returns the name of the branch that work is usually merged into, or None if there seems to be none."""
        for name in _TRUNKS:
            if found := await self._ask("rev-parse", "--verify", "-q", "--abbrev-ref", name):
                return found
        return None

    async def messages(self, count: int, since: str = "") -> list[str]:
        """Returns the messages of the last `count` commits that are no merges, and that come after `since`."""
        asked = "log", "-z", f"-{count}", "--no-merges", "--no-show-signature", "--no-notes", "--format=%B"
        listed = await self._ask(*asked, f"{since}..HEAD" if since else "HEAD", "--")
        return [each.strip() for each in listed.split("\0") if each.strip()]

    async def since(self, commit: str) -> list[FileChange]:
        """Returns how the files differ from `commit`, with untracked files and unsaved text."""
        return await self._changes(commit, is_staged=False)

    async def staged(self) -> list[FileChange]:
        """Returns what a commit would take now."""
        return await self._changes(await self.head(), is_staged=True)

    async def _changes(self, commit: str, *, is_staged: bool) -> list[FileChange]:
        unsaved = [path for path in self.files.unsaved() if paths.is_within(self.files.root, path)]
        entries, blobs = await asyncio.to_thread(self._entries, commit, unsaved, is_staged=is_staged)
        changes = []
        for path, entry in sorted(entries.items()):
            old, new = (_text(blobs.get(id)) if id else None for id in (entry.old_id, entry.new_id))
            is_plain = entry.is_plain and os.path.realpath(path) == path
            if is_plain and not is_staged:
                new = await self._present_text(path)
            if is_plain and old == new and not entry.source and (old != _NO_TEXT or entry.old_id == entry.new_id):
                continue
            why = "" if is_plain and _NO_TEXT not in (old, new) else "not text, or too large"
            if any(is_secret(each) or self._conceals(each) for each in filter(None, (path, entry.source))):
                why = "kept from the model"
            if why:
                old, new = old and "", new and ""
            changes.append(FileChange(path, old, new, entry.source, why))
            await asyncio.sleep(0)
        return changes

    async def _present_text(self, path: str) -> str | None:
        with suppress(ToolError):
            if (document := await self.files.find(path)) is None:
                return None
            if len(document.text) <= _MAX_FILE_BYTES:
                return shown(with_lf(document.text))
        return _NO_TEXT

    def _entries(
        self, commit: str, unsaved: Collection[str], *, is_staged: bool
    ) -> tuple[dict[str, _Entry], dict[str, bytes]]:
        """Returns the files that may differ from `commit`, and the bytes of their blobs. This method blocks."""
        with self._repository() as repository:
            commit = commit or repository.start("hash-object", "-t", "tree", "--stdin", given=b"").output().decode()
            if not is_staged:  # or git would name each file that was only touched
                repository.start("update-index", "-q", "--unmerged", "--refresh").output(may_fail=True)
            asked = "diff-index", *(["--cached"] if is_staged else []), "--raw", "-z", "-M", "--relative"
            index = self._index if is_staged and os.path.isfile(self._index) else ""
            entries = dict(_parsed(repository, repository.start(*asked, commit.strip(), index=index).output()))
            if not is_staged:
                untracked = (path for path, blob in repository.survey()[0].items() if blob is None)
                blobs = ((path, blob) for path in unsaved if (blob := repository.blob_of(path)))
                entries = dict.fromkeys(untracked, _Entry()) | {p: _Entry(b.id, b.id) for p, b in blobs} | entries
            if len(entries) > MAX_FILES:
                raise RunError(f"{len(entries):,} files differ, and the limit is {MAX_FILES:,}.", code="usage")
            plain = [each for each in entries.values() if each.is_plain]
            ids = {each.old_id for each in plain} | {each.new_id for each in plain if is_staged}
            return entries, repository.read(ids - {""}, _MAX_OLD_BYTES)

    @contextmanager
    def _repository(self) -> Iterator[Repository]:
        try:
            with tempfile.TemporaryDirectory(prefix="orca-") as folder:
                if not (found := Repository.find(self._program(), self.files.root, folder, self.files.environment)):
                    raise RunError(f"{self.files.root} is in no git repository.", code="usage")
                yield found
        except (git.GitError, OSError) as error:
            raise RunError(f"Git cannot tell what has changed: {error}", code="workspace") from None

    async def _ask(self, *arguments: str) -> str:
        """Returns what a command of git's prints, or "" if it fails."""
        argv, variables = [self._program(), "--no-pager", *arguments], git.user_variables(self.files.environment)
        try:
            said = await asyncio.to_thread(
                lambda: git.GitProcess(argv, self.files.root, variables).output(may_fail=True)
            )
        except git.GitError as error:
            raise RunError(f"Git gives no answer: {error}", code="workspace") from None
        return said.decode("utf-8", "replace").strip()

    def _program(self) -> str:
        if not (program := self.files.environment.find_program("git", [self.files.root])):
            raise RunError("This needs git, which is not installed.", code="usage")
        return program


def _parsed(repository: Repository, raw: bytes) -> Iterator[tuple[str, _Entry]]:
    """Yields the entries of git's raw diff format, in which a renamed file has two names."""
    fields = iter(raw.split(b"\0")[:-1])
    for about in fields:
        old_mode, new_mode, old, new, status = about[1:].decode().split()
        source = repository.path(next(fields)) if status.startswith("R") else ""
        is_plain = all(stat.S_ISREG(int(mode, 8)) for mode in (old_mode, new_mode) if mode.strip("0"))
        ids = (id if id.strip("0") else "" for id in (old, new))
        yield repository.path(next(fields)), _Entry(next(ids), next(ids), source, is_plain)


def _text(data: bytes | None) -> str:
    if data is None or len(data) > _MAX_FILE_BYTES or b"\0" in data:
        return _NO_TEXT
    return shown(with_lf(data.decode("utf-8-sig", "surrogateescape")))
