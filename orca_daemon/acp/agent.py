"""This module answers an ACP client's requests."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import acp
from acp import RequestError
from acp.schema import ClientCapabilities

from harness.kernel import RunError
from harness.platform import system
from orca_daemon import __version__
from orca_daemon.acp import content, pickers, updates
from orca_daemon.acp.client import AcpClient
from orca_daemon.acp.transport import LineTransport
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.slash_command import SlashCommand
from orca_daemon.host import readiness
from orca_daemon.host.host import Host
from orca_daemon.methods import builtin_commands
from orca_daemon.policy import modes
from orca_daemon.session.session import Session
from orca_daemon.storage import store
from orca_daemon.wire.events import WireEvent
from orca_daemon.wire.transport import Transport

Reply = dict[str, Any]

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
}
_SET_UP = {
    "type": "terminal",
    "id": "set-up",
    "name": "Set up a model",
    "description": "Choose a provider, enter its key, and choose a model",
    "args": ["--set-up"],
}
_LOOK_AGAIN = {
    "id": "config",
    "name": "Use my config",
    "description": "First run orca-daemon in a terminal, which sets up a model, or set a provider's key variable",
}
_STOP_REASONS = {
    "completed": "end_turn",
    "cancelled": "cancelled",
    "max_turns": "max_turn_requests",
    "cut_short": "max_tokens",
    "output_limit": "max_tokens",
    "refused": "refusal",
    "policy": "refusal",
}
"""This table gives ACP's stop reason for a run's status, or for the code of the run's last notice or error."""
_NEEDS_LOGIN = -32000


async def serve(launch: Launch, stdio: Transport) -> None:
    """Serves one ACP client on `stdio`. Returns once the client has gone and every child process has ended."""
    transport = LineTransport(stdio)
    system.on_stop_signal(transport.end)
    agent = AcpAgent(launch, transport)
    try:
        await acp.run_agent(cast(acp.Agent, agent), transport)
    finally:
        await agent.close()
        await stdio.close()


