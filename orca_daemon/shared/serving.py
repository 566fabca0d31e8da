"""This module takes the connections of the shared daemon, and ends the daemon when it is no longer needed."""

import asyncio
import io
import json
import logging
import os
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import harness.providers
from harness.environment import Environment
from harness.platform import link, system
from harness.workspace.text.secrets import Secrets
from orca_daemon import __version__
from orca_daemon.cli import parser
from orca_daemon.cli.dispatch import start_collecting_garbage
from orca_daemon.cli.serve import prepare_to_serve
from orca_daemon.common.launch import Launch
from orca_daemon.host.daemon import Daemon
from orca_daemon.joining.hello import umask
from orca_daemon.server.left_buffers import LeftBuffers
from orca_daemon.server.lifecycle import EditorServer
from orca_daemon.server.sharing import Sharing
from orca_daemon.services.services import why_private
from orca_daemon.shared.joined_runs import JoinedRun
from orca_daemon.wire.transport import Transport

IDLE_SECONDS = 600

_MAX_HELLO_BYTES = 16_000_000

_log = logging.getLogger(__name__)


def serve(listener: link.Listener, launch: Launch) -> None:
    """Serves until the daemon is stopped, or has been idle for `IDLE_SECONDS`."""

    async def run() -> None:
        shared = SharedDaemon(listener, launch)
        handler = logging.StreamHandler()
        handler.setFormatter(_MaskingFormatter(shared.daemon.known_keys.masking()))
        logging.basicConfig(handlers=[handler])
        _log.setLevel(logging.INFO)
        _log.info("Version %s has started.", __version__)
        prepare_to_serve(shared.end)
        await shared.serve()
        _log.info("It has ended.")

    system.set_up_streams()
    _load_own_modules()
    start_collecting_garbage()
    asyncio.run(run())


class SharedDaemon:
    """This class serves each connection at `listener` with the launch that its hello describes. The folders and the
    home are those of `launch`, which all clients at one address have in common.
    """

    def __init__(self, listener: link.Listener, launch: Launch) -> None:
        self.daemon = Daemon()
        self._sharing = Sharing(self.daemon, LeftBuffers(launch.folders.state / "unsaved", launch.environment.clock))
        self._listener = listener
        self._launch = launch
        self._umask = umask()
        self._connections: set[asyncio.Task[None]] = set()
        self._clients: set[EditorServer | JoinedRun] = set()
        self._has_served = False
        self._idling: asyncio.TimerHandle | None = None
        self._ending = asyncio.Event()
        self._has_closed = asyncio.Event()
        self.daemon.tidied.connect(self._watch_for_idleness)

    async def serve(self) -> None:
        """Serves until `end` is called, and returns once every client and child has ended."""
        threading.Thread(target=self._accept_all, args=(asyncio.get_running_loop(),), daemon=True).start()
        self._watch_for_idleness()
        await self._ending.wait()
        self._listener.withdraw()
        for client in self._clients:
            client.tell_of_stop()
        await self.daemon.close_sessions()
        for client in self._clients:
            client.end()
        while self._clients:
            await asyncio.sleep(0.005)
        await self.daemon.close()
        self._sharing.left_buffers.store()
        self._has_closed.set()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def end(self) -> None:
        self._ending.set()

    def _accept_all(self, loop: asyncio.AbstractEventLoop) -> None:
        while True:
            try:
                threading.Thread(target=self._read_hello, args=(self._listener.accept(), loop), daemon=True).start()
            except (OSError, RuntimeError) as error:  # there are no descriptors or threads left, for now
                _log.warning("A connection could not be taken: %s", error)
                time.sleep(0.5)

    def _read_hello(self, connected: link.Link, loop: asyncio.AbstractEventLoop) -> None:
        def start() -> None:
            self._connections.add(task := asyncio.create_task(self._converse(connected, reader, hello)))
            task.add_done_callback(self._connections.discard)

        try:
            hello = json.loads((reader := io.BufferedReader(connected)).readline(_MAX_HELLO_BYTES))
            loop.call_soon_threadsafe(start)
        except (OSError, ValueError, RuntimeError):  # as when somebody only checks that a daemon listens
            connected.close()

    async def _converse(self, connected: link.Link, reader: "io.BufferedReader[link.Link]", hello: Any) -> None:
        def answer(**fields: object) -> None:
            connected.write(json.dumps(fields).encode() + b"\n")

        try:
            if hello["kind"] == "status":
                answer(version=__version__, processId=os.getpid(), sessions=self._session_states())
            elif hello["kind"] == "stop":
                answer()
                await self._stop(hello["sessionId"])
            elif not self._ending.is_set():
                await self._take_command(hello, answer, Transport(reader, io.BufferedWriter(connected)))
        except ConnectionError:
            pass
        except Exception:
            _log.exception("A connection has failed.")
        finally:
            connected.close()

    async def _take_command(self, hello: Any, answer: Callable[..., None], transport: Transport) -> None:
        """Carries out the client's command, or answers with the `problem` that keeps it from doing so."""
        try:
            options = parser.parse(hello["arguments"])
        except SystemExit:  # the client parses them again, and prints the help or the mistake
            return self._decline(answer, "")
        own = self._launch.environment
        environment = Environment(hello["variables"], own.home, hello["folder"], own.clock)
        launch = replace(self._launch, flags=parser.flags(options, hello["folder"]), environment=environment)
        if (problem := why_private(launch)) is not None:
            return self._decline(answer, problem)
        if options.command == "run" and not options.detach and hello["umask"] != self._umask:
            return self._decline(answer, "")  # the files that it makes would get other modes than its caller expects
        answer(problem=None)
        if options.command in ("run", "review"):
            with self._serving(run := JoinedRun(transport, hello["isAttended"], hello["hasInput"])):
                await run.carry_out(options, launch, self.daemon)
        else:
            with self._serving(server := EditorServer(launch, transport, self._sharing)):
                await server.serve()
        return None

    def _decline(self, answer: Callable[..., None], problem: str) -> None:
        answer(problem=problem)
        if not self._has_served:
            self.end()

    @contextmanager
    def _serving(self, client: EditorServer | JoinedRun) -> Iterator[None]:
        self._has_served = True
        self._clients.add(client)
        self._watch_for_idleness()
        try:
            yield
        finally:
            self._clients.remove(client)
            self.daemon.tidy_soon()

    async def _stop(self, session_id: str | None) -> None:
        if session_id is None:
            self.end()
            await self._has_closed.wait()
        elif session := self.daemon.sessions.get(session_id):
            session.cancel()
            await asyncio.gather(session.idle(), session.stop_processes())
            await self.daemon.tidy()

    def _session_states(self) -> dict[str, object]:
        sessions = self.daemon.sessions.items()
        return {id: {"isRunning": each.is_running, "isServing": bool(each.process_count)} for id, each in sessions}

    def _watch_for_idleness(self) -> None:
        if self._idling and (self._clients or self.daemon.sessions):
            self._idling.cancel()
            self._idling = None
        elif not (self._idling or self._clients or self.daemon.sessions):
            self._idling = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.end)


class _MaskingFormatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s [%(process)d] %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.mask(super().format(record))


def _load_own_modules() -> None:
    """Imports the modules that are otherwise loaded on first use, since an upgrade may have replaced their files by
    then. Those that need a large library are left.
    """
    import_module("orca_daemon.server.router")
    for module in pkgutil.iter_modules(harness.providers.__path__, "harness.providers."):
        if not module.ispkg:
            with suppress(ImportError):
                import_module(module.name)
