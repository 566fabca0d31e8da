"""`orca-daemon run`."""

import argparse
import asyncio
import os
import sys
from collections.abc import Callable
from typing import cast

from harness.kernel import ErrorEvent, NoticeEvent, RunError
from harness.workspace.platform import system
from orca_client import terminal
from orca_client.printer import Printer
from orca_daemon.cli.parser import flags
from orca_daemon.host.door import Answer, Decision, Door, Question
from orca_daemon.host.errors import UsageError
from orca_daemon.host.history import store
from orca_daemon.host.host import Host
from orca_daemon.host.prompts import Prompt
from orca_daemon.host.session import Session
from orca_daemon.host.wire import WireEvent, json_line, to_wire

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
        session = _session(host, options)
        door.on_closed, door.on_denied = session.cancel, session.feed.emit
        system.on_stop_signal(session.cancel)
        return await session.prompt(Prompt(options.prompt))
    except (RunError, UsageError) as error:  # no session could be had
        code = error.code if isinstance(error, RunError) else "config"
        advice = " (--fork)" if code == "locked" else ""
        door.emit("", end := to_wire(ErrorEvent(options.resume or "", code, f"{error}{advice}"), 1))
        return end
    finally:
        await host.close()


def _session(host: Host, options: argparse.Namespace) -> Session:
    here, session_id = os.path.realpath("."), options.resume
    if options.latest and not (session_id := next((s.id for s in store.summaries() if s.root == here), None)):
        raise UsageError("There is no session in this folder to continue.")
    if session_id is None:
        if options.fork:
            raise UsageError("--fork needs --resume or --continue.")
        return host.new_session(here)
    root = store.root_of(session_id)
    if root and root != here and os.path.isdir(root):
        raise UsageError(f"Session {session_id} belongs to {root}. Resume it from there.")
    session = host.session(host.fork(session_id, None) if options.fork else session_id)
    # What is typed now wins over what was chosen for the session then.
    given = {*host.services.flags, *(("model", "base_url") if "provider" in host.services.flags else ())}
    session.choices.own = {key: value for key, value in session.choices.own.items() if key not in given}
    return session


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
