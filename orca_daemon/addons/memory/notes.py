"""This module keeps notes in Markdown files that a person can edit too."""

import hashlib
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from harness.workspace.files.checkouts import in_main_worktree
from orca_daemon.common.launch import Folders, Launch
from orca_daemon.config.state_file import rewrite

FORMAT = 1
MAX_NOTES = 1000
MAX_NOTE_CHARS = 500
MAX_FILE_BYTES = 4_000_000

Scope = Literal["workspace", "user"]

_VERSION = re.compile(r"<!--\s*orca memory, version (\d{1,9})", re.IGNORECASE)
_MARKER = re.compile(r"(?:[-*+]|\d+[.)])(?:\s+|$)")


@frozen
class Note:
    scope: Scope
    text: str

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.scope} {self.text}".encode()).hexdigest()[:6]


@frozen
class _Block:
    """A block is a note with its indented continuation lines, or else a heading, a comment or a blank line."""

    raw: str
    text: str


class Notebook:
    """A notebook is one file of notes. Adding or removing a note leaves all other lines as they were.

    The methods block, and raise `RunError`.
    """

    def __init__(self, scope: Scope, root: str, folders: Folders) -> None:
        self.scope = scope
        name = re.sub(r"[^\w-]", "_", os.path.basename(root))[:40]
        name = "user" if scope == "user" else f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
        self.path: Path = folders.state / "memory" / f"{name}.md"
        self._title = "every project" if scope == "user" else ascii(root)[1:-1] if not root.isprintable() else root

    def notes(self) -> list[Note]:
        """Returns the notes, oldest first and without duplicates."""
        return list(dict.fromkeys(Note(self.scope, block.text) for block in self._blocks() if block.text))

    def add(self, text: str) -> Note:
        note = Note(self.scope, " ".join(text.split()))

        def added(blocks: list[_Block]) -> str:
            texts, old = [block.text for block in blocks if block.text], "".join(block.raw for block in blocks)
            if note.text in texts:
                return old
            if len(texts) >= MAX_NOTES:
                raise RunError(f"There are {MAX_NOTES:,} notes already. Forget some first.", code="storage")
            old = old or f"<!-- orca memory, version {FORMAT} -->\n# Notes for {self._title}\n\n"
            newline = "\r\n" if "\r\n" in old else "\n"
            if not old.endswith("\n"):
                old += newline
            return f"{old}- {note.text}{newline}"

        self._change(added)
        return note

    def remove(self, notes: Collection[Note]) -> None:
        gone = {note.text for note in notes if note.scope == self.scope}
        if gone:
            self._change(lambda blocks: "".join(block.raw for block in blocks if block.text not in gone))

    def _change(self, changed: Callable[[list[_Block]], str]) -> None:
        rewrite(self.path, lambda: changed(self._blocks()).encode())

    def _blocks(self) -> list[_Block]:
        try:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise self._unreadable(f"it is larger than {MAX_FILE_BYTES:,} bytes")
            text = self.path.read_bytes().decode("utf-8-sig")
        except (FileNotFoundError, NotADirectoryError):
            return []
        except UnicodeDecodeError:
            raise self._unreadable("it is not UTF-8") from None
        except OSError as error:
            raise self._unreadable(str(error.strerror)) from None
        if (version := _VERSION.search(text[:200])) and int(version[1]) != FORMAT:
            raise self._unreadable(f"its version is {version[1]}, and this orca-daemon reads {FORMAT}")
        return _parsed(text)

    def _unreadable(self, why: str) -> RunError:
        return RunError(f"Cannot read the notes in {self.path}: {why}.", code="storage")


def notebooks(root: str, launch: Launch) -> dict[Scope, Notebook]:
    """Returns the notebook of the workspace `root` and the user's notebook, by scope.

    The worktrees of a repository share their notes, unless a worktree has a notes file of its own.
    """
    own = Notebook("workspace", root, launch.folders)
    return {
        "workspace": own
        if own.path.exists()
        else Notebook("workspace", in_main_worktree(root, launch.environment.real_home), launch.folders),
        "user": Notebook("user", root, launch.folders),
    }


def _parsed(text: str) -> list[_Block]:
    groups: list[tuple[list[str], bool]] = []
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        words = line.strip()
        if groups and groups[-1][1] and words and line[0] in " \t" and not _MARKER.match(words):
            groups[-1][0].append(line)
        else:
            groups.append(([line], bool(words) and not words.startswith(("#", "<!--"))))
    return [_Block("".join(lines), _words("".join(lines)) if is_note else "") for lines, is_note in groups]


def _words(raw: str) -> str:
    text = " ".join(raw.split())
    return text[marker.end() :] if (marker := _MARKER.match(text)) else text
