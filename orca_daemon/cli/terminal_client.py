"""This module is what the commands share that carry out one run at a terminal, and then exit."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast

from harness.platform import system
from harness.workspace.signals import Signal
from orca_daemon.cli.terminal import OwnTerminal, Terminal
from orca_daemon.policy.approval import Answer, Decision, Question
from orca_daemon.session.client import Client
from orca_daemon.wire.events import WireEvent, json_line

EXIT_CODES = {"completed": 0, "cancelled": 130, "config": 2, "usage": 2}

OnStop = Callable[[Callable[[], None]], object]
"""This function is given the function that cancels the run, to call when the user asks for that."""


class TerminalClient(Client):
    """This client prints each event, as JSON with `as_json`, and puts questions to the terminal if somebody
    is there.
    """

    def __init__(self, terminal: Terminal, as_json: bool) -> None:
        super().__init__()
        self.is_attended = self.takes_sandbox_offer = self.takes_questions = terminal.is_attended
        self._terminal = terminal
        self._as_json = as_json

    async def approve(self, question: Question) -> Answer:
        if not self._terminal.is_attended:
            return await super().approve(question)
        said = await self._terminal.ask(self.approval_params(question))
        return Answer.of_user(cast(Decision, said["decision"]), said.get("message"))

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        if not self._terminal.is_attended:
            return False
        return (await self._terminal.read_line(f"{message} [y/N] ")).lower() in ("y", "yes")

    def emit(self, session_id: str, event: WireEvent) -> None:
        if self._as_json:
            self._terminal.write(json_line(event).decode(), True)
        else:
            self._terminal.show(event)


def at_own_terminal(command: Callable[[Terminal, OnStop], Awaitable[int]]) -> int:
    """Carries `command` out in this process, and returns its exit code."""
    stop: Signal[[]] = Signal()

    def on_stop(cancel: Callable[[], None]) -> None:
        stop.connect(cancel)
        system.on_stop_signal(cancel)

    async def run() -> int:
        return await command(OwnTerminal(stop.send), on_stop)

    return asyncio.run(run())


def exit_code_of(end: WireEvent) -> int:
    return EXIT_CODES.get(end.get("status") or end["code"], 1)
