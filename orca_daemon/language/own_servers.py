"""This module starts the daemon's own language servers for a project, each when a file first needs it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from harness.kernel import ToolError
from harness.workspace.files import paths
from harness.workspace.files.files import Files
from harness.workspace.processes.confinement import UNCONFINED, Confinement
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.language.definitions import LanguageDefinition
from orca_daemon.language.server import LanguageServerProcess
from orca_daemon.language.source import LanguageQuery, LanguageReply, ProblemReport

MAX_OPEN = 60
MAX_FILE_CHARS = 2_000_000


@dataclass(slots=True)
class Running:
    definition: LanguageDefinition
    starting: asyncio.Task[LanguageServerProcess]
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class ServerPool:
    """This pool holds the language servers that the sessions of a project share.

    `variables` returns the environment for a server.
    """

    def __init__(self, files: Files, variables: Callable[[], dict[str, str]], warn: Callable[[str], object]) -> None:
        self.files = files
        self._variables = variables
        self._warn = warn
        self._running: list[Running] = []
        self._started: list[LanguageServerProcess] = []

    def running(self, definition: LanguageDefinition, confine: Callable[[], Awaitable[Confinement]]) -> Running:
        if found := next((each for each in self._running if each.definition == definition), None):
            return found
        self._running.append(found := Running(definition, asyncio.create_task(self._start(definition, confine))))
        return found

    async def close(self) -> None:
        for each in self._running:
            each.starting.cancel()
        await asyncio.gather(*(each.starting for each in self._running), return_exceptions=True)
        await asyncio.gather(*(each.close() for each in self._started))

    async def _start(
        self, definition: LanguageDefinition, confine: Callable[[], Awaitable[Confinement]]
    ) -> LanguageServerProcess:
        server = LanguageServerProcess(definition, self.files.root, self._warn)
        self._started.append(server)
        try:
            confinement = await confine() if definition.is_confined else UNCONFINED
            await uninterrupted(server.launch(confinement, self._variables() | dict(definition.variables)))
            await server.initialize()
        except ToolError as error:
            server.fail(str(error))
        return server


class OwnServers:
    """This class gives one session the servers of the pool that the session's settings name."""

    def __init__(
        self, pool: ServerPool, definitions: Sequence[LanguageDefinition], confine: Callable[[], Awaitable[Confinement]]
    ) -> None:
        self._pool = pool
        self._files = pool.files
        self._definitions = definitions
        self._confine = confine

    def takes(self, path: str) -> bool:
        return paths.is_within(self._files.root, path) and any(each.takes(path) for each in self._definitions)

    def start_for(self, files: Sequence[str]) -> list[Running]:
        inside = [path for path in files if self.takes(path)]
        return [self._pool.running(each, self._confine) for each in self._definitions if any(map(each.takes, inside))]

    async def look(self, files: Sequence[str], as_if: Mapping[str, str] | None = None) -> ProblemReport:
        """Returns the problems of `files`. `as_if` gives texts to check in place of some files' real texts."""

        async def of(running: Running) -> ProblemReport:
            async with running.turn:
                with suppress(ToolError):
                    server = await self._shown(running, files, as_if or {})
                    return ProblemReport(await server.problems())
            return ProblemReport()

        found = ProblemReport(unserved=frozenset(path for path in files if not self.takes(path)))
        for report in await asyncio.gather(*map(of, self.start_for(files))):
            for path, problems in report.problems.items():
                found.problems[path] = found.problems.get(path, []) + problems
        return found

    async def ask(self, query: LanguageQuery) -> LanguageReply | None:
        failure = ""
        for running in self.start_for([query.path]):
            async with running.turn:
                server = await self._shown(running, [*query.related, query.path], {})
                if not server.failure and server.offers(query.method):
                    return LanguageReply(await server.ask(query))
                failure = failure or server.failure
        if failure:
            raise ToolError(f"{failure} Use grep instead.")
        return None

    async def _shown(self, running: Running, files: Sequence[str], as_if: Mapping[str, str]) -> LanguageServerProcess:
        """Waits for the server to start, opens `files` and all unsaved files in it, and returns the server.

        Every open text is brought up to date. A text in `as_if` is used in place of the file's real text.
        """
        server = await asyncio.shield(running.starting)
        wanted = [
            path for path in (*self._files.unsaved(), *files) if self.takes(path) and running.definition.takes(path)
        ]
        in_order = list(dict.fromkeys([*reversed(wanted), *reversed(server.texts)]))
        kept, texts = in_order[: max(MAX_OPEN, len(set(wanted)))], dict[str, str | None].fromkeys(in_order)
        for path in kept:
            with suppress(ToolError):
                text = as_if[path] if path in as_if else (await self._files.read(path)).text
                texts[path] = text if len(text) <= MAX_FILE_CHARS else None
        unknown = [path for path in kept if path not in server.texts and texts[path] is not None and path in as_if]
        gone = [path for path in kept if texts[path] is None and not os.path.exists(path) and path in server.texts]
        server.show(dict(reversed(texts.items())))
        server.tell_of([path for path in unknown if not as_if[path]], gone)
        return server
