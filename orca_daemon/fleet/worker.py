"""This module connects a worker to its runner, and reconnects whenever the connection drops."""

import asyncio
import ssl
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from harness.environment import Environment
from harness.platform import system
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.fleet import address
from orca_daemon.fleet.link import SOCKET_OPTIONS, LinkError, WorkerLink, first_of
from orca_daemon.fleet.scratch import scratch_folder, sweep
from orca_daemon.fleet.service import WorkerService

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


async def work(url: str, token: str, launch: Launch, patience: float, is_insecure: bool) -> str:
    """Serves the runner at `url` until the link ends and all child processes have exited.

    Returns the reason why the link ended, which is empty if the runner dismissed the worker. Raises `UsageError` if the
    address or the CA certificate is unusable.
    """
    dialler = _Dialler(url, token, is_insecure, launch.environment)
    link = WorkerLink(patience, patience)
    system.on_stop_signal(lambda: link.end("the worker was told to stop"))
    sweep()
    with scratch_folder() as scratch:
        service = WorkerService(link, launch, scratch, token)
        dialling = asyncio.create_task(dialler.keep_up(link))
        try:
            await first_of(link.ended, dialling)
        finally:
            await service.close()
        if dialling.done() or not dialler.failure:
            await dialling  # lets the socket close cleanly, which tells the runner
        dialling.cancel()
    reason = link.ended.result()
    return f"{reason} ({dialler.failure})" if reason and dialler.failure else reason


class _Dialler:
    def __init__(self, url: str, token: str, is_insecure: bool, environment: Environment) -> None:
        self.failure = "no answer"
        """This says why there is no connection to the runner. It is empty while the worker is connected."""
        where = address.checked(url, is_insecure)
        self._url = url
        self._options: dict[str, Any] = {**SOCKET_OPTIONS, "additional_headers": {"Authorization": f"Bearer {token}"}}
        if address.is_loopback(where.host):
            self._options["proxy"] = None
        if where.secure:
            try:
                self._options["ssl"] = ssl.create_default_context(
                    cadata=environment.variables.get(address.CA_VARIABLE) or None
                )
            except (ssl.SSLError, TypeError):
                raise UsageError(f"{address.CA_VARIABLE} must hold a certificate in PEM, not a path.") from None

    async def keep_up(self, link: WorkerLink) -> None:
        pause = _FIRST_PAUSE
        while not link.ended.done():
            try:
                async with _Direct(self._url, **self._options) as socket:
                    self.failure, pause = "", _FIRST_PAUSE
                    await link.carry(socket)
            except (LinkError, ssl.SSLCertVerificationError) as error:
                self.failure = ""
                link.end(str(error))
            except (OSError, EOFError, WebSocketException) as error:
                self.failure = str(error) or type(error).__name__
                if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                    link.end("the runner refused the token as wrong or expired")
            if not link.ended.done():
                self.failure = self.failure or "no answer"
                await asyncio.wait([link.ended], timeout=pause)
                pause = min(pause * 2, _LONGEST_PAUSE)


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Refuses every redirect, since whoever answered at the new address would be obeyed as the runner."""
        return exc
