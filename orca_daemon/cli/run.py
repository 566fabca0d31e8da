"""`orca-daemon run` carries out one prompt in the current folder."""

import argparse
import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.kernel import AssistantMessage, ErrorEvent, Extension, Run, RunError
from harness.workspace.snapshots.folder import SnapshotFolder
from orca_daemon.cli.model_choice import offer_models
from orca_daemon.cli.stored import chosen_session
from orca_daemon.cli.terminal import Terminal
from orca_daemon.cli.terminal_client import EXIT_CODES, OnStop, TerminalClient, at_own_terminal, exit_code_of
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.host.daemon import Daemon
from orca_daemon.host.host import Host
from orca_daemon.policy.approval import Answer, Question
from orca_daemon.session.prompts.prompt import MAX_TEXT_BYTES, Prompt
from orca_daemon.session.session import Session
from orca_daemon.wire.events import WireEvent, to_wire

_IN_A_COPY = """The work is in a copy of the project. To see it, and to bring it here:
  orca-daemon sessions --diff {id}
  orca-daemon sessions --apply {id}
"""


def main(options: argparse.Namespace, launch: Launch) -> int:
    if options.detach:
        why = options.why_private or "Your config has `shared = false`."
        raise UsageError(f"--detach needs the shared daemon. {why}")
    return at_own_terminal(partial(at_terminal, options, launch))


async def at_terminal(
    options: argparse.Namespace, launch: Launch, terminal: Terminal, on_stop: OnStop, daemon: Daemon | None = None
) -> int:
    return await carry_out(options, launch, await _read_prompt(options, terminal), terminal, on_stop, daemon)


