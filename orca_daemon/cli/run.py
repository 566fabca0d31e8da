"""`orca-daemon run` carries out one prompt in the current folder."""

import argparse
import asyncio
import os
import stat
import sys
import threading
from collections.abc import Callable
from typing import cast

from harness.kernel import ErrorEvent, RunError
from harness.platform import system
from harness.workspace.signals import Signal
from orca_client import terminal
from orca_client.printer import Printer
from orca_daemon.cli.model_choice import offer_models
from orca_daemon.cli.stored import chosen_session
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.host.host import Host
from orca_daemon.policy.approval import Answer, Decision, Question
from orca_daemon.session.client import Client
from orca_daemon.session.prompts.prompt import MAX_TEXT_BYTES, Prompt
from orca_daemon.session.session import Session
from orca_daemon.wire.events import WireEvent, json_line, to_wire

_EXIT_CODES = {"completed": 0, "cancelled": 130, "config": 2}
_IN_A_COPY = """The work is in a copy of the project. To see it, and to bring it here:
  orca-daemon sessions --diff {id}
  orca-daemon sessions --apply {id}"""


def main(options: argparse.Namespace, launch: Launch) -> int:
    typed, piped = options.prompt.strip() and options.prompt, "" if options.no_input else _piped()
    if not typed and not piped.strip():
        raise UsageError("The prompt is empty.")
    prompt = Prompt(typed, quotes=[("standard input", piped)]) if typed and piped.strip() else Prompt(typed or piped)
    client = TerminalClient(_print_json if options.json else Printer().show, terminal.is_attended())
    return exit_code(asyncio.run(carry_out(options, launch, prompt, client, system.on_stop_signal)))


def exit_code(end: WireEvent) -> int:
    return _EXIT_CODES.get(end.get("status") or end["code"], 1)


def _piped() -> str:
    """Returns standard input if it is a pipe or a file, and otherwise "", since a socket or terminal may never end."""
    if sys.stdin is None or stat.S_IFMT(os.fstat(0).st_mode) not in (stat.S_IFIFO, stat.S_IFREG):
        return ""
    hint = threading.Timer(3, print, ["Waiting for the input to end. --no-input skips it."], {"file": sys.stderr})
    hint.start()
    try:
        data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    finally:
        hint.cancel()
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(f"The input is over {MAX_TEXT_BYTES:,} bytes. Put it in a file, and name that in the prompt.")
    if b"\0" in data:
        raise UsageError("The input is not UTF-8 text.")
    return data.decode("utf-8-sig", "replace")


async def carry_out(
    options: argparse.Namespace,
    launch: Launch,
    prompt: Prompt,
    client: "TerminalClient",
    on_stop: Callable[[Callable[[], None]], object],
) -> WireEvent:
    """Runs `prompt` in the session that `options` choose, and returns the run's last event.

    `on_stop` is given the function that cancels the run, to call when the user asks for that.
    """
    host = Host(launch, client)
    try:
        session = _session(host, options)
        if client.is_attended and not options.json and not session.transcript.messages:
            await offer_models(host, session)
        client.closed.connect(session.cancel)
        on_stop(session.cancel)
        end = await session.prompt(prompt)
        if client.denied and not options.json:
            print(f"Calls denied, with nobody to ask: {client.denied:,}.", file=sys.stderr)
        if session.copy_work:
            host.sweep_copies()
            await host.close_session(session.id)
            if session.copy_work.isolation.copy.is_made:
                print(_IN_A_COPY.format(id=session.id), file=sys.stderr)
        return end
    except (RunError, UsageError) as error:  # the session could not be created or opened
        code = error.code if isinstance(error, RunError) else "config"
        advice = " (--fork)" if code == "locked" else ""
        client.emit("", end := to_wire(ErrorEvent(options.resume or "", code, f"{error}{advice}"), 1))
        return end
    finally:
        await host.close()


def _session(host: Host, options: argparse.Namespace) -> Session:
    if (session_id := chosen_session(options, host.services.launch)) is None:
        return host.new_session(host.services.environment.working_folder, is_isolated=options.worktree)
    # The flags on this command line win over the settings that are stored with the session.
    flags = host.services.launch.flags
    given = {*flags, *(("model", "base_url") if "provider" in flags else ())}
    return host.session(session_id, without=given)


class TerminalClient(Client):
    """This client passes each event to `show`, and puts questions to the terminal if that `is_attended`."""

    def __init__(self, show: Callable[[WireEvent], None], is_attended: bool) -> None:
        super().__init__()
        self.is_attended = self.takes_sandbox_offer = self.takes_questions = is_attended
        self.denied = 0
        self.closed: Signal[[]] = Signal()
        """This signal is sent when nobody reads the output any more."""
        self._show = show

    async def approve(self, question: Question) -> Answer:
        if not self.is_attended:
            self.denied += 1
            return await super().approve(question)
        said = await terminal.ask(self.approval_params(question))
        return Answer.of_user(cast(Decision, said["decision"]), said.get("message"))

    async def confirm(self, message: str, yes: str, no: str) -> bool:
        return self.is_attended and (await terminal.read_line(f"{message} [y/N] ")).lower() in ("y", "yes")

    def emit(self, session_id: str, event: WireEvent) -> None:
        try:
            self._show(event)
        except OSError:  # the reader has gone, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.closed.send()


def _print_json(event: WireEvent) -> None:
    sys.stdout.buffer.write(json_line(event))
    sys.stdout.buffer.flush()
