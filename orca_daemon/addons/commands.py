"""This module reads slash commands from Markdown files."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from harness.kernel import RunError
from orca_daemon.addons import front_matter, plugins
from orca_daemon.addons.finder import Finder, FoundFile, SearchFolder
from orca_daemon.addons.templates import filled
from orca_daemon.addons.tool_lists import Limit, ToolList
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.slash_command import SlashCommand

MAX_CHARS = 200_000

_FOLDERS = {
    ".github/prompts": ".prompt.md",
    ".cursor/commands": ".md",
    ".claude/commands": ".md",
    ".agents/commands": ".md",
}
_NOT_USED = {"model": "the chat's model is used", "hooks": "only [[hooks]] in the config run"}
_DRAFT = (
    "[Draft this project's AGENTS.md: what a capable engineer who is new to it must be told, and cannot see at once. "
    "Look at the README, the build and test configuration, CI, and a few central source files. Then write, in under 60 "
    "lines: the commands to build, test (also a single test) and lint; the layout in a few lines; and the conventions "
    "that differ from the usual. Put in only what you have seen in the files. If there is an AGENTS.md, improve it "
    "instead. Repeat nothing that other instruction files say, since they are loaded too.]"
)


async def _draft(typed: str) -> str:
    return _DRAFT


INIT = SlashCommand("init", "Draft an AGENTS.md for this project", "command", _draft)


def find(finder: Finder, places: Sequence[SearchFolder]) -> dict[str, tuple[str, SlashCommand]]:
    """Returns the path and the slash command of each command file in `places`, by the command's name.

    If two commands have the same name, the one nearer to the project wins. Within one place, `.agents` wins.
    """
    found: dict[str, tuple[str, SlashCommand]] = {}
    for plugin, file in plugins.files(finder, "commands"):
        command = _command(finder, file, f"{plugin.name}/{file.name[: -len('.md')]}", ".claude")
        found[command.name] = file.path, command
    for place in places:
        for below, ending in _FOLDERS.items():
            for file in finder.files(place, below, ending):
                command = _command(finder, file, file.name[: -len(ending)], below.partition("/")[0])
                if command.name in found:
                    finder.unused[found[command.name][0]] = f"{file.path} has the same name"
                found[command.name] = file.path, command
    return found


def _command(finder: Finder, file: FoundFile, stem: str, family: str) -> SlashCommand:
    """Returns the command in `file`. `family` is the folder of the agent that it was written for, such as `.claude`."""
    fields, is_copilots = file.fields, family == ".github"
    name = re.sub(r"\s+", "-", (is_copilots and front_matter.text_of(fields, "name")) or stem).replace("/", ":")
    allowed, denied = (
        front_matter.list_of(fields, "allowedtools", "tools"),
        front_matter.list_of(fields, "disallowedtools"),
    )
    if family == ".claude" and allowed is not None:  # there it spares questions, and forbids nothing
        allowed, finder.unused[f"allowed-tools in {file.path}"] = None, "a file grants nothing"
    if front_matter.text_of(fields, "agent", "mode").lower() in ("ask", "plan"):
        allowed = []
    narrowing = None
    if allowed is not None or denied:
        tools = (
            None
            if allowed is None
            else ToolList.of(["editfiles" if is_copilots and e == "edit" else e for e in allowed])
        )
        narrowing = Limit(tools, ToolList.of(denied or (), widely=True), may_read=True).narrowing(f"/{name}")
    finder.unused |= {f"{key} in {file.path}": why for key, why in _NOT_USED.items() if key in fields}
    description = front_matter.text_of(fields, "description", front_matter.OPENING)
    hint = front_matter.text_of(fields, "argumenthint")
    return SlashCommand(name, description[:1024], "command", partial(_expand, finder, file), hint, narrowing)


async def _expand(finder: Finder, file: FoundFile, typed: str) -> str:

    try:
        text, is_whole = await asyncio.to_thread(finder.read, file.path, file.boundary, MAX_CHARS)
        if not is_whole:
            raise UnusableError(f"it is longer than {MAX_CHARS:,} characters")
    except UnusableError as error:
        raise RunError(f"Cannot read {file.path}: {error}.", code="command") from None
    body = plugins.with_its_folder(front_matter.body(text), file.boundary)
    return f"[That command stands for:]\n{filled(body, typed)}"