async def _read_prompt(options: argparse.Namespace, terminal: Terminal) -> Prompt:
    """Returns the prompt of the command line, with what is piped in. Raises `UsageError`."""
    data = b"" if options.no_input else await terminal.read_input(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(f"The input is over {MAX_TEXT_BYTES:,} bytes. Put it in a file, and name that in the prompt.")
    if b"\0" in data:
        raise UsageError("The input is not UTF-8 text.")
    typed, piped = options.prompt.strip() and options.prompt, data.decode("utf-8-sig", "replace")
    if not typed and not piped.strip():
        raise UsageError("The prompt is empty.")
    return Prompt(typed, quotes=[("standard input", piped)]) if typed and piped.strip() else Prompt(typed or piped)


async def carry_out(
    options: argparse.Namespace,
    launch: Launch,
    prompt: Prompt,
    terminal: Terminal,
    on_stop: OnStop,
    daemon: Daemon | None = None,
) -> int:
    """Runs `prompt` in the session that `options` choose, and returns the exit code."""
    client = _DetachedClient(terminal, options.json) if options.detach else TerminalClient(terminal, options.json)
    async with AsyncExitStack() as stack:
        try:
            prompt, checks = _with_schema(prompt, options, launch)
            host = Host(_ephemeral(options, launch, stack) if options.ephemeral else launch, client, daemon)
            stack.push_async_callback(host.close)
            session = await _session(host, options)
            if terminal.is_attended and not options.json and not session.transcript.messages:
                await offer_models(host, terminal)
            on_stop(session.cancel)
            if isinstance(client, _DetachedClient):
                return await client.start(host, session, prompt, checks)
            end = await session.prompt(prompt, host.sender, checks)
            if denied := end.get("denied"):
                terminal.write(
                    f"Calls denied{'' if terminal.is_attended else ', with nobody to ask'}: {denied:,}.\n", False
                )
            await _finish(host, session)
            if not (options.resume or options.latest or terminal.is_attended):
                host.store.mark_scripted(session.id)
            if session.copy_work and session.copy_work.isolation.copy.is_made:
                terminal.write(_IN_A_COPY.format(id=session.id), False)
            return exit_code_of(end)
        except (RunError, UsageError) as error:  # the session could not be created or opened
            code = error.code if isinstance(error, RunError) else "config"
            advice = " (--fork)" if code == "locked" else ""
            client.emit("", end := to_wire(ErrorEvent(options.resume or "", code, f"{error}{advice}"), 1))
            return exit_code_of(end)


def _with_schema(prompt: Prompt, options: argparse.Namespace, launch: Launch) -> tuple[Prompt, list[Extension]]:
    """Returns the prompt with what `--output-schema` asks of the answer, and the extension that checks that."""
    if options.output_schema is None:
        return prompt, []
    from orca_daemon.session.extensions.answer_schema import AnswerSchema  # jsonschema is slow to import

    check = AnswerSchema.of_file(Path(launch.environment.working_folder, options.output_schema))
    label = "a JSON Schema. Your final answer must be only JSON that fits it"
    return replace(prompt, quotes=[*prompt.quotes, (label, check.text)]), [check]


def _ephemeral(options: argparse.Namespace, launch: Launch, stack: AsyncExitStack) -> Launch:
    """Returns a launch whose sessions are deleted with `stack`, or after a kill by the next such run."""
    if options.resume or options.latest or options.worktree or options.detach:
        raise UsageError("--ephemeral keeps no session, which --resume, --continue, --worktree and --detach need.")
    try:
        stack.callback((folder := SnapshotFolder.new(str(launch.folders.state / "ephemeral"))).close)
    except OSError as error:
        raise RunError(f"Cannot write in {launch.folders.state}: {error.strerror}.", code="storage") from None
    return replace(launch, folders=replace(launch.folders, ephemeral=Path(folder.path, "sessions")))


async def _session(host: Host, options: argparse.Namespace) -> Session:
    if (session_id := chosen_session(options, host.services.launch)) is None:
        return host.new_session(host.services.environment.working_folder, is_isolated=options.worktree)
    flags = host.services.launch.flags
    host.sender.winning_flags = {*flags, *(("model", "base_url") if "provider" in flags else ())}
    await host.daemon.released(session_id)
    if (live := host.daemon.sessions.get(session_id)) and live.activity != "idle":
        message = f"Session {session_id} is working. Join it with `orca-daemon attach`, or go on in a fork of it."
        raise RunError(message, code="locked")
    return host.session(session_id)


async def _finish(host: Host, session: Session) -> None:
    """Saves the edits that are only in an editor's buffers, since the caller looks at the disk next. Then it ends what
    the run has left running, unless a window shows the session.
    """
    await _save_edits(session)
    if session.copy_work:
        host.daemon.sweep_copies(host.services.launch)
    if session.checkout.record_commands.is_settling and session.subscribers.watchers == [host.sender]:
        await session.stop_processes()  # the session closes once the user pauses, and their typing is back
    elif session.id in host.sessions:
        await host.close_session(session.id)


async def _save_edits(session: Session) -> None:
    files = session.workspace.files
    for path in filter(session.checkout.writer.journal.knows, files.history.with_unsaved_edits()):
        await files.save(path)


class _SaveAtEnd(Extension):
    """This extension saves the edits that are only in an editor's buffers, when a run that nobody watches ends."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def after_turn(self, run: Run) -> None:
        is_over = not run.parent and isinstance(run.transcript.messages[-1], AssistantMessage)
        if is_over and not self._session.subscribers.watchers:
            await _save_edits(self._session)


class _DetachedClient(TerminalClient):
    """This client stays only until its run has begun. It prints what keeps that from happening, and leaves all
    questions to whoever opens the session.
    """

    def __init__(self, terminal: Terminal, as_json: bool) -> None:
        super().__init__(terminal, as_json)
        self.is_attended = self.takes_sandbox_offer = self.takes_questions = True
        self._code = EXIT_CODES["cancelled"]

    async def start(self, host: Host, session: Session, prompt: Prompt, checks: list[Extension]) -> int:
        """Starts the run, prints the session's id, and returns the exit code."""
        host.hide(session.id)
        entry = session.runs.start(prompt, host.sender, extensions=[*checks, _SaveAtEnd(session)])
        await entry.has_left_line.wait()
        if not entry.has_begun:
            return self._code
        self._terminal.write(f"{session.id}\n", True)
        return 0

    async def approve(self, question: Question) -> Answer:
        return await asyncio.Future[Answer]()

    def emit(self, session_id: str, event: WireEvent) -> None:
        if event["type"] == "error":
            self._code = exit_code_of(event)
        if event["type"] in ("error", "notice"):
            self._terminal.show(event)
