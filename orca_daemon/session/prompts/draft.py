"""This module keeps what the user has written for a session and not sent, so that it outlasts their window."""

import asyncio
import json
import os
from collections.abc import Collection, Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness import atomic
from harness.kernel import Json
from harness.platform import system
from orca_daemon.services.services import Services
from orca_daemon.session.prompts.prompt import Prompt, without_secrets
from orca_daemon.session.sender import Sender

FORMAT = 1

_STORING_SECONDS = 0.5


class Draft(NamedTuple):
    text: str = ""
    attachments: Sequence[Json] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.attachments)


class Drafts:
    """This class has what each client has written for one session in the folder `root`. That is stored soon after each
    change, as one draft, if it can be.
    """

    def __init__(self, session_id: str, root: str, services: Services) -> None:
        self._path = draft_path(services.folders.drafts, session_id)
        self._root = root
        self._store = services.store
        self._secrets = services.secrets
        self._storing: asyncio.TimerHandle | None = None
        stored = _read(self._path)
        self._by_author: dict[Sender | None, Draft] = {
            None: Draft(stored.get("text", ""), stored.get("attachments", ()))
        }

    def of(self, author: Sender) -> Draft:
        return self._by_author.get(author, Draft())

    def set(self, author: Sender | None, text: str, attachments: Sequence[Json] | None = None) -> None:
        """Replaces the author's draft. Without `attachments`, those that it has stay."""
        old = self._by_author.get(author, Draft())
        self._by_author[author] = Draft(text, old.attachments if attachments is None else attachments)
        self._storing = self._storing or asyncio.get_running_loop().call_later(_STORING_SECONDS, self.flush)

    def put_back(self, author: Sender, prompts: Sequence[Prompt]) -> None:
        """Puts withdrawn prompts in front of the author's draft, as a client does in its input."""
        if prompts:
            self.set(author, *_joined([*(Draft(each.text, each.attachments) for each in prompts), self.of(author)]))

    def hand_to(self, client: Sender, writing: Container[Sender]) -> Draft:
        """Makes every draft the client's, but for those of the other clients that are still `writing`, and
        returns it.
        """
        authors = [each for each in self._by_author if each is None or each is client or each not in writing]
        self._by_author[client] = _joined([self._by_author.pop(each) for each in authors])
        return self._by_author[client]

    def adopt_orphan(self, open_ids: Container[str]) -> None:
        """Takes over a draft that was left in this folder, in a session that ended before its first prompt."""
        for path in sorted(self._path.parent.glob("*.json")) if _joined(self._by_author.values()).is_empty else ():
            if path.stem in open_ids or self._store.log_path(path.stem).exists():
                continue
            stored = _read(path)
            if stored.get("root") == self._root and not _is_in_other_process(stored):
                self.set(None, stored["text"], stored["attachments"])
                self.flush()
                path.unlink(missing_ok=True)
                return

    def flush(self) -> None:
        if not self._storing:
            return
        self._storing.cancel()
        self._storing, whole = None, _joined(self._by_author.values())
        about = {"version": FORMAT, "root": self._root, "processId": os.getpid()}
        attachments = without_secrets(whole.attachments, self._secrets)
        stored = about | {"text": self._secrets.mask(whole.text), "attachments": attachments}
        with suppress(OSError):
            if whole.is_empty:
                self._path.unlink()
            else:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                atomic.write(self._path, json.dumps(stored).encode())


def _joined(drafts: Collection[Draft]) -> Draft:
    text = "\n".join(each.text for each in drafts if each.text)
    return Draft(text, [attachment for each in drafts for attachment in each.attachments])


def draft_path(folder: Path, session_id: str) -> Path:
    return folder / f"{session_id}.json"


def drop_draft(folder: Path, session_id: str) -> bool:
    """Deletes the stored draft of a session that is not open, and returns whether it had one."""
    if not session_id.isalnum():
        return False
    try:
        draft_path(folder, session_id).unlink()
    except OSError:
        return False
    return True


def _read(path: Path) -> Json:
    with suppress(OSError, ValueError):
        match stored := json.loads(path.read_bytes()):
            case {"version": 1, "text": str(), "attachments": list(), "processId": int()}:
                return dict(stored)
    return {}


def _is_in_other_process(stored: Json) -> bool:
    return stored["processId"] != os.getpid() and system.is_running(stored["processId"])
