"""This module stores the comments of one session, and hands on those that a closed session has left waiting."""

import hashlib
import json
import os
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from harness import atomic
from harness.kernel import RunError
from harness.platform import system
from harness.workspace.files import paths
from orca_daemon.common.launch import Folders
from orca_daemon.session.review.anchors import Place

FORMAT = 1


@dataclass(slots=True)
class Comment:
    """A comment is a remark on some lines of a file. One by the agent is also called a finding."""

    id: int
    author: Literal["user", "agent"]
    path: str
    place: Place
    text: str
    rejected: str | None = None
    """If the comment gives the reason for an undo, this is the text that the undo took out."""
    prompt_id: str = ""
    """This is the prompt that has taken the comment to the model. It is empty until then."""
    sent_lines: list[str] | None = None
    """These are the comment's lines as they were when it was sent."""
    is_unanswered: bool = False
    """This is true if the run that took the comment was stopped or failed before it replied, as last listed."""

    @property
    def is_waiting(self) -> bool:
        return not self.prompt_id or self.is_unanswered


class CommentFile:
    """This is the file of one session. It lies with those of the other sessions that work in `root`."""

    def __init__(self, folders: Folders, root: str, session_id: str) -> None:
        self._folders = folders
        self._path = _folder_for(folders.comments, root) / f"{session_id}.json"

    def read(self) -> list[Comment]:
        """Returns the stored comments. Raises `RunError` if the file is there and cannot be read."""
        return _read(self._path)[0]

    def write(self, comments: Iterable[Comment], *, is_open: bool) -> None:
        """Replaces the stored comments. While the session `is_open`, no other takes any. Raises `RunError`."""
        try:
            _write(self._path, list(comments), os.getpid() if is_open else None)
        except OSError as error:
            raise RunError(f"Cannot store the comments in {self._path}: {error.strerror}.", code="storage") from None

    @contextmanager
    def taking_over(self, open_ids: Container[str]) -> Iterator[list[Comment]]:
        """Yields the waiting comments of the closed sessions in this folder, which lose them unless the block raises.
        Those on the files of a session's own copy stay with it.
        """
        taken, left = list[Comment](), dict[Path, list[Comment]]()
        for path in sorted(self._path.parent.glob("*.json")):
            with suppress(RunError):
                comments, process_id = ([], None) if path.stem in open_ids else _read(path)
                if process_id in (None, os.getpid()) or not system.is_running(process_id):
                    waiting = [
                        c for c in comments if c.is_waiting and not paths.is_within(self._folders.copies, c.path)
                    ]
                    taken += (replace(each, prompt_id="") for each in waiting)
                    left |= {path: [each for each in comments if each not in waiting]} if waiting else {}
        yield taken
        for path, comments in left.items():
            with suppress(OSError):
                _write(path, comments, None)


def delete(folder: Path, session_id: str) -> None:
    for path in folder.glob(f"*/{session_id}.json"):
        path.unlink(missing_ok=True)


def has_any(folder: Path, root: str) -> bool:
    """Returns whether some session that works in `root` has stored comments."""
    return any(_folder_for(folder, root).glob("*.json"))


def _folder_for(folder: Path, root: str) -> Path:
    return folder / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


@cache
def _checker() -> TypeAdapter[tuple[list[Comment], int | None]]:
    return TypeAdapter(tuple[list[Comment], int | None])


def _read(path: Path) -> tuple[list[Comment], int | None]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != FORMAT:
            raise ValueError(f"its version is {stored['version']!r}, and this orca-daemon reads {FORMAT}")
        return _checker().validate_python((stored["comments"], stored["processId"]))
    except (FileNotFoundError, NotADirectoryError):
        return [], None
    except ValidationError:
        raise RunError(f"Cannot read the comments in {path} (it is damaged).", code="format") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise RunError(f"Cannot read the comments in {path} ({error}).", code="format") from None


def _write(path: Path, comments: list[Comment], process_id: int | None) -> None:
    if not comments:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    stored = {"version": FORMAT, "processId": process_id, "comments": [*map(asdict, comments)]}
    atomic.write(path, json.dumps(stored).encode())
