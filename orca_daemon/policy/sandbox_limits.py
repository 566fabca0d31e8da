"""This module turns the user's settings into the paths that the sandbox hides, protects and opens."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.environment import Environment
from harness.kernel import ToolError
from harness.platform import link
from harness.tools.interpreters import DRIVERS
from harness.workspace.copies import own_repository
from harness.workspace.copies.copy import Copy
from harness.workspace.files import paths
from harness.workspace.sandbox.sandbox import Limits
from harness.workspace.sandbox.survey import Mark
from harness.workspace.search.globs import alternatives, split_folder
from orca_daemon.common.launch import Launch
from orca_daemon.config.schema import Settings
from orca_daemon.policy import rules, sensitive_paths


def limits(settings: Settings, roots: Sequence[str], conceals: Callable[[str], bool], launch: Launch) -> Limits:
    """Returns the sandbox's limits under `settings`. The first of `roots` is the project's. This function blocks."""
    root, own, state = roots[0], settings.sandbox, str(launch.folders.state)

    def absolute(written: Sequence[str]) -> list[str]:
        return [os.path.normpath(os.path.join(root, launch.environment.expand_home(each))) for each in written]

    changeable = [root, *absolute(own.writable)]
    skills = *map(launch.environment.expand_home, ("~/.agents/skills", "~/.claude/skills")), str(launch.folders.plugins)
    return Limits(
        _Marker(tuple(roots), settings.deny.read, settings.deny.write, launch.environment),
        conceals,
        other_roots=roots[1:],
        private=[state, str(launch.folders.config), link.shared_folder_name()],
        readable=[DRIVERS, *skills, *(each for each in absolute(own.readable) if _stays(each, changeable))],
        writable=[each for each in absolute(own.writable) if _stays(each, changeable)],
        protected=[
            *(
                each
                for each in sensitive_paths.linked_places(roots, launch.folders)
                if each not in (state, str(launch.folders.config))
            ),
            *absolute([*filter(None, [settings.mcp_config])]),
            *_spelled_out(settings.deny.write, root, launch.environment),
        ],
        hidden=[*absolute(own.hidden), *_spelled_out(settings.deny.read, root, launch.environment)],
    )


def for_copy(usual: Limits, copy: Copy) -> Limits:
    """Returns limits under which commands can commit in the copy, but cannot make git run anything."""
    own = copy.checkout.own
    readable = [*usual.readable, copy.shared_objects, own]
    if not (fixed := own_repository.fixed_parts(own)):
        return replace(usual, readable=readable)
    protected = [*(each for each in usual.protected if each != own), *fixed]
    return replace(usual, readable=readable, protected=protected, own_git=own)


@dataclass(frozen=True)
class _Marker:
    roots: tuple[str, ...]
    unreadable: tuple[str, ...]
    unwritable: tuple[str, ...]
    environment: Environment = field(compare=False)
    """Only the home folder is taken from this, which all the clients of a daemon have in common."""

    def __call__(self, path: str) -> Mark | None:
        hiding, protecting = self._tests
        if hiding and any(covers(path) for covers in hiding):
            return "hidden"
        # A folder named `credentials` or `.env` holds ordinary files.
        if sensitive_paths.is_secret(path) and (not os.path.isdir(path) or sensitive_paths.is_secret(f"{path}/file")):
            return "secret"
        if sensitive_paths.has_protected_name(path) or (protecting and any(covers(path) for covers in protecting)):
            return "protected"
        return None

    @cached_property
    def _tests(self) -> list[list[Callable[[str], bool]]]:
        return [
            [rules.path_test(rule, self.roots, True, self.environment) for rule in each]
            for each in (self.unreadable, self.unwritable)
        ]


def _stays(path: str, changeable: Sequence[str]) -> bool:
    """Returns whether `path`, with its links resolved, stays within each `changeable` folder that holds it.

    A command could have made a path in such a folder into a link that leads out of the folder.
    """
    holding = [folder for folder in changeable if folder != path and paths.is_within(folder, path)]
    return all(paths.is_within(os.path.realpath(folder), os.path.realpath(path)) for folder in holding)


def _spelled_out(patterns: Sequence[str], root: str, environment: Environment) -> Iterator[str]:
    """Yields the existing paths that match those `patterns` which name their folder.

    Such a folder may lie where the survey of the project does not go.
    """
    for pattern in patterns:
        with suppress(ToolError):
            for each in alternatives(pattern.removesuffix("/**")):
                folder, rest = split_folder(each.rstrip("/") or each)
                if folder != "." and "**" not in rest:
                    base = paths.resolve(root, folder, environment)
                    yield from (
                        os.path.join(base, name) for name in glob.glob(rest, root_dir=base, include_hidden=True)
                    )
