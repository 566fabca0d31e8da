"""This module keeps an MCP server running: it starts the server in the background, keeps its catalogue current, and
restarts it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TypeVar

from harness.kernel import ToolError
from harness.workspace.text.secrets import Secrets
from orca_daemon.mcp import catalogue
from orca_daemon.mcp.catalogue import Catalogue
from orca_daemon.mcp.definitions import McpDefinition

if TYPE_CHECKING:
    from orca_daemon.mcp.authorizing import OpenUrl
    from orca_daemon.mcp.link import McpConnection

T = TypeVar("T")
State = Literal["starting", "ready", "failed", "needs_login"]

START_SECONDS = 120
SEARCH_WAIT_SECONDS = 60
MAX_RESTARTS = 4

_LOGIN_SECONDS = 400
_STABLE_SECONDS = 30


class McpServer:
    """This class runs one MCP server, and restarts it if it crashes.

    A server that fails to start is tried again when it is next used.
    """

    def __init__(
        self, definition: McpDefinition, environment: Mapping[str, str], open_url: "OpenUrl | None" = None
    ) -> None:
        self.definition = definition
        self.name = definition.name
        self.state: State = "failed"
        self.error = definition.problem
        """This is the latest error, which is kept even if the server has since recovered."""
        self.last_output = ""
        """This is what the server wrote to standard error before it last ended."""
        self.catalogue: Catalogue | None = None
        self._environment = environment
        self._open_url = open_url
        self._secrets = Secrets(definition.secrets)
        self._link: McpConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._settled, self._wake = asyncio.Event(), asyncio.Event()
        self._has_cache = asyncio.Event()
        self._ended = ""
        self._started_at = 0.0
        self._is_closed = False
        self._settled.set()

    def start(self) -> None:
        if not (self.definition.problem or self._is_closed) and (self._task is None or self._task.done()):
            self._set("starting")
            self._task = asyncio.create_task(self._supervise())

    @property
    def needs_user(self) -> bool:
        """Returns whether the server waits for a login, or for values that only the user can give."""
        return self.state == "needs_login" or bool(self.definition.problem and self.definition.inputs)

    async def settled(self) -> None:
        """Waits until the server is no longer starting."""
        while self.state == "starting":
            await self._settled.wait()

    async def known(self) -> Catalogue | None:
        """Returns the server's catalogue, which may be cached from an earlier run, or None.

        If there is no catalogue yet, this waits for one until `SEARCH_WAIT_SECONDS` after the server's start.
        """
        if self.catalogue is None and self.state == "starting":
            with suppress(TimeoutError):
                async with asyncio.timeout(self._started_at + SEARCH_WAIT_SECONDS - time.monotonic()):
                    await self._has_cache.wait()
                    if self.catalogue is None:
                        await self.settled()
        return self.catalogue

    async def ready(self) -> Catalogue:
        """Starts the server if need be, waits for it, and returns its catalogue. Raises `ToolError` if it fails."""
        self.start()
        await self.settled()
        if self.state != "ready" or self.catalogue is None:
            raise ToolError(f"The MCP server {self.name} is not running: {self.error}")
        return self.catalogue

    async def use(self, work: Callable[["McpConnection"], Awaitable[T]]) -> T:
        """Waits until the server is ready, and returns the result of `work(link)`.

        Raises `ToolError`, which is marked transient if the connection is lost.
        """
        await self.ready()
        from orca_daemon.mcp import authorizing, link

        used = self._link
        assert used
        try:
            return await work(used)
        except Exception as error:
            if lack := link.needs_login(error):
                authorizing.remember_lack(self.definition, lack)
                self.error = self._explain(error)
            if not link.is_broken(error):
                raise ToolError(f"{self.name}: {self._explain(error)}") from error
            if self._link is used and self.state == "ready":
                self._end(self._explain(error))
            message = (
                f"The MCP server {self.name} was lost during this call, which may have had its effect: {self.error}"
            )
            raise ToolError(message, transient=True) from error

    async def close(self) -> None:
        self._is_closed = True
        if self._task:
            if self.state == "ready":
                self._end("it was stopped")  # lets the mcp package close the connection cleanly
                await asyncio.wait([self._task], timeout=3)
            self._task.cancel()
            await asyncio.wait([self._task])
        self._set("failed")

    async def _supervise(self) -> None:
        self._started_at = time.monotonic()
        self.catalogue = self.catalogue or await asyncio.to_thread(catalogue.load, self.definition)
        self._has_cache.set()
        crashes = 0
        try:
            link = await asyncio.to_thread(import_module, "orca_daemon.mcp.link")  # takes about a second
        except Exception as error:
            return self._fail(f"the mcp package did not load: {error}")
        while not self._is_closed:
            began, self._ended, self._link = time.monotonic(), "", None
            try:
                await self._serve(
                    link.McpConnection(self.definition, self._environment, self._wake.set, self._end, self._open_url)
                )
            except Exception as error:
                self.error = self._ended or self._explain(error)
                if self._link is None or link.needs_login(error):
                    return self._set("needs_login" if link.needs_login(error) else "failed")
                self._set("starting")
            crashes = 1 if time.monotonic() - began > _STABLE_SECONDS else crashes + 1
            if crashes > MAX_RESTARTS:
                return self._fail(f"it keeps ending; last: {self.error}")
            await asyncio.sleep(0 if self._is_closed else 0.1 * 2**crashes)
        return None

    async def _serve(self, link: "McpConnection") -> None:
        async with asyncio.timeout(_LOGIN_SECONDS if self._open_url else START_SECONDS) as deadline, link.connected():
            listening = asyncio.create_task(link.listen())
            try:
                while not self._ended:
                    self._wake.clear()
                    await self._list(link)
                    deadline.reschedule(None)
                    if not self._ended:
                        self._link, self._open_url = link, None
                        self._set("ready")
                        await self._wake.wait()
                        await asyncio.sleep(0 if self._ended else 0.05)  # changes come in bursts
            finally:
                listening.cancel()

    async def _list(self, link: "McpConnection") -> None:
        offer = await link.offer()
        self.catalogue = catalogue.build(self.definition, offer)
        await asyncio.to_thread(catalogue.save, self.definition, offer)

    def _end(self, reason: str) -> None:
        self.error, _, self.last_output = self._secrets.mask(reason).partition("\n")
        self._ended = self.error
        self._set("starting")
        self._wake.set()

    def _fail(self, reason: str) -> None:
        self.error = reason
        self._set("failed")

    def _set(self, state: State) -> None:
        self.state = state
        (self._settled.clear if state == "starting" else self._settled.set)()

    def _explain(self, error: Exception) -> str:
        from orca_daemon.mcp import link

        if link.needs_login(error):
            return "it needs a login"
        return self._secrets.mask(link.explain(error))
