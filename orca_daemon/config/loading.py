"""This module merges the settings of files, the environment and flags, as far as the workspace is trusted."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path
from typing import Any

from harness.environment import Environment
from harness.kernel import RunError
from harness.kernel.frozen import frozen
from orca_daemon.common.launch import Launch
from orca_daemon.config import addresses, other_agents
from orca_daemon.config.mcp_files import WORKSPACE_FILES, read_inputs, read_servers
from orca_daemon.config.merge import Layer, merged, provider_of, without_model
from orca_daemon.config.providers import PROVIDERS
from orca_daemon.config.schema import Profile, Settings
from orca_daemon.config.tables import ConfigError, checked, read_table
from orca_daemon.config.trust import Trust, TrustState

HOW_TO_TRUST = "To apply them: orca-daemon trust"

_FROM_VARIABLES = "provider", "model", "base_url", "profile", "reasoning_effort", "mode", "context_window", "max_turns"
_HARMLESS = {"max_turns", "max_parallel_tools", "promote_tools", "deny"}
_INPUT_DEFAULTS = "inputs in .vscode/mcp.json"
_READ_SINCE_TRUST_BEGAN = ".cursor/mcp.json", _INPUT_DEFAULTS
"""A workspace may have been trusted without these sources. Such trust still holds for all its other settings."""


@frozen
class Config:
    settings: Settings
    trust_state: TrustState = "untrusted"
    ignored: Mapping[str, object] = field(default_factory=dict)
    """These settings of the workspace are not applied until the user trusts them."""
    warnings: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()
    """These are the model settings of every layer and profile, in use or not, since each may name a key."""
    input_defaults: Mapping[str, str] = field(default_factory=dict)
    """These are the default values for `${input:ID}` in an MCP server's entry, by id."""
    unconfirmed: Settings | None = None
    """If only the workspace names the model's address, `settings` send no key there. These are the settings that would
    hold once the user has agreed to that address.
    """
    why_ignored: str = ""
    """If any settings are `ignored`, this sentence names them and gives the reason."""

    @property
    def shell_warnings(self) -> list[str]:
        """Returns the `warnings` and what is ignored, worded for somebody at a shell."""
        return [*self.warnings, *([f"{self.why_ignored} {HOW_TO_TRUST}"] if self.why_ignored else [])]

    @property
    def is_trusted(self) -> bool:
        return self.trust_state == "trusted"


def workspace_file(root: str) -> Path:
    return Path(root, ".orca", "config.toml")


def load(launch: Launch, root: str, trust: Trust, chosen: Mapping[str, object] | None = None) -> Config:
    """Reads and merges the settings for the workspace `root`. Raises `ConfigError`.

    Each of these sources wins over those before it: the user's file, the workspace's file, the environment, `flags`,
    and what was `chosen` for a session.
    """
    with _blaming(workspace_file(root)):
        own, warnings = read_table(workspace_file(root)), list[str]()
    held = _needing_trust(root, own, warnings.append)
    newer = {name: value for name, value in held.items() if name in _READ_SINCE_TRUST_BEGAN}
    ignored, agreed = held, set[str]()
    try:
        agreed = trust.addresses(root) if held else agreed
        if (trust_state := trust.state_of(root, held)) == "trusted":
            ignored = {}
        elif newer and trust.was_given(root, {name: held[name] for name in held.keys() - newer}):
            trust_state, ignored = "trusted", newer
    except RunError as error:
        trust_state = "untrusted"
        warnings.append(str(error))
    applied = {name: value for name, value in held.items() if name not in ignored}
    with _blaming(launch.folders.config_file):
        users = Layer(_of_user(launch.folders.config_file), is_file=True)
    with _blaming(workspace_file(root)):
        in_force = {name: value for name, value in own.items() if name not in ignored}
        theirs = Layer(checked(in_force, f"{workspace_file(root)}: {{}}"), is_file=True)
    layers = [
        users,
        *(Layer({"mcp_servers": applied[name]}) for name in WORKSPACE_FILES if name in applied),
        theirs,
        Layer({"deny": denied} if (denied := other_agents.denials(root, launch.environment, warnings.append)) else {}),
        Layer(_invocation(launch.flags, launch.environment)),
        Layer(checked(chosen or {}, "{}")),
    ]
    profiles = [Profile.model_construct(**layer.values) for layer in layers]
    profiles += (each for layer in layers for each in layer.values.get("profiles", {}).values())
    values, unconfirmed = _merged(layers, root, launch.environment), None
    of_user = [each.values for each in layers[:-1] if each is not theirs]  # a session may only echo the workspace
    if addresses.unconfirmed(values, theirs.values, of_user, agreed):
        values, unconfirmed = addresses.without_credentials(values), Settings.model_construct(**values)
    return Config(
        Settings.model_construct(**values),
        trust_state,
        ignored,
        tuple(warnings),
        tuple(profiles),
        applied.get(_INPUT_DEFAULTS, {}),
        unconfirmed,
        _why_ignored(root, trust_state, ignored),
    )


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """Names `file` as the one to mend in any `ConfigError` that the block raises."""
    try:
        yield
    except ConfigError as error:
        error.file = file
        raise


