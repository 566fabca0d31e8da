"""This module holds a session's comments on lines: the user's, and the findings of the model."""

import asyncio
from collections.abc import Callable, Collection, Container
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal

from harness.kernel import RunError, ToolError
from harness.workspace import Workspace
from harness.workspace.files import paths
from harness.workspace.files.editor import Buffer
from harness.workspace.files.files import Files
from harness.workspace.signals import Signal
from harness.workspace.text.strings import Splice, with_lf
from orca_daemon.common.errors import UsageError
from orca_daemon.policy.sensitive_paths import is_secret
from orca_daemon.session.review.anchors import Anchors, Place, plain_lines
from orca_daemon.session.review.comment_file import Comment, CommentFile

MAX_COMMENTS = 500
MAX_LINES = 2000
MAX_CHARS = 20_000

_ANNOUNCE_SECONDS = 0.05
_AFTER_TYPING_SECONDS = 0.3


class Comments:
    """This class keeps comments on their lines, and stores them.

    `workspace` is where the model works, and `project` has the user's own files, which differ in an isolated session.
    `moved_to` returns the path to which the agent has moved a file, or None. The methods that change a comment raise
    `UsageError` or `RunError`.
    """

    def __init__(
        self, stored: CommentFile, workspace: Workspace, project: Files, moved_to: Callable[[str], str | None]
    ) -> None:
        self.changed: Signal[[]] = Signal()
        """This signal says that the comments may differ by more than a move. It is sent once for a burst of changes."""
        self.followed: Signal[[str]] = Signal()
        """This signal sends the path of each file that gets its first comment."""
        self.sending = asyncio.Lock()
        self._stored = stored
        self._workspace = workspace
        self._project = project
        self._moved_to = moved_to
        self._anchors: dict[str, Anchors] = {}
        self._missing: set[str] = set()
        self._last_id = 0
        self._announcement: asyncio.TimerHandle | None = None

    async def listed(self) -> list[Comment]:
        """Returns the comments at their present places, ordered by file and line."""
        for path in {each.path for each in self._all.values()}:
            if not await self._match(path) and (target := self._moved_to(path)):
                self.renamed(path, target)
                await self._match(target)
        return sorted(self._all.values(), key=lambda each: (each.path, each.place.row, each.id))

    def named(self, ids: Collection[int]) -> list[Comment]:
        if unknown := [id for id in ids if id not in self._all]:
            raise UsageError(f"There is no comment {unknown[0]}.")
        return [self._all[id] for id in dict.fromkeys(ids)]

    def is_removed(self, comment: Comment) -> bool:
        """Returns whether the comment's lines were gone at the last listing, alone or with their file."""
        return comment.path in self._missing or comment.id in self._anchors[comment.path].removed

    @property
    def followed_paths(self) -> Collection[str]:
        """Returns the files that have comments, or have had some, without reading the stored comments."""
        return self._anchors.keys()

    def label(self, comment: Comment) -> str:
        """Returns the comment's place, as in `src/a.py:12`."""
        return f"{self._files_of(comment.path).label(comment.path)}:{comment.place.row + 1}"

    async def add(self, author: Literal["user", "agent"], path: str, first: int, last: int, text: str) -> Comment:
        """Adds a comment on the lines with the indexes `first` to `last`. The same comment twice is only one."""
        label, text = self._files_of(path).label(path), self._checked(text)
        if not path.startswith(paths.UNTITLED) and (is_secret(path) or self._workspace.conceals(path)):
            raise UsageError(f"{label} is kept from the model, so it takes no comment.")
        try:
            document = await self._files_of(path).read(path)
        except ToolError as error:
            raise UsageError(error.problem if author == "user" else str(error)) from None
        if first > len(lines := plain_lines(document.text)):
            raise UsageError(f"{label} has only {len(lines):,} lines.")
        place = Place.at(lines, first, min(last, first + MAX_LINES - 1))
        self._take_places(path, document.text)
        unsent_here = (c for c in self._all.values() if (c.path, c.place.row) == (path, place.row) and not c.prompt_id)
        if twin := next((each for each in unsent_here if (each.author, each.text) == (author, text)), None):
            return twin
        (added,) = self._insert([Comment(0, author, path, place, text)])
        self._take_places(path, document.text)
        return added

    def edit(self, id: int, text: str) -> None:
        """Replaces the text of a comment, which makes it one of the user's that has not been sent, if it differs."""
        (comment,) = self.named([id])
        if (text := self._checked(text)) != comment.text:
            comment.text, comment.author, comment.prompt_id = text, "user", ""
            self.store()

    def remove(self, ids: Collection[int]) -> None:
        for comment in filter(None, (self._all.pop(id, None) for id in ids)):
            del self._anchors[comment.path].places[comment.id]
        self.store()

    def take_over(self, open_ids: Container[str]) -> None:
        """Takes the comments that closed sessions in this folder have left waiting, if there is room for them."""
        with suppress(UsageError, RunError), self._stored.taking_over(open_ids) as taken:
            if taken:
                self._insert(taken)

    def store(self) -> None:
        """Stores and announces the comments, as is needed after a change to one of them."""
        self.announce()
        self._stored.write(self._all.values(), is_open=True)

    def typed(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        if (anchors := self._anchors.get(path)) and anchors.places and anchors.typed(before, splice, after):
            self.announce(_AFTER_TYPING_SECONDS)

    def touched(self, path: str | None = None) -> None:
        """Takes note that the file at `path` may have changed or, with no path, that any file or any reply may have."""
        if any(each.places for known, each in self._anchors.items() if path in (None, known)):
            self.announce()

    def renamed(self, source: str, target: str) -> None:
        """Moves the comments along with a file or a folder."""
        for comment in [each for each in self._all.values() if paths.is_within(source, each.path)]:
            del self._anchors[comment.path].places[comment.id]
            comment.path = target + comment.path[len(source) :]
            self._anchor(comment)
            self.announce()

    def announce(self, seconds: float = _ANNOUNCE_SECONDS) -> None:
        def send() -> None:
            self._announcement = None
            self.changed.send()

        self._announcement = self._announcement or asyncio.get_running_loop().call_later(seconds, send)

    async def close(self) -> None:
        if self._anchors:
            with suppress(RunError):
                self._stored.write(await self.listed(), is_open=False)
        if self._announcement:
            self._announcement.cancel()

    @cached_property
    def _all(self) -> dict[int, Comment]:
        """Returns the comments by id. They are read on first use, and from then on no other session takes them."""
        if comments := self._stored.read():
            self._stored.write(comments, is_open=True)
        for comment in comments:
            self._anchor(comment)
            self._last_id = max(self._last_id, comment.id)
        return {each.id: each for each in comments}

    def _insert(self, comments: list[Comment]) -> list[Comment]:
        """Adds the comments under new ids, or none of them if they cannot be stored."""
        if len(self._all) + len(comments) > MAX_COMMENTS:
            raise UsageError(f"A chat holds at most {MAX_COMMENTS} comments. Remove some first.")
        numbered = [replace(each, id=id) for id, each in enumerate(comments, self._last_id + 1)]
        self._stored.write([*self._all.values(), *numbered], is_open=True)
        for comment in numbered:
            self._all[comment.id], self._last_id = comment, comment.id
            self._anchor(comment)
        self.announce()
        return numbered

    def _anchor(self, comment: Comment) -> None:
        if comment.path not in self._anchors:
            self._anchors[comment.path] = Anchors()
            if not comment.path.startswith(paths.UNTITLED):
                self.followed.send(comment.path)
        self._anchors[comment.path].places[comment.id] = comment.place

    async def _match(self, path: str) -> bool:
        """Moves the file's comments to their present places, and returns whether the file is there."""
        with suppress(ToolError):
            if document := await self._files_of(path).find(path):
                self._take_places(path, document.text)
                return True
        self._missing.add(path)
        return False

    def _take_places(self, path: str, text: str) -> None:
        self._missing.discard(path)
        if self._all and (anchors := self._anchors.get(path)):
            anchors.match(text)
            for id, place in anchors.places.items():
                (comment := self._all[id]).place = place
                if comment.rejected and _has_lines_at(text, place.row, comment.rejected):
                    comment.rejected = None  # the undo has been taken back, so this is a comment like any other

    def _files_of(self, path: str) -> Files:
        return self._workspace.files if paths.is_within(self._workspace.root, path) else self._project

    def _checked(self, text: str) -> str:
        if not text.strip():
            raise UsageError("The comment is empty.")
        if len(text) > MAX_CHARS:
            raise UsageError(f"A comment has at most {MAX_CHARS:,} characters.")
        return self._workspace.secrets.mask(with_lf(text).strip())


def _has_lines_at(text: str, row: int, lines: str) -> bool:
    wanted = with_lf(lines).removesuffix("\n").split("\n")
    return with_lf(text).split("\n")[row : row + len(wanted)] == wanted
