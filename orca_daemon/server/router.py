"""This module joins one client to a host, and sends each of the client's messages to the right handler."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from harness.platform import system
from orca_client.rpc import RpcError
from orca_daemon import __version__
from orca_daemon.common.launch import Launch
from orca_daemon.host.host import Host
from orca_daemon.methods import METHODS
from orca_daemon.methods.table import answer, parse
from orca_daemon.protocol import lsp, orca
from orca_daemon.protocol.base import Wire
from orca_daemon.server.commands import ActionCommands
from orca_daemon.server.comment_display import CommentDisplay
from orca_daemon.server.editor_client import EditorClient
from orca_daemon.server.greeting import Greeting
from orca_daemon.server.liveness import Liveness
from orca_daemon.server.messages import PlainLspDisplay
from orca_daemon.server.offers import CodeActions
from orca_daemon.server.replies import prepared
from orca_daemon.server.sharing import Sharing
from orca_daemon.wire import uris
from orca_daemon.wire.connection import Connection

_OUTDATED_PLUGIN = (
    f"your plugin is older than orca-daemon {__version__}, so parts of it may not work. Update the plugin."
)


class Router:
    def __init__(
        self,
        connection: Connection,
        launch: Launch,
        initialize: dict[str, Any],
        end: Callable[[], None],
        sharing: Sharing | None = None,
        warning: str = "",
    ) -> None:
        greeting, self._sharing = Greeting(initialize), sharing
        self.liveness = Liveness(partial(connection.request_without_waiting, "$/orca/ping", None))
        client = EditorClient(connection, greeting, self.liveness if sharing else None)
        host = self._host = Host(launch, client, sharing.daemon if sharing else None)
        host.services.user_path.start()
        host.change_folders(greeting.folders)
        host.daemon.sweep_copies(launch)
        buffers = self._buffers = client.editor
        messages = PlainLspDisplay(connection, greeting, client)
        if greeting.is_outdated_plugin:
            messages.show("warning", _OUTDATED_PLUGIN)
        if warning:
            messages.show("warning", warning)
        self._comments = None if greeting.has_plugin else CommentDisplay(connection, host, client)
        offers = CodeActions(host, client, messages, self._comments)
        self._requests: dict[str, tuple[type[Wire], Callable[[Any], Awaitable[object]]]] = {
            **{name: (method.params, partial(method.handler, host)) for name, method in METHODS.items()},
            "orca/editor/willSave": (lsp.DocumentId, self._will_save),
            "textDocument/codeAction": (lsp.CodeActionParams, offers.code_actions),
            "textDocument/codeLens": (lsp.DocumentParams, offers.code_lenses),
            "workspace/executeCommand": (
                lsp.ExecuteCommandParams,
                ActionCommands(host, messages, client.approvals).execute,
            ),
        }
        self._notifications: dict[str, tuple[type[Wire], Callable[[Any], None]]] = {
            "orca/editor/state": (orca.EditorState, buffers.did_report),
            "orca/editor/held": (orca.HeldLines, buffers.did_hold),
            "orca/editor/notebooks": (orca.UnsavedNotebooks, buffers.did_report_notebooks),
            "textDocument/didOpen": (lsp.DidOpenParams, self._opened),
            "textDocument/didChange": (lsp.DidChangeParams, buffers.did_change),
            "textDocument/didSave": (lsp.DocumentParams, buffers.did_save),
            "textDocument/didClose": (lsp.DocumentParams, buffers.did_close),
            "window/workDoneProgress/cancel": (lsp.ProgressCancelParams, messages.cancel),
            "workspace/didChangeWorkspaceFolders": (lsp.DidChangeFoldersParams, self._change_folders),
            "workspace/didCreateFiles": (lsp.FilesParams, self._created),
            "workspace/didDeleteFiles": (lsp.FilesParams, self._deleted),
            "workspace/didRenameFiles": (lsp.RenameFilesParams, self._renamed),
        }
        self._tasks: set[asyncio.Task[None]] = set()
        if greeting.process_id and system.is_running(greeting.process_id):  # a container hides the editor's process
            self._start(_end_with(greeting.process_id, end))

    async def answer(self, method: str, params: Any) -> object:
        if method not in self._requests:
            raise RpcError.unknown_method(method)
        model, handler = self._requests[method]
        if isinstance(params, dict) and "sessionId" in params:
            await self._host.daemon.released(params["sessionId"])
        return await prepared(await answer(model, handler, params))

    def take(self, method: str, params: Any) -> None:
        if method in self._notifications:
            model, handler = self._notifications[method]
            handler(parse(model, params))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._comments:
            self._comments.close()
        self._buffers.stop_editing()
        if self._sharing:
            self.liveness.note_gone()
            daemon, bases = self._host.daemon, self._buffers.unsaved_bases()
            edited = {path: base._replace(text=daemon.with_edits(path, base.text)) for path, base in bases.items()}
            rescued = daemon.rescue_edits(self._host.sender)
            for path, base in bases.items():
                kept = edited[path] if path in rescued else base
                self._sharing.left_buffers.put(path, kept, is_concealed=daemon.conceals(path))
            self._buffers.close_all()
        await self._host.close()

    def _opened(self, params: lsp.DidOpenParams) -> None:
        """Takes a buffer in. If it was left unsaved by a window that closed, what has happened to its file since is
        merged into it.
        """
        self._buffers.did_open(params)
        if self._comments and not self._host.sessions:
            self._comments.take_up_stored()
        path = uris.to_path(uri := params.text_document.uri)
        if path is None:
            return
        for session in self._host.sessions.values():
            session.changes.touched(path)  # a summary has the changes to an open file in full
        base = self._sharing.left_buffers.take(path) if self._sharing else None
        if base and self._buffers.resume(uri, base):
            self._start(self._host.merge_into_buffer(path))

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _will_save(self, params: lsp.DocumentId) -> orca.SaveAdvice:
        if path := uris.to_path(params.uri):
            self._buffers.expect_save(path)
            await self._host.prepare_save(path)
        return orca.SaveAdvice(is_merged=path is not None and self._buffers.allow_save(path))

    def _created(self, params: lsp.FilesParams) -> None:
        for each in params.files:
            self._host.note_user_operation(None, uris.to_path(each.uri))

    def _deleted(self, params: lsp.FilesParams) -> None:
        for each in params.files:
            self._host.note_user_operation(uris.to_path(each.uri), None)

    def _renamed(self, params: lsp.RenameFilesParams) -> None:
        for each in params.files:
            self._host.note_user_operation(uris.to_path(each.old_uri), uris.to_path(each.new_uri))

    def _change_folders(self, params: lsp.DidChangeFoldersParams) -> None:
        def folders(named: list[lsp.DocumentId]) -> list[str]:
            return [path for each in named if (path := uris.to_path(each.uri))]

        self._host.change_folders(folders(params.event.added), folders(params.event.removed))


async def _end_with(process_id: int, end: Callable[[], None]) -> None:
    """Calls `end` once the process `process_id` has ended, checking every two seconds. Waiting for the end of our input
    is not enough, because another child of the editor may have inherited the pipe.
    """
    while system.is_running(process_id):
        await asyncio.sleep(2)
    end()
