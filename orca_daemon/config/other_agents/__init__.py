"""This package reads the permissions, hooks and MCP servers that people have set up for other agents."""

from collections.abc import Callable, Iterator
from pathlib import Path

from harness.environment import Environment
from orca_daemon.config.other_agents import claude, codex, opencode
from orca_daemon.config.other_agents.translation import Reader, Translation
from orca_daemon.config.schema import Rules


def translations(root: str, environment: Environment, *, of_user: bool) -> list[Translation]:
    """Returns what each settings file of another agent says, either of the user's own or of the workspace `root`."""
    agents = claude, codex, opencode
    files = [
        each for agent in agents for each in (agent.of_user(environment) if of_user else agent.of_workspace(Path(root)))
    ]
    return list(_read(files))


def denials(root: str, environment: Environment, warn: Callable[[str], object]) -> Rules | None:
    """Returns the deny rules of other agents, or None if there are none. They only narrow, so they need no trust."""
    files = [
        each
        for agent in (claude, codex, opencode)
        for each in (*agent.of_user(environment), *agent.of_workspace(Path(root)))
    ]
    found: dict[str, list[str]] = {}
    without_rules = claude.read_servers, codex.read_config, codex.read_hooks
    for each in _read([(path, read) for path, read in dict(files).items() if read not in without_rules]):
        for kind, rules in each.deny.items():
            found.setdefault(kind, []).extend(rules)
        for what, why in each.unheld.items():
            warn(f"{what} in {each.source} does not hold here: {why}.")
    return Rules.model_validate(found) if found else None


def _read(files: list[tuple[Path, Reader]]) -> Iterator[Translation]:
    for path, read in files:
        if path.is_file():
            translation = Translation(path)
            try:
                read(translation)
            except ValueError as error:
                translation.unheld["Any deny rule"] = str(error).removeprefix(f"{path}: ").rstrip(".")
            yield translation
