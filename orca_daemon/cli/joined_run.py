"""This module lends this process's terminal to a `run` that the shared daemon carries out."""

import asyncio
import io
import sys
from typing import Any

from harness.platform import system
from orca_daemon.cli.terminal import OwnTerminal
from orca_daemon.joining.hello import Joined
from orca_daemon.wire.connection import Connection, read_frames
from orca_daemon.wire.transport import Transport

_ENDED = "orca-daemon: the shared daemon has ended during the run. `orca-daemon doctor` names its log."


def show(joined: Joined) -> int:
    """Does at the terminal what the daemon asks for, and returns the exit code that it gives."""
    system.set_up_streams()
    return asyncio.run(_show(joined))


async def _show(joined: Joined) -> int:
    codes = asyncio.Queue[int | None]()
    terminal = OwnTerminal(lambda: connection.notify("stop", {}))

    async def answer(method: str, params: Any) -> object:
        result = await getattr(terminal, method)(**params)
        return result.decode("latin-1") if isinstance(result, bytes) else result

    def take(method: str, params: Any) -> None:
        if method == "exit":
            codes.put_nowait(params["code"])
        elif method == "begin":  # until now, Ctrl+C ends this process, also while it waits for its input
            system.on_stop_signal(lambda: connection.notify("stop", {}))
        else:
            getattr(terminal, method)(**params)

    transport = Transport(joined.reader, io.BufferedWriter(joined.link))
    connection = Connection(transport.write, answer, take)
    transport.start(read_frames, connection.receive_frame, lambda: codes.put_nowait(None))
    try:
        code = await codes.get()
    finally:
        joined.link.close()
    if code is None:
        print(_ENDED, file=sys.stderr)
    return 1 if code is None else code
