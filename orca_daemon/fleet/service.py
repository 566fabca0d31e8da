"""This module answers the requests that a worker gets.

They are the requests that an editor can send, and the worker's own, which upload a repository, fetch the patch and run
the check.
"""

import asyncio
import base64
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.kernel import RunError
from harness.workspace.copies.editable_installs import with_copy_first
from harness.workspace.files.virtual_environment import environments_in
from harness.workspace.processes.children import Processes, shell_argv
from orca_client.rpc import INVALID_PARAMS, RpcError
from orca_daemon import __version__, config
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Folders, Launch
from orca_daemon.fleet.link import LinkError, WorkerLink
from orca_daemon.fleet.link_peer import LinkPeer
from orca_daemon.fleet.tail import Tail
from orca_daemon.fleet.task_copy import TaskCopy
from orca_daemon.host.host import Host
from orca_daemon.methods import METHODS
from orca_daemon.methods.table import answer, as_plain, parse
from orca_daemon.policy.approval import NO_ANSWER, Answer, Question
from orca_daemon.protocol import orca, worker
from orca_daemon.protocol.base import Wire
from orca_daemon.session.client import Client
from orca_daemon.wire.events import WireEvent


class WorkerService:
    def __init__(self, link: WorkerLink, launch: Launch, scratch: Path, token: str) -> None:
        self._peer = LinkPeer(link, answer=self._answer)
        self._launch = launch
        self._scratch = scratch
        self._token = token
        self._copy = TaskCopy(scratch, launch.environment)
        self._host: Host | None = None
        self._own: dict[str, tuple[type[Wire], Callable[[Host, Any], Awaitable[object]]]] = {
            "orca/worker/upload": (worker.UploadParams, self._upload),
            "orca/worker/checkout": (worker.CheckoutParams, self._checkout),
            "orca/worker/patch": (worker.PatchParams, self._patch),
            "orca/worker/check": (worker.CheckParams, self._check),
        }

    async def close(self) -> None:
        await self._peer.close()
        if self._host:
            await self._host.close()

    async def _answer(self, method: str, params: Any) -> object:
        if method == "initialize":
            return as_plain(await answer(worker.InitializeParams, self._initialize, params))
        if self._host is None:
            raise RpcError(INVALID_PARAMS, "send initialize first")
        if method == "orca/session/new" and self._host.sessions:
            raise RpcError(INVALID_PARAMS, "A worker serves one session.")
        if method in self._own:
            model, handler = self._own[method]
        elif method in METHODS:
            model, handler = METHODS[method].params, METHODS[method].handler
        else:
            raise RpcError.unknown_method(method)
        return as_plain(await answer(model, partial(handler, self._host), params))

    async def _initialize(self, params: worker.InitializeParams) -> object:
        if self._host:
            raise UsageError("initialize was already sent")
        flags = {**(params.settings or {}), **self._launch.flags}
        folders = self._launch.folders
        if params.settings is not None:
            folders = self._private_folders(flags.get("provider") == "local")
        if params.key and (variable := flags.get("key_variable")):
            self._launch.environment.variables[str(variable)] = params.key
        self._host = Host(
            replace(self._launch, flags=flags, folders=folders), _RunnerClient(self._peer, params.answers.approval)
        )
        self._host.services.keys.secrets.add(self._token)
        if params.key:
            self._host.services.keys.give(str(flags.get("provider", "openai")), params.key)
        return {"serverInfo": {"name": "orca-daemon", "version": __version__}}

    def _private_folders(self, needs_models: bool) -> Folders:
        """Returns an empty config and state folder, so that tasks share no session, grant or note, and drops the
        variables that hold settings.

        With `needs_models`, the machine's downloaded models are still shared.
        """
        models, private = self._launch.folders.state / "models", self._scratch / "home"
        private.mkdir()
        if needs_models:
            with suppress(OSError):  # without the link, the model is downloaded again
                models.mkdir(parents=True, exist_ok=True)
                (private / "models").symlink_to(models, target_is_directory=True)
        for name in [name for name in self._launch.environment.variables if name.startswith("ORCA_DAEMON_")]:
            del self._launch.environment.variables[name]
        self._launch.environment.variables["ORCA_DAEMON_HOME"] = str(private)
        return Folders(private, private)

    async def _upload(self, host: Host, params: worker.UploadParams) -> None:
        self._copy.receive(params.data)

    async def _checkout(self, host: Host, params: worker.CheckoutParams) -> object:
        folder = await asyncio.to_thread(self._copy.check_out, params.commit, params.folder, params.excludes)
        if params.original:
            variables = self._launch.environment.variables
            environments = environments_in(os.path.normpath(os.path.join(params.original, params.folder)))
            variables.update(with_copy_first(variables, params.original, self._copy.top, environments))
        host.change_folders([folder], host.folders)
        if params.trusted is not None and config.needing_trust(folder) == params.trusted:
            await host.set_trust(folder, True)
        return {"cwd": folder}

    async def _patch(self, host: Host, params: worker.PatchParams) -> object:
        data, size = await asyncio.to_thread(self._copy.patch, params.offset, worker.CHUNK_BYTES)
        return {"data": base64.b64encode(data).decode(), "size": size}

    async def _check(self, host: Host, params: worker.CheckParams) -> worker.CheckResult:
        processes = Processes(host.services.keys.variables, host.services.secrets, self._launch.environment)
        tail, code = Tail(), None
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(params.timeout):
                    code = await processes.run(
                        shell_argv(params.command, host.roots(), self._launch.environment), host.roots()[0], tail.add
                    )
        finally:
            processes.close()
        return worker.CheckResult(exit_code=code, output=tail.text())


class _RunnerClient(Client):
    def __init__(self, peer: LinkPeer, can_ask: bool) -> None:
        super().__init__()
        self._peer = peer
        self._can_ask = can_ask

    def emit(self, session_id: str, event: WireEvent) -> None:
        self._peer.notify("orca/event", sessionId=session_id, event=event)

    def review_changed(self, session_id: str) -> None:
        self._peer.notify("orca/review/changed", sessionId=session_id)

    def processes_changed(self, session_id: str) -> None:
        self._peer.notify("orca/process/changed", sessionId=session_id)

    async def approve(self, question: Question) -> Answer:
        if not self._can_ask:
            return await super().approve(question)
        try:
            said = parse(
                orca.ApprovalResult, await self._peer.request("orca/approval", **self.approval_params(question))
            )
        except (RunError, LinkError, UsageError):
            return NO_ANSWER
        return Answer.of_user(said.decision, said.message)
