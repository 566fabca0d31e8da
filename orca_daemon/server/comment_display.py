"""This module shows comments to a client without our plugin, as diagnostics."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from harness.kernel import RunError
from harness.workspace.files.editor import Buffer
from harness.workspace.text.strings import Splice
from orca_daemon.common.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.methods import comments
from orca_daemon.protocol import orca
from orca_daemon.protocol.comments import Comment
from orca_daemon.server.editor_client import EditorClient
from orca_daemon.session.review import comment_file
from orca_daemon.wire.connection import Connection

SOURCE = "Orca"

_INFORMATION = 3
_AFTER_TYPING_SECONDS = 0.3


class CommentDisplay:
    def __init__(self, connection: Connection, host: Host, client: EditorClient) -> None:
        self._connection = connection
        self._host = host
        self._published: dict[str, list[object]] = {}
        self._is_due = False
        self._task: asyncio.Task[None] | None = None
        client.comments_to_show.connect(self._publish_soon)
        client.typed.connect(self._typed)

    def take_up_stored(self) -> None:
        """Shows the comments that were left waiting in the client's folder, which needs a session to hold them."""
        if comment_file.has_any(self._host.services.folders.comments, self._host.default_root()):
            with suppress(RunError, UsageError):
                self._host.session_for(None)
                self._publish_soon()

    async def listed(self) -> list[tuple[str, Comment]]:
        """Returns the comments of the client's sessions, each with its session's id."""
        found = list[tuple[str, Comment]]()
        for id in list(self._host.sessions):
            with suppress(RunError, UsageError):
                of_session = await comments.list_comments(self._host, orca.SessionRef(session_id=id))
                found += ((id, each) for each in of_session.comments)
        return found

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    def _typed(self, path: str, before: Buffer, splice: Splice, after: Buffer) -> None:
        if self._published and self._host.client.uri(path) in self._published:
            self._publish_soon(_AFTER_TYPING_SECONDS)

    def _publish_soon(self, seconds: float = 0) -> None:
        self._is_due = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._publish(seconds))

    async def _publish(self, seconds: float) -> None:
        while self._is_due:
            await asyncio.sleep(seconds)
            self._is_due, by_uri = False, defaultdict[str, list[object]](list)
            for _, comment in await self.listed():
                by_uri[comment.uri].append(_diagnostic(comment))
            for uri in by_uri.keys() | self._published.keys():
                if (now := by_uri.get(uri, [])) != self._published.get(uri):
                    self._connection.notify("textDocument/publishDiagnostics", {"uri": uri, "diagnostics": now})
            self._published = by_uri


def _diagnostic(comment: Comment) -> object:
    reply = f"\nReply: {comment.reply}" if comment.reply else ""
    message = f"{comment.shown_text} (#{comment.comment_id}, {comment.status_label}){reply}"
    return {"range": comment.range.model_dump(), "severity": _INFORMATION, "source": SOURCE, "message": message}
