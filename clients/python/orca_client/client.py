"""This module starts a daemon and holds sessions with it."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import IO, Any, Self

from orca_client.pipes import DaemonError, DaemonPipes, Handler

Event = dict[str, Any]
"""This is an event as it is on the wire. Ignore an event whose `type` you don't know."""


class Client:
    """A client starts a daemon and talks to it. Use the client with `async with`: the daemon starts on entry, and the
    daemon and its children end on exit.

    `flags` are added to `command`, which by default is `serve` in this Python's own installation. `approve` gets the
    params of `orca/approval` and returns the answer; without `approve`, a call that needs approval is denied.
    `handlers` answer the daemon's other requests, and `on_notification` gets the method and params of each
    notification. The daemon's log goes to `stderr`. `capabilities` are added to the capabilities that the client
    announces under `experimental.orca`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".",
        *,
        flags: Sequence[str] = (),
        command: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        approve: Callable[[dict[str, Any]], Awaitable[Mapping[str, str]]] | None = None,
        handlers: Mapping[str, Handler] | None = None,
        on_notification: Callable[[str, Any], object] | None = None,
        stderr: IO[bytes] | None = None,
        capabilities: Mapping[str, object] | None = None,
    ) -> None:
        self._folder = Path(folder).resolve()
        # -P keeps a `harness` folder in the project from being imported in place of ours.
        self._command = [*(command or (sys.executable, "-E", "-P", "-m", "orca_daemon", "serve")), *flags]
        self._env = env
        self._handlers: dict[str, Handler] = {"orca/approval": approve or _deny, **(handlers or {})}
        self._on_notification = on_notification
        self._stderr = stderr
        is_attended = approve is not None or "orca/approval" in (handlers or {})
        self._capabilities = {"unattended": not is_attended, **(capabilities or {})}
        self._listeners: dict[str, asyncio.Queue[Event | None]] = {}

    async def __aenter__(self) -> Self:
        pipe = asyncio.subprocess.PIPE
        try:
            self._process = await asyncio.create_subprocess_exec(
                *self._command, stdin=pipe, stdout=pipe, stderr=self._stderr, cwd=self._folder, env=self._env
            )
        except OSError as error:
            raise DaemonError(f"Cannot start {self._command[0]} in {self._folder}: {error}") from error
        self._pipes = DaemonPipes(self._process, self._take, self._handlers)
        try:
            answers = {name.rpartition("/")[2]: True for name in self._handlers if name.startswith("orca/")}
            capabilities = {"experimental": {"orca": answers | self._capabilities}}
            await self.request(
                "initialize", processId=os.getpid(), rootUri=self._folder.as_uri(), capabilities=capabilities
            )
        except BaseException:
            await self.__aexit__()
            raise
        self._pipes.notify("initialized", {})
        return self

    async def __aexit__(self, *exception: object) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.wait(), 10)
        finally:
            with suppress(ProcessLookupError):
                self._process.kill()
        await self._pipes.wait_closed()

    async def request(self, method: str, /, **params: object) -> Any:
        """Sends any request of the protocol, and returns its result. Params that are None are left out.

        Raises `DaemonError` if the daemon refuses the request or has ended.
        """
        return await self._pipes.request(method, {name: value for name, value in params.items() if value is not None})

    async def wait_ended(self) -> None:
        """Waits until the daemon has ended."""
        await self._pipes.wait_closed()

    async def status(self) -> dict[str, Any]:
        return dict(await self.request("orca/status"))

    async def new_session(self, *, mode: str | None = None, cwd: str | os.PathLike[str] | None = None) -> "Session":
        made = await self.request("orca/session/new", mode=mode, cwd=cwd and str(self._folder / cwd))
        return Session(self, made["sessionId"])

    def session(self, session_id: str) -> "Session":
        """Returns a handle to the stored session `session_id`. The daemon opens the session on first use."""
        return Session(self, session_id)

    def _take(self, method: str, params: Any) -> None:
        if self._on_notification:
            self._on_notification(method, params)
        if method == "orca/event" and (listener := self._listeners.get(params["sessionId"])):
            listener.put_nowait(params["event"])


class Session:
    def __init__(self, client: Client, session_id: str) -> None:
        self.id = session_id
        self._client = client
        self._turn = asyncio.Lock()

    async def stream(
        self, text: str, attachments: Sequence[Mapping[str, Any]] = (), active: Mapping[str, Any] | None = None
    ) -> AsyncGenerator[Event, None]:
        """Runs a prompt and yields the run's events, the last of which is a `result` or an `error`.

        Closing the generator early cancels the run.
        """
        async with self._turn:
            events = self._client._listeners[self.id] = asyncio.Queue()
            request = asyncio.create_task(
                self._client.request(
                    "orca/session/prompt", sessionId=self.id, text=text, attachments=list(attachments), active=active
                )
            )
            request.add_done_callback(lambda _: events.put_nowait(None))
            try:
                while (event := await events.get()) is not None:
                    yield event
                request.result()
            finally:
                if not request.done():
                    with suppress(DaemonError):
                        await self.cancel()
                        await request  # so that the end of this run is not taken for part of the next
                del self._client._listeners[self.id]

    async def prompt(
        self, text: str, attachments: Sequence[Mapping[str, Any]] = (), active: Mapping[str, Any] | None = None
    ) -> Event:
        """Runs a prompt to its end, and returns its `result` or `error` event."""
        async with aclosing(self.stream(text, attachments, active)) as events:
            return [event async for event in events if event["type"] in ("result", "error")][-1]

    async def configure(self, *, mode: str | None = None, model: str | None = None, effort: str | None = None) -> None:
        await self._client.request("orca/session/configure", sessionId=self.id, mode=mode, model=model, effort=effort)

    async def steer(self, text: str) -> None:
        await self._client.request("orca/session/steer", sessionId=self.id, text=text)

    async def cancel(self) -> None:
        await self._client.request("orca/session/cancel", sessionId=self.id)


async def _deny(params: object) -> dict[str, str]:
    return {"decision": "deny", "message": "this needs approval, and there is nobody to ask."}
