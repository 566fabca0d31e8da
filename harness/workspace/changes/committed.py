"""This module finds the changes that have been committed, by the agent or by the user. They count as kept."""

import asyncio
import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from harness.workspace.changes.journal import Journal
from harness.workspace.changes.listing import Change
from harness.workspace.changes.records import Author, Remark
from harness.workspace.files import paths
from harness.workspace.files.checkouts import git_folder_of, top_of
from harness.workspace.files.files import Files
from harness.workspace.snapshots import git, head
from harness.workspace.text import diff, matching
from harness.workspace.text.strings import Splice


class Commits:
    """This class notices when HEAD has moved in a repository where the session has changed files."""

    def __init__(self, journal: Journal, files: Files) -> None:
        self._journal = journal
        self._files = files
        self._tops: dict[str, str | None] = {}
        self._heads: dict[str, tuple[object, str]] = {}
        """This has the commit that each repository was at when git was last asked, with its stamps from then."""

    async def moves(self) -> list[tuple[str, str, str]]:
        """Returns the top folder, the old commit and the new commit of each repository whose HEAD has moved."""
        found = []
        for top in {self._top_of(each.path) for each in self._journal.records() if not each.is_empty} - {""}:
            stamps, (known_stamps, new) = head.stamps(git_folder_of(top)), self._heads.get(top, (None, ""))
            with suppress(git.GitError):
                if stamps != known_stamps:
                    said = await asyncio.to_thread(self._ask, top, "rev-parse", "--verify", "-q", "HEAD")
                    self._heads[top] = stamps, (new := said.decode().strip())
                if (old := _note_head(self._journal, top, new)) not in (None, new) and new:
                    found.append((top, old or "", new))
        return found

    def committed(self, changes: Collection[Change], top: str, old: str, new: str) -> set[int]:
        """Returns the ids of the changes that the commit `new` has and the commit `old` lacked. This method blocks."""
        own = [
            each
            for each in changes
            if not (each.is_remark or each.author.is_by_switch) and self._top_of(each.path) == top
        ]
        names = {each.path: paths.label(top, each.path) for each in own if "\n" not in each.path}
        with suppress(git.GitError):
            before, after = (
                dict(zip(names, self._blobs(top, each, names.values()), strict=True)) for each in (old, new)
            )
            by_path: dict[str, list[Change]] = {}
            for change in own:
                if change.path in names and before[change.path] != after[change.path]:
                    by_path.setdefault(change.path, []).append(change)
            return {id for path, each in by_path.items() for id in _newly_in(each, before[path], after[path])}
        return set()

    def _top_of(self, path: str) -> str:
        if (folder := os.path.dirname(path)) not in self._tops:
            self._tops[folder] = top_of(folder, self._files.environment.real_home) if os.path.isabs(path) else None
        return self._tops[folder] or ""

    def _ask(self, top: str, *arguments: str, given: bytes | None = None) -> bytes:
        if (program := self._files.environment.find_program("git", [self._files.root])) is None:
            raise git.GitError("git is not installed")
        variables = git.user_variables(self._files.environment)
        return git.GitProcess([program, *arguments], top, variables, given).output(may_fail=given is None)

    def _blobs(self, top: str, commit: str, names: Collection[str]) -> Iterator[bytes | None]:
        asked = b"".join(os.fsencode(f"{commit or 'none'}:{name}\n") for name in names)
        return git.objects_in(self._ask(top, "cat-file", "--batch", "--buffer", given=asked))


def note_start(journal: Journal, top: str, move: head.HeadMove) -> None:
    """Notes where a command found HEAD, unless an earlier place is known. A look during the command may have been the
    first, and have seen only the command's own commit.
    """
    known = _noted(journal, top)
    if known is None or known.text.startswith(tuple(each.partition(" ")[0] for each in move.commits)):
        _note_head(journal, top, move.left)


def _note_head(journal: Journal, top: str, commit: str) -> str | None:
    """Notes that the repository at `top` is at `commit`, and returns the commit noted before, or None."""
    known = _noted(journal, top)
    if known is None or known.text != commit:
        journal.put_remark(Remark(known.id if known else journal.next_id(), "head", Author(), commit, top))
    return known and known.text


def _noted(journal: Journal, top: str) -> Remark | None:
    return next((each for each in journal.remarks() if each.kind == "head" and each.folder == top), None)


def _newly_in(changes: list[Change], before: bytes | None, after: bytes | None) -> Iterator[int]:
    """Yields the ids of those changes of one file that its new blob has, and its old blob lacked."""
    text = max((each.text for each in changes), key=len)
    lacked, lacks = _differences(text, before), _differences(text, after)
    for change in changes:
        start, end = change.start, change.start + len(change.new)
        if change.kind == "delete":
            is_new = after is None
        elif not change.text:
            is_new = after is not None
        else:
            above, below = text.rfind("\n", 0, max(start - 1, 0)), text.find("\n", end + 1) + 1 or len(text)
            is_new = any(each.start <= below and above <= each.end for each in lacked) and not any(
                (each.start < end and start < each.end) or (each.start == start and start in (end, each.end))
                for each in lacks
            )
        yield from change.ids if is_new and not change.conflict else ()


def _differences(text: str, blob: bytes | None) -> list[Splice]:
    other = matching.overwritten(text, (blob or b"").decode("utf-8-sig", "surrogateescape"))
    return diff.refined(text, diff.hunks(text, other)) if text else []