def _why_ignored(root: str, trust_state: TrustState, ignored: Mapping[str, object]) -> str:
    why = "it is not trusted" if trust_state == "untrusted" else "they have changed since you trusted it"
    return f"Ignored settings of {root}, because {why}: {', '.join(ignored)[:500]}." if ignored else ""


def _of_user(file: Path) -> dict[str, Any]:
    """Returns the settings in the user's own file. Their `notify` hooks need the desktop, and so are never confined."""
    values = checked(read_table(file), f"{file}: {{}}")
    if hooks := values.get("hooks"):
        values["hooks"] = tuple(
            each.model_copy(update={"sandbox": False}) if each.on == "notify" else each for each in hooks
        )
    return values


def address_from_variable(provider: str, environment: Environment) -> str | None:
    """Returns the URL in the provider's variable, such as OPENAI_BASE_URL, if it is set. Raises `ConfigError`."""
    name = PROVIDERS[provider].base_url_variable if provider in PROVIDERS else None
    return (
        checked({"base_url": environment.variables[name]}, name)["base_url"]
        if name and environment.variables.get(name)
        else None
    )


def needing_trust(root: str) -> dict[str, Any]:
    """Returns the workspace's own settings that can start a program, pick an endpoint or grant something."""
    return _needing_trust(root, read_table(workspace_file(root)), lambda warning: None)


def describe(settings: Mapping[str, object]) -> str:
    """Returns `settings` as text for the user who decides whether to trust them."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}" for key, value in settings.items()]
    has_servers = not settings.keys().isdisjoint({"mcp_servers", "mcp_config", *WORKSPACE_FILES})
    if has_servers:
        lines.append("MCP servers run outside any sandbox, and the project's code may run with them.")
    if origins := sorted({*addresses.origins_in(settings)}):
        lines.append(f"Your code and your API key can be sent to {', '.join(origins)}.")
    return "\n".join(lines)


def _needing_trust(root: str, table: Mapping[str, Any], warn: Callable[[str], object]) -> dict[str, Any]:
    held = {key: value for key, value in table.items() if key not in _HARMLESS}
    for name in WORKSPACE_FILES:
        try:
            if Path(root, name).exists() and (servers := read_servers(Path(root, name))):
                held[name] = servers
        except ValueError as error:  # it may be meant for another tool, and must not stop a run
            warn(f"Skipped {error}")
    if ".vscode/mcp.json" in held and (defaults := {n: e.default for n, e in read_inputs(root).items() if e.default}):
        held[_INPUT_DEFAULTS] = defaults
    return held


def _invocation(flags: Mapping[str, object], environment: Environment) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key in _FROM_VARIABLES:
        if value := environment.variables.get(name := f"ORCA_DAEMON_{key.upper()}"):
            values |= checked({key: value}, name)
    if (servers := environment.variables.get(name := "ORCA_DAEMON_LOCAL_SERVERS")) is not None:
        values |= checked(
            {"local_servers": [each for each in servers.replace(",", " ").split() if each != "none"]}, name
        )
    if "profile" in flags:
        values = without_model(values)
    for key, flag in flags.items():
        setting = {"sandbox": {"hosts": flag}} if key == "allow_host" else {key: flag}
        values |= checked(setting, f"--{key.replace('_', '-')}")
    return values


def _merged(layers: Sequence[Layer], root: str, environment: Environment) -> dict[str, Any]:
    try:
        values = merged(layers)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    if "base_url" not in values and (address := address_from_variable(provider_of(values), environment)):
        values["base_url"] = address
    if named := values.get("mcp_config"):
        try:
            values["mcp_servers"] |= read_servers(Path(root, environment.expand_home(named)))
        except ValueError as error:
            raise ConfigError(str(error)) from None
    return values