class AcpAgent:
    """An agent handles ACP requests. The `acp` package calls its methods by name, with the fields of each request."""

    def __init__(self, launch: Launch, transport: LineTransport) -> None:
        self._launch = launch
        self._transport = transport
        self._started: Host | None = None
        self._listings: set[asyncio.Task[None]] = set()

    def on_connect(self, client: acp.Client) -> None:
        self._connection = client

    async def close(self) -> None:
        for task in self._listings:
            task.cancel()
        if self._started:
            await self._started.close()

    async def initialize(self, client_capabilities: ClientCapabilities | None = None, **rest: object) -> Reply:
        if self._started:
            raise RequestError(-32600, "initialize was already sent")
        self._client = AcpClient(self._connection, self._transport, client_capabilities or ClientCapabilities())
        self._started = Host(self._launch, self._client)
        has_terminal = client_capabilities and client_capabilities.auth and client_capabilities.auth.terminal
        ways = [_SET_UP, _LOOK_AGAIN] if has_terminal else [_LOOK_AGAIN]
        about = {"name": "orca-daemon", "title": "Orca", "version": __version__}
        return {"protocolVersion": 1, "agentCapabilities": _CAPABILITIES, "authMethods": ways, "agentInfo": about}

    async def authenticate(self, method_id: str, **rest: object) -> None:
        with self._host() as host:
            if method_id not in (_SET_UP["id"], _LOOK_AGAIN["id"]):
                raise UsageError(f"methodId: must be {_LOOK_AGAIN['id']}")
            if problems := (await readiness.status(host)).problems:
                raise RunError(" ".join(problems), code="auth")

    async def new_session(self, cwd: str, mcp_servers: Sequence[object] | None = None, **rest: object) -> Reply:
        with self._host() as host:
            session = host.new_session(_folder(host, cwd, mcp_servers))
            return {"sessionId": session.id, **await self._show(host, session)}

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **rest: object
    ) -> Reply:
        with self._host() as host:
            root = _folder(host, cwd, mcp_servers)
            if session_id not in host.sessions:
                host.store.require_in(root, session_id)
            return await self._show(host, host.session(session_id))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **rest: object
    ) -> Reply:
        reply = await self.resume_session(cwd, session_id, mcp_servers)
        with self._host() as host:
            for event in host.session(session_id).replay(host.sender):
                for update in self._client.views[session_id].of(event, is_replay=True):
                    self._client.send(session_id, update)
        return reply

    async def list_sessions(self, cwd: str | None = None, **rest: object) -> Reply:
        with self._host() as host:
            found = await asyncio.to_thread(lambda: list(host.store.summaries()))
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
            self._client.views.pop(session_id, None)

    async def delete_session(self, session_id: str, **rest: object) -> None:
        with self._host() as host:
            await host.delete(session_id)
            self._client.views.pop(session_id, None)

    async def set_session_mode(self, session_id: str, mode_id: str, **rest: object) -> None:
        with self._host() as host:
            await pickers.choose(self._open(host, session_id), "mode", mode_id)
            self._client.modes[session_id] = mode_id

    async def set_config_option(self, session_id: str, config_id: str, value: object, **rest: object) -> Reply:
        with self._host() as host:
            session = self._open(host, session_id)
            await pickers.choose(session, config_id, value)
            return {"configOptions": self._client.pickers[session_id].of(host.state_of(session))}

    async def prompt(self, session_id: str, prompt: Sequence[object], **rest: object) -> Reply:
        with self._host() as host:
            session, asked = self._open(host, session_id), content.prompt_of(prompt)
            self._client.working_for.set(session_id)
            if not (found := builtin_commands.find(host.client, session, asked.text)):
                return {"stopReason": await self._stop_reason(host, session, await session.prompt(asked))}
            command, argument = found
            self._client.views[session_id].end = None
            if command.run and (said := await command.run(builtin_commands.Invocation(host, session, argument))):
                self._client.send(session_id, updates.chunk(said.replace("\n", "  \n")))
            await session.idle()  # the command may have started a run
            end = self._client.views[session_id].end
            return {"stopReason": await self._stop_reason(host, session, end) if end else "end_turn"}

    async def cancel(self, session_id: str, **rest: object) -> None:
        if self._started and (session := self._started.sessions.get(session_id)):
            session.cancel()

    async def _stop_reason(self, host: Host, session: Session, end: WireEvent) -> str:
        """Returns ACP's stop reason for the run whose last event is `end`. Raises `RunError` if the run failed.

        After a refusal, the prompt is removed from the conversation, as the protocol requires.
        """
        cause = end.get("code") or end["status"]
        if cause not in _STOP_REASONS:
            lacks_model = cause == "config" and (status := await readiness.status(host)).config and status.problems
            raise RunError(end["message"], code="auth" if lacks_model else cause)
        if _STOP_REASONS[cause] == "refusal":  # the protocol says that the prompt is then dropped
            await session.rewind(host.state_of(session)["promptCount"] - 1, undo_files=False)
        return _STOP_REASONS[cause]

    @contextmanager
    def _host(self) -> Iterator[Host]:
        """Yields the host, and turns a `UsageError` or `RunError` inside the block into ACP's `RequestError`."""
        if self._started is None:
            raise RequestError(-32600, "send initialize first")
        try:
            yield self._started
        except UsageError as error:
            raise RequestError(-32602, str(error)) from None
        except RunError as error:
            raise RequestError(
                _NEEDS_LOGIN if error.code == "auth" else -32603, str(error), {"code": error.code}
            ) from None

    def _open(self, host: Host, session_id: str) -> Session:
        if session_id not in self._client.views:
            raise UsageError(f"Session {session_id[:80]!r} is not open. Load it first.")
        return host.session(session_id)

    async def _show(self, host: Host, session: Session) -> Reply:
        """Starts reporting `session` to the client, and returns the session's modes and config options for the reply.

        The lists of commands and models are sent only after the reply, since a client may not know the session until
        then.
        """

        def start_listing() -> None:
            for work in self._list_commands(session), self._list_models(session):
                self._listings.add(task := asyncio.create_task(work))
                task.add_done_callback(self._listings.discard)

        with suppress(RunError):  # the first prompt says what is wrong with the config
            await session.settings.settle_mode()
        self._transport.after_reply.append(start_listing)
        self._client.views[session.id] = updates.Updates(session.project.files, self._client.has_notices)
        mode = self._client.modes[session.id] = session.settings.current.mode
        options = self._client.pickers[session.id] = pickers.Pickers()
        return {
            "modes": {"currentModeId": mode, "availableModes": modes.listed()},
            "configOptions": options.of(host.state_of(session)),
        }

    async def _list_models(self, session: Session) -> None:
        with self._host() as host, suppress(RunError):
            await self._client.pickers[session.id].list_models(host, session)
            self._client.state_changed(host.state_of(session))

    async def _list_commands(self, session: Session) -> None:
        others: Sequence[SlashCommand] = ()
        with suppress(RunError):
            self._send_commands(session, await session.commands())
            others = await session.commands(wait=True)
        self._send_commands(session, others)

    def _send_commands(self, session: Session, others: Sequence[SlashCommand]) -> None:
        commands: list[builtin_commands.BuiltIn | SlashCommand] = [
            *builtin_commands.available(self._client, session.copy_work is not None),
            *others,
        ]
        listed = [{"name": c.name, "description": c.description, "input": {"hint": c.hint}} for c in commands]
        self._client.send(session.id, {"sessionUpdate": "available_commands_update", "availableCommands": listed})


def _folder(host: Host, cwd: str, servers: Sequence[object] | None) -> str:
    """Returns the project root for `cwd`, and adds the client's MCP `servers` to the project.

    Raises `UsageError` if `cwd` is not the absolute path of a folder.
    """
    if not os.path.isabs(cwd) or not os.path.isdir(cwd):
        raise UsageError(f"cwd: {cwd[:1000]} is not the absolute path of a folder.")
    project = host.project(cwd)
    host.programs(project.root).add_servers(content.servers_of(servers or ()))
    return project.root
