"""`orca-daemon import` offers to add other agents' permissions, hooks and MCP servers to our config."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.workspace.text import diff
from orca_client import answers
from orca_daemon import config
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.config import importing, other_agents, writer
from orca_daemon.config.loading import workspace_file
from orca_daemon.config.other_agents.translation import Translation
from orca_daemon.config.trust import Trust


def main(options: argparse.Namespace, launch: Launch) -> int:
    root, trust = os.path.realpath(launch.environment.working_folder), Trust(launch)
    own = other_agents.translations(root, launch.environment, of_user=True)
    is_home = root == launch.environment.real_home
    here = [] if is_home else other_agents.translations(root, launch.environment, of_user=False)
    if not (own or here):
        print("Found no settings of Claude Code, Codex or opencode.")
    _offer(launch.folders.config_file, own, own, launch, options.yes)
    was_trusted = trust.state_of(root, config.needing_trust(root)) == "trusted"
    if _offer(workspace_file(root), here, [*own, *here], launch, options.yes):
        if was_trusted:
            trust.give(root, config.needing_trust(root), were_shown=False)
        else:
            print("This folder's settings apply once you trust it: orca-daemon trust")
    return 0


def _offer(
    file: Path, found: Sequence[Translation], asked: Sequence[Translation], launch: Launch, is_agreed: bool
) -> bool:
    """Shows what would change in `file`, and writes it if the user agrees. Returns whether it was written."""
    if not found:
        return False
    old = writer.text_of(file)
    new, left_out = importing.with_imports(old, found, asked)
    for line in left_out:
        print(visible(f"Left out: {line}"))
    if new == old:
        print(visible(f"{file} has all that can be imported."))
        return False
    print(visible(f"\n{file}\n{diff.unified(old, new)}\n"))
    if not (is_agreed or _agrees()):
        print("Nothing was written." + ("" if sys.stdin.isatty() else " --yes writes it without a question."))
        return False
    writer.rewrite(file, old, new, launch.folders.config_file.with_suffix(".lock"))
    print(visible(f"Wrote {file}."))
    return True


def _agrees() -> bool:
    with suppress(EOFError):
        return answers.is_yes(input("Write this? [y/N] ").strip())
    return False
