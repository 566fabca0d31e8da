"""`orca-daemon run`."""

import argparse
import asyncio
import os
import sys
from collections.abc import Callable
from typing import cast

from harness.kernel import NoticeEvent
from harness.workspace.platform import system
from orca_client import terminal
from orca_client.printer import Printer
from orca_daemon.cli.parser import flags
from orca_daemon.host.door import Answer, Decision, Door, Question
from orca_daemon.host.host import Host, UsageError
from orca_daemon.host.prompts import Prompt
from orca_daemon.host.wire import WireEvent, json_line

_EXIT_CODES = {"completed": 0, "cancelled": 130, "config": 2}


def main(options: argparse.Namespace) -> int:
    if not options.prompt.strip():
        raise UsageError("The prompt is empty.")
    end = asyncio.run(_run(options))
    return _EXIT_CODES.get(end.get("status") or end["code"], 1)


async def _run(options: argparse.Namespace) -> WireEvent:
    door = _Terminal(_print_json if options.json else Printer().show)
    host = Host(flags(options), door)
    try:
        session = host.new_session(os.getcwd())
        door.on_closed, door.on_denied = session.cancel, session.emit
        system.on_stop_signal(session.cancel)
        return await session.prompt(Prompt(options.prompt))
    finally:
        await host.close()


class _Terminal(Door):
    on_closed: Callable[[], None]
    on_denied: Callable[[NoticeEvent], object]

    def __init__(self, show: Callable[[WireEvent], None]) -> None:
        self._show = show

    async def approve(self, question: Question) -> Answer:
        if not terminal.is_attended():
            message = f"Denied, with nobody to ask: {question.title}. Pass --mode, or add an allow rule."
            self.on_denied(NoticeEvent("warning", message))
            return await super().approve(question)
        said = await terminal.ask(self.approval_params(question))
        return Answer.of_user(cast(Decision, said["decision"]), said.get("message"))

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        return terminal.is_attended() and (await terminal.read_line(f"{message} [y/N] ")).lower() in ("y", "yes")

    def emit(self, session_id: str, event: WireEvent) -> None:
        try:
            self._show(event)
        except OSError:  # the reader has gone, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.on_closed()


def _print_json(event: WireEvent) -> None:
    sys.stdout.buffer.write(json_line(event))
    sys.stdout.buffer.flush()
