"""This module lists, reads, renames, forks and deletes the sessions in the folder of stored sessions."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from harness import atomic
from harness.environment import Clock
from harness.kernel import NoticeEvent, ResultEvent, RunError, Text, ToolMessage, UserMessage
from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from harness.workspace.processes.tasks import threaded_if_large
from orca_daemon.common.errors import UsageError
from orca_daemon.common.slash_command import STOCK_PROMPTS
from orca_daemon.storage.history import History, parse
from orca_daemon.storage.log import Log
from orca_daemon.storage.records import FORMAT, Record, to_record
from orca_daemon.wire.events import to_wire

MAX_TITLE_CHARS = 80

_ID = re.compile(r"[0-9a-f]{16}")
_UNREVIEWED = "unreviewed"
_SCRIPTED = "scripted"
_MAX_HEADER_BYTES = 32_000
_TYPED = b'{"type":"user","kind":"prompt"', b'{"type":"user","kind":"steer"'
_RECENT_SESSIONS, _RECENT_BYTES, _RECENT_PROMPTS, _RECENT_CHARS = 30, 4_000_000, 200, 20_000


@frozen
class SessionHeading:
    id: str
    title: str
    root: str | None
    """This is the session's project folder, or None if the first line of the session's file is damaged."""
    modified: float
    is_isolated: bool = False

    def is_within(self, folders: Iterable[str]) -> bool:
        return self.root is not None and any(paths.is_within(folder, self.root) for folder in folders)


class SessionStore:
    """A session store finds, lists, copies and deletes the sessions in `folder`. Its methods block."""

    def __init__(self, folder: Path, clock: Clock) -> None:
        self.folder = folder
        self._clock = clock

    def log_path(self, session_id: str) -> Path:
        return self.folder / f"{session_id}.jsonl"

    def files_folder(self, session_id: str) -> str:
        """Returns the folder for a session's journal and its stored tool outputs."""
        return str(self.folder / session_id)

    def journal_folder(self, session_id: str) -> str:
        return os.path.join(self.files_folder(session_id), "journal")

    def existing(self, session_id: str) -> Path:
        if not _ID.fullmatch(session_id) or not (path := self.log_path(session_id)).is_file():
            raise UsageError(f"There is no session {session_id[:80]!r}. `orca-daemon sessions --all` lists them.")
        return path

    def header(self, session_id: str, root: str, title: str, is_isolated: bool = False) -> Record:
        named = {"id": session_id, "root": root, "title": title_of(title)}
        version = {"format": FORMAT, "isolated": True} if is_isolated else {"format": FORMAT}
        return {"type": "session", **version, **named, "createdAt": timestamp(self._clock.now())}

    def read(self, session_id: str, ahead: History | None = None) -> History:
        """Returns a session's history, even while it is open elsewhere. Raises `UsageError` or `RunError`.

        If `read_ahead` has given a history, only what has been written since is added to that.
        """
        return self._read(session_id, ahead or History(), lambda data: data)

    async def read_ahead(self, session_id: str) -> History:
        """Reads the whole lines of a session's file without holding up the event loop, for `read` to go on from."""
        read = partial(self._read, session_id, History(), lambda data: data[: data.rfind(b"\n") + 1])
        return await threaded_if_large(self.existing(session_id).stat().st_size // 10, read)

    def _read(self, session_id: str, history: History, wanted: Callable[[bytes], bytes]) -> History:
        path = self.existing(session_id)
        with self._explained("read"), path.open("rb") as file:
            file.seek(history.size)
            parse(wanted(file.read()), str(path), history)
            history.written_at = os.fstat(file.fileno()).st_mtime
        return history

    def summaries(self) -> Iterator[SessionHeading]:
        """Yields a heading for each stored session, newest first. Reads only first lines, as they are needed."""
        entries, retitled, base = [], set(), str(self.folder)
        with self._explained("list"), suppress(FileNotFoundError, NotADirectoryError), os.scandir(base) as listing:
            for entry in listing:
                name, _, ending = entry.name.partition(".")
                if ending == "title":
                    retitled.add(name)
                elif ending == "jsonl":
                    with suppress(FileNotFoundError):
                        entries.append((entry.stat().st_mtime, name, entry.path))
        for modified, name, path in sorted(entries, reverse=True):
            title, root, is_isolated = _first_line(path)
            yield SessionHeading(
                name, self._new_title(name) or title if name in retitled else title, root, modified, is_isolated
            )

    def require_in(self, folder: str, session_id: str) -> None:
        """Raises `UsageError` if the session is unknown, or belongs to another folder that still exists."""
        root = _first_line(str(self.existing(session_id)))[1]
        if root and root != folder and os.path.isdir(root):
            raise UsageError(f"Session {session_id} belongs to {root}. Resume it from there.")

    def recent_prompts(self, folders: Sequence[str]) -> list[str]:
        """Returns what the user typed in the latest sessions in `folders`, newest first and without duplicates."""
        found: list[str] = []
        for summary in itertools.islice(
            (each for each in self.summaries() if each.is_within(folders)), _RECENT_SESSIONS
        ):
            with suppress(OSError), open(self.log_path(summary.id), "rb") as file:
                file.seek(max(os.fstat(file.fileno()).st_size - _RECENT_BYTES, 0))
                typed = parse(b"".join(line for line in file if line.startswith(_TYPED)), summary.id)
                found += (message.text for message in reversed(typed.messages()) if isinstance(message, UserMessage))
        own = (text for text in found if len(text) <= _RECENT_CHARS and text not in STOCK_PROMPTS)
        return list(dict.fromkeys(own))[:_RECENT_PROMPTS]

    def title_of(self, session_id: str, history: History) -> str:
        return self._new_title(session_id) or str(history.header.get("title", "(untitled)"))

    def rename(self, session_id: str, title: str) -> None:
        """Sets the session's title, in a file of its own so that listing never reads past a session's first line."""
        path = self.existing(session_id).with_suffix(".title")
        if not _one_line(title):
            raise UsageError("The title is empty.")
        with self._explained("rename"):
            atomic.write(path, _one_line(title).encode("utf-8", "replace"))

    def is_unreviewed(self, session_id: str) -> bool:
        """Returns whether the session had changes to review when `mark_unreviewed` was last called."""
        return os.path.exists(os.path.join(self.files_folder(session_id), _UNREVIEWED))

    def unreviewed(self, folders: Sequence[str]) -> list[SessionHeading]:
        """Returns the recent sessions in `folders` that are marked as having changes to review."""
        latest = itertools.islice((each for each in self.summaries() if each.is_within(folders)), _RECENT_SESSIONS)
        return [each for each in latest if self.is_unreviewed(each.id)]

    def mark_unreviewed(self, session_id: str, has_changes: bool) -> None:
        """Records whether the session has changes to review, so that listing sessions need not read their journals."""
        with suppress(OSError):
            mark = Path(self.files_folder(session_id), _UNREVIEWED)
            if has_changes:
                mark.touch(0o600)
            else:
                mark.unlink()

    def mark_scripted(self, session_id: str) -> None:
        """Records that a script, and not a person, has made the session."""
        if self.log_path(session_id).exists():
            with suppress(OSError):
                (folder := Path(self.files_folder(session_id))).mkdir(0o700, exist_ok=True)
                (folder / _SCRIPTED).touch(0o600)

    def is_scripted(self, session_id: str) -> bool:
        return Path(self.files_folder(session_id), _SCRIPTED).exists()

    def delete(self, session_id: str) -> None:
        """Deletes the session and its files. Raises `RunError` if the session is open anywhere."""
        log = Log(self.existing(session_id))
        log.open()
        log.close()
        with self._explained("delete"):
            log.path.unlink(missing_ok=True)
            for ending in (".mark", ".title", ".title.new"):  # a rename that failed leaves ".title.new" behind
                log.path.with_suffix(ending).unlink(missing_ok=True)
        shutil.rmtree(self.files_folder(session_id), ignore_errors=True)

    def fork(self, session_id: str, keep_prompts: int | None, *, is_running: bool = False) -> str:
        """Copies the conversation and its stored outputs to a new session, and returns its id.

        The record of changes to files stays with the session that made them.
        """
        history, new_id = self.read(session_id), os.urandom(8).hex()
        cut = cut_at(history.prompts(), keep_prompts, len(history.entries))
        first = self.header(new_id, "", f"Fork of {self.title_of(session_id, history)}", history.is_isolated)
        first |= {"root": history.header.get("root"), "forkOf": session_id}
        before_plan = [{"mode": history.mode_before_plan}] if history.mode_before_plan else []
        settings = ({"type": "settings", "settings": each} for each in (*before_plan, history.settings))
        records = [first, *settings, *(record for record, _ in history.entries[:cut])]
        if is_running and cut == len(history.entries):
            note = NoticeEvent("info", "This fork was made in the middle of a run, which goes on in the other chat.")
            ending = note, ResultEvent(new_id, "cancelled", "")
            records += ({"type": "event", "event": to_wire(each, 0)} for each in ending)
        if history.is_isolated and cut:
            said = "This fork starts from a new copy of the project. Work that was not applied stays in the other chat."
            for_model = UserMessage((Text(f"[{said}]"),), "notice")
            records += {"type": "event", "event": to_wire(NoticeEvent("info", said), 0)}, to_record(for_model)
        log = Log(self.log_path(new_id))
        try:
            log.write(*records)
        finally:
            log.close()
        outputs = (os.path.join(self.files_folder(each), "outputs") for each in (session_id, new_id))
        # The files are shared, and the fork may use a dropped call's id again, which would write over the original's.
        kept = {f"{message.call_id}.txt" for _, message in history.entries[:cut] if isinstance(message, ToolMessage)}
        with suppress(OSError):  # without the outputs, the fork only loses the ability to page through them
            shutil.copytree(
                next(outputs), next(outputs), ignore=lambda _, names: set(names) - kept, copy_function=os.link
            )
        return new_id

    def _new_title(self, session_id: str) -> str:
        with suppress(OSError):
            return _one_line(self.log_path(session_id).with_suffix(".title").read_text("utf-8-sig", "replace"))
        return ""

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"Cannot {action} {error.filename or f'a session in {self.folder}'}: {error.strerror}.", code="storage"
            ) from error


def title_of(prompt: str) -> str:
    return _one_line(prompt) or "(untitled)"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def cut_at(prompts: list[int], keep_prompts: int | None, end: int) -> int:
    """Returns the index at which to cut to keep `keep_prompts` of `prompts` with their runs, or `end` to keep all."""
    if keep_prompts is not None and keep_prompts > len(prompts):
        raise UsageError(f"keepPrompts is {keep_prompts}, but the session has only {len(prompts)}.")
    return end if keep_prompts in (None, len(prompts)) else prompts[keep_prompts or 0]


def _first_line(path: str) -> tuple[str, str | None, bool]:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            start = os.read(descriptor, 1024)
            start += b"" if b"\n" in start else os.read(descriptor, _MAX_HEADER_BYTES)
        finally:
            os.close(descriptor)
        first = json.loads(start.partition(b"\n")[0])
        return str(first["title"]), first["root"] and str(first["root"]), first.get("isolated") is True
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return "(its first line is damaged)", None, False


def _one_line(text: str) -> str:
    words = " ".join(text[:1000].split())
    return words if len(words) <= MAX_TITLE_CHARS else f"{words[: MAX_TITLE_CHARS - 1]}…"
