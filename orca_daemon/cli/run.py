"""`orca-daemon run`."""

import argparse
import asyncio
import os
import sys
from collections.abc import Callable

from harness.workspace.platform import system
from orca_client.printer import Printer
from orca_daemon.cli.parser import flags
from orca_daemon.host.door import Door
from orca_daemon.host.host import Host
from orca_daemon.host.prompts import Prompt
from orca_daemon.host.wire import WireEvent, json_line

_EXIT_CODES = {"completed": 0, "cancelled": 130, "config": 2}


def main(options: argparse.Namespace) -> int:
    if not options.prompt.strip():
        print("orca-daemon: the prompt is empty", file=sys.stderr)
        return 2
    end = asyncio.run(_run(options))
    return _EXIT_CODES.get(end.get("status") or end["code"], 1)


async def _run(options: argparse.Namespace) -> WireEvent:
    door = _Terminal(_print_json if options.json else Printer().show)
    host = Host(flags(options), door)
    try:
        session = host.new_session(os.getcwd())
        door.on_closed = session.cancel
        system.on_stop_signal(session.cancel)
        return await session.prompt(Prompt(options.prompt))
    finally:
        await host.close()


class _Terminal(Door):
    on_closed: Callable[[], None]

    def __init__(self, show: Callable[[WireEvent], None]) -> None:
        self._show = show

    def emit(self, session_id: str, event: WireEvent) -> None:
        try:
            self._show(event)
        except OSError:  # the reader has gone, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.on_closed()


def _print_json(event: WireEvent) -> None:
    sys.stdout.buffer.write(json_line(event))
    sys.stdout.buffer.flush()
