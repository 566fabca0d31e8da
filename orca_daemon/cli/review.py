"""`orca-daemon review` reviews the branch or the uncommitted work, and prints the findings."""

import argparse
from functools import partial

from orca_daemon.cli.terminal import Terminal
from orca_daemon.cli.terminal_client import OnStop, TerminalClient, at_own_terminal, exit_code_of
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.host.daemon import Daemon
from orca_daemon.host.host import Host
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.session.running import code_review
from orca_daemon.session.session import Session
from orca_daemon.wire.events import WireEvent, json_line


def main(options: argparse.Namespace, launch: Launch) -> int:
    return at_own_terminal(partial(at_terminal, options, launch))


async def at_terminal(
    options: argparse.Namespace, launch: Launch, terminal: Terminal, on_stop: OnStop, daemon: Daemon | None = None
) -> int:
    """Prints the findings to standard output, also those of a review that has failed, and returns the exit code."""
    host = Host(launch, _ReviewClient(terminal, as_json=False), daemon)
    try:
        session = host.new_session(launch.environment.working_folder)
        on_stop(session.cancel)
        end = await session.prompt(Prompt(f"/{code_review.COMMAND} {options.base}".strip()), host.sender)
        findings, summary = await _take_findings(session), code_review.without_findings(end.get("text", ""))
        if options.json:
            outcome = {"status": end.get("status", "error"), "summary": end.get("message", summary)}
            terminal.write(json_line({**outcome, "findings": findings, "usage": end.get("usage")}).decode(), True)
        else:
            rows = (f"{each['path']}:{each['line']}: {each['text']}" for each in findings)
            terminal.write("".join(f"{visible(' '.join(row.splitlines()))}\n" for row in rows), True)
            terminal.write(summary and f"{visible(summary)}\n", False)
        host.store.mark_scripted(session.id)
        await host.close_session(session.id)
        return exit_code_of(end)
    finally:
        await host.close()


async def _take_findings(session: Session) -> list[dict[str, object]]:
    """Returns the findings, and removes them from the session, or they would turn up in the user's next chat."""
    found, label = await session.comments.listed(), session.workspace.files.label
    session.comments.remove([each.id for each in found])
    return [
        {"path": label(c.path), "line": c.place.row + 1, "endLine": c.place.row + len(c.place.lines), "text": c.text}
        for c in found
    ]


class _ReviewClient(TerminalClient):
    """This client shows the work, but not the answer, whose findings are printed in a form for scripts."""

    def emit(self, session_id: str, event: WireEvent) -> None:
        if event["type"] not in ("assistant", "assistant_delta"):
            super().emit(session_id, event)
