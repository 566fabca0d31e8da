"""This module gives a copy what its tests need, before the agent works in it."""

import asyncio
import time

from harness.kernel import NoticeEvent
from harness.workspace.changes.records import Author
from harness.workspace.copies import dependencies, ignored_files, notes
from harness.workspace.copies.copy import Copy
from harness.workspace.processes.tasks import uninterrupted
from orca_daemon.common.showing import visible
from orca_daemon.config.schema import Worktree
from orca_daemon.session.checkout.configured_command import ConfiguredCommand
from orca_daemon.session.checkout.session_checkout import SessionCheckout

SETUP_SECONDS = 1200


async def set_up(copy: Copy, checkout: SessionCheckout) -> str:
    """Sets the copy up as the config's `[worktree]` says, unless that has been done with the same settings. With none,
    it brings the dependencies that the project has installed. Returns what to tell the model. Raises `RunError`.
    """
    settings, known = checkout.config().settings.worktree, notes.read(copy.folder)
    if known.set_up_with == (wanted := repr((settings.bring, settings.setup))):
        return ""
    if copy.is_set_up and known.set_up_with is None:  # an earlier version has set it up
        notes.change(copy.folder, set_up_with=wanted, given=await asyncio.to_thread(copy.ignored))
        return ""
    before, results = await asyncio.to_thread(lambda: (copy.tree(), copy.results() if copy.is_set_up else []))
    warnings = [] if copy.is_set_up else [*known.limits]
    warnings += await _bring_and_run(copy, checkout, settings)
    await uninterrupted(asyncio.to_thread(copy.finish_setting_up, before))
    given = sorted({*await asyncio.to_thread(copy.ignored)} - {*results})
    given_at_ns = known.given_at_ns if results and known.given_at_ns else time.time_ns()  # results stay results
    notes.change(copy.folder, set_up_with=wanted, given=given, given_at_ns=given_at_ns)
    for warning in warnings:
        checkout.events.emit(NoticeEvent("warning", visible(warning).rstrip()))
    advice = [
        f"The dependencies are not installed here: `{each}` installs them." for each in dependencies.missing(copy)
    ]
    return checkout.workspace.secrets.mask("\n".join(f"[{each.rstrip()}]" for each in (*warnings, *advice)))


async def _bring_and_run(copy: Copy, checkout: SessionCheckout, settings: Worktree) -> list[str]:
    def say(message: str) -> None:
        checkout.events.emit(NoticeEvent("info", visible(message)))

    if settings.bring or settings.setup:
        warnings = await uninterrupted(asyncio.to_thread(ignored_files.bring, copy, settings.bring))
    elif folders := await asyncio.to_thread(dependencies.installed, copy):
        say(f"Bringing into the copy: {', '.join(folders[:5])}{', and more' if len(folders) > 5 else ''}")
        warnings = await uninterrupted(asyncio.to_thread(ignored_files.bring_installed, copy, folders))
    else:
        warnings = []
    if settings.setup:
        say(f"Setting up the copy: {settings.setup}")
        command = ConfiguredCommand(settings.setup, SETUP_SECONDS, "network")
        if (done := await checkout.runner.run(command, Author(title=settings.setup))).ending:
            warnings.append(f"The set-up command `{settings.setup}` failed. {done.ending}\n{done.output}")
    return warnings
