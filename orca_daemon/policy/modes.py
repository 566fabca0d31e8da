"""This module names and describes the permission modes for the user."""

from orca_daemon.config.schema import Mode

MODES: dict[Mode, str] = {
    "ask": "Edits files and runs commands, but asks before each",
    "edit": "Edits files freely, and asks before commands",
    "sandbox": "Edits and runs commands freely, confined to the project",
    "plan": "Only reads, and proposes a plan",
    "auto": "Nothing asks, and nothing is confined",
}


def listed(sandbox_problem: str | None = None) -> list[dict[str, str]]:
    meanings = {**MODES, "sandbox": f"Like Edit here, since {sandbox_problem}"} if sandbox_problem else MODES
    return [{"id": mode, "name": name_of(mode), "description": meaning} for mode, meaning in meanings.items()]


def name_of(mode: Mode) -> str:
    """Returns the name that the user sees for `mode`.

    `ask` is shown as "Ask First", because in other tools a mode named just "Ask" changes no file.
    """
    return "Ask First" if mode == "ask" else mode.title()
