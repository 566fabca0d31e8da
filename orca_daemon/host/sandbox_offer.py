"""This module offers the sandbox to a user who has just set up their first model."""

import asyncio
from contextlib import suppress

from harness.kernel import RunError
from orca_daemon import config
from orca_daemon.common.launch import Folders
from orca_daemon.config import writer
from orca_daemon.session.session import Session

_QUESTION = (
    "Let the agent work without asking, in a sandbox? Its commands can then write only in the project and have no "
    "network, and you can undo what they change."
)


async def offer_sandbox(session: Session) -> None:
    """Asks the user whether to switch to the mode `sandbox`, but only if the sandbox works and no mode was chosen. If
    they agree, the mode is also saved in their config.
    """
    client = session.sender.now.client
    with suppress(RunError):
        if not client.takes_sandbox_offer or "mode" in session.settings.peek().model_fields_set:
            return
        if await session.project.programs(session.sender.services).sandbox_problem():
            return
        if await client.confirm(_QUESTION, "Use the sandbox", "Keep asking"):
            await asyncio.to_thread(writer.save, session.sender.services.folders.config_file, {"mode": "sandbox"})
            await session.configure({"mode": "sandbox"})


def is_first_setup(folders: Folders) -> bool:
    """Returns whether the user's config names no model or profile yet. Raises `ConfigError`."""
    return not config.read_table(folders.config_file).keys() & {"model", "profile"}
