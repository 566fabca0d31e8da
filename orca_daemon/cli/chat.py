"""`orca-daemon chat` starts the chat in the terminal."""

import argparse
import asyncio
import os
from collections.abc import Mapping

from orca_daemon.cli.parser import as_arguments, flags
from orca_daemon.cli.stored import chosen_session
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch


def main(options: argparse.Namespace, launch: Launch) -> int:
    require_terminal()
    return start(flags(options), chosen_session(options, launch), is_isolated=options.worktree)


def start(given: Mapping[str, object], session_id: str | None, *, is_isolated: bool = False) -> int:
    """Runs the chat with the flags `given`, on the session `session_id` or on a new one, and returns the exit code."""
    from orca_client.chat.main import chat

    # A stored session's own choices win over the daemon's flags, so the chat makes these choices again.
    chosen: dict[str, object] = {key: given[key] for key in ("mode", "profile", "provider", "model") if key in given}
    chosen |= {"baseUrl": given["base_url"]} if "base_url" in given else {}
    chosen |= {"effort": str(given["reasoning_effort"]).lower()} if "reasoning_effort" in given else {}
    return asyncio.run(chat(as_arguments(given), session_id, chosen if session_id else {}, is_isolated))


def set_up(options: argparse.Namespace) -> int:
    require_terminal()
    from orca_client.chat import main

    return asyncio.run(main.set_up(as_arguments(flags(options))))


def require_terminal() -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("The chat needs a terminal. In a script, use `orca-daemon run`.")
