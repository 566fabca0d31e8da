"""Answers an ACP client's requests."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import acp
from acp import RequestError
from acp.schema import ClientCapabilities

from harness.kernel import RunError
from harness.workspace.platform import system
from orca_daemon import __version__
from orca_daemon.acp import content, updates
from orca_daemon.acp.door import AcpDoor
from orca_daemon.acp.transport import LineTransport
from orca_daemon.host.errors import UsageError
from orca_daemon.host.history import store
from orca_daemon.host.host import Host
from orca_daemon.host.session import Session
from orca_daemon.host.stdio import Stdio

Reply = dict[str, Any]

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
}
_MODES = {
    "ask": "Edits and commands ask first",
    "edit": "Edits in the workspace pass, and commands ask",
    "plan": "Only reads",
    "auto": "Nothing asks",
}
_OWN_COMMANDS: list[dict[str, Any]] = [
    {"name": "compact", "description": "Summarise the conversation to free the context"},
    {"name": "model", "description": "Switch this session's model", "input": {"hint": "name"}},
]
_STOP_REASONS = {"completed": "end_turn", "cancelled": "cancelled", "max_turns": "max_turn_requests"}


async def serve(flags: Mapping[str, object], stdio: Stdio) -> None:
    """Returns once the client has gone and every child has ended."""
    transport = LineTransport(stdio)
    system.on_stop_signal(transport.end)
    agent = Agent(flags, transport)
    try:
        await acp.run_agent(cast(acp.Agent, agent), transport)
    finally:
        await agent.close()
        stdio.close()


class Agent:
    """The package calls these methods by their names, with the fields of each request."""

    def __init__(self, flags: Mapping[str, object], transport: LineTransport) -> None:
        self._flags = flags
        self._transport = transport
        self._started: Host | None = None
        self._listings: set[asyncio.Task[None]] = set()

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def close(self) -> None:
        for task in self._listings:
            task.cancel()
        if self._started:
            await self._started.close()

    async def initialize(self, client_capabilities: ClientCapabilities | None = None, **rest: object) -> Reply:
        if self._started:
            raise RequestError(-32600, "initialize was already sent")
        self._door = AcpDoor(self._client, self._transport, client_capabilities or ClientCapabilities())
        self._started = Host(self._flags, self._door)
        about = {"name": "orca-daemon", "title": "Orca", "version": __version__}
        return {"protocolVersion": 1, "agentCapabilities": _CAPABILITIES, "authMethods": [], "agentInfo": about}

    async def new_session(self, cwd: str, mcp_servers: Sequence[object] | None = None, **rest: object) -> Reply:
        with self._host() as host:
            session = host.new_session(_folder(host, cwd, mcp_servers))
            return {"sessionId": session.id, **self._show(session)}

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **rest: object
    ) -> Reply:
        with self._host() as host:
            root = _folder(host, cwd, mcp_servers)
            if session_id not in host.sessions:
                store.require_in(root, session_id)
            return self._show(host.session(session_id))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **rest: object
    ) -> Reply:
        reply = await self.resume_session(cwd, session_id, mcp_servers)
        with self._host() as host:
            for event in host.session(session_id).replay():
                for update in self._door.views[session_id].of(event, is_replay=True):
                    self._door.send(session_id, update)
        return reply

    async def list_sessions(self, cwd: str | None = None, **rest: object) -> Reply:
        with self._host():
            found = await asyncio.to_thread(lambda: list(store.summaries()))
        root = cwd and os.path.realpath(cwd)
        listed = [
            {"sessionId": s.id, "cwd": cwd or s.root, "title": s.title, "updatedAt": store.timestamp(s.modified)}
            for s in found
            if s.root and root in (None, s.root)
        ]
        return {"sessions": listed}

    async def close_session(self, session_id: str, **rest: object) -> None:
        with self._host() as host:
            await host.close_session(session_id)
            self._door.views.pop(session_id, None)

    async def delete_session(self, session_id: str, **rest: object) -> None:
        with self._host() as host:
            await host.delete(session_id)
            self._door.views.pop(session_id, None)

    async def set_session_mode(self, session_id: str, mode_id: str, **rest: object) -> None:
        with self._host() as host:
            if mode_id not in _MODES:
                raise UsageError(f"The modes are {', '.join(_MODES)}.")
            await self._open(host, session_id).configure({"mode": mode_id})

    async def prompt(self, session_id: str, prompt: Sequence[object], **rest: object) -> Reply:
        with self._host() as host:
            session, asked = self._open(host, session_id), content.prompt_of(prompt)
            self._door.working_for.set(session_id)
            match asked.text.split():
                case ["/compact"]:
                    await session.compact()
                case ["/model", *name] if len(name) < 2:
                    await self._switch_model(session, "".join(name))
                case _:
                    if (end := await session.prompt(asked))["type"] == "error":
                        raise RunError(end["message"], code=end["code"])
                    return {"stopReason": _STOP_REASONS[end["status"]]}
        return {"stopReason": "end_turn"}

    async def cancel(self, session_id: str, **rest: object) -> None:
        if self._started and (session := self._started.sessions.get(session_id)):
            session.cancel()

    @contextmanager
    def _host(self) -> Iterator[Host]:
        """Also gives its errors ACP's shape."""
        if self._started is None:
            raise RequestError(-32600, "send initialize first")
        try:
            yield self._started
        except UsageError as error:
            raise RequestError(-32602, str(error)) from None
        except RunError as error:
            raise RequestError(-32603, str(error), {"code": error.code}) from None

    def _open(self, host: Host, session_id: str) -> Session:
        if session_id not in self._door.views:
            raise UsageError(f"Session {session_id[:80]!r} is not open. Load it first.")
        return host.session(session_id)

    def _show(self, session: Session) -> Reply:
        """Nothing is sent about a session before the reply, since a client may not know it until then."""

        def list_commands() -> None:
            self._listings.add(task := asyncio.create_task(self._list_commands(session)))
            task.add_done_callback(self._listings.discard)

        self._transport.after_reply.append(list_commands)
        self._door.views[session.id] = updates.Updates(session.desk.workspace.root, self._door.has_notices)
        mode = "ask"
        with suppress(RunError):  # the first prompt says what is wrong with the config
            mode = session.choices.peek().mode
        modes = [{"id": each, "name": each.title(), "description": meaning} for each, meaning in _MODES.items()]
        return {"modes": {"currentModeId": mode, "availableModes": modes}}

    async def _list_commands(self, session: Session) -> None:
        listed = list(_OWN_COMMANDS)
        with suppress(RunError):
            session.kit.refresh(session.choices.reload())
            self._send_commands(session, listed + await _commands_of(session))
            await session.kit.mcp.specs()  # which waits for the servers, and so for their prompts
            listed += await _commands_of(session)
        self._send_commands(session, listed)

    def _send_commands(self, session: Session, listed: Sequence[object]) -> None:
        self._door.send(session.id, {"sessionUpdate": "available_commands_update", "availableCommands": listed})

    async def _switch_model(self, session: Session, name: str) -> None:
        if name:
            await session.configure({"model": name})
        self._door.send(session.id, updates.chunk(f"The model is {session.choices.peek().model or 'not set'}."))


def _folder(host: Host, cwd: str, servers: Sequence[object] | None) -> str:
    """Also takes the servers that the client wants there."""
    if not os.path.isabs(cwd) or not os.path.isdir(cwd):
        raise UsageError(f"cwd: {cwd[:1000]} is not the absolute path of a folder.")
    host.services.mcp.given[root := os.path.realpath(cwd)].update(content.servers_of(servers or ()))
    return root


async def _commands_of(session: Session) -> list[dict[str, Any]]:
    return [
        {"name": each.name, "description": each.description, "input": {"hint": each.hint}}
        for each in await session.kit.commands()
    ]
