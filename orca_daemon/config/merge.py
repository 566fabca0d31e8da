"""This module merges the layers of settings. It does no I/O."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from orca_daemon.config.providers import origin_of
from orca_daemon.config.schema import Profile, Rules, SandboxRules, Worktree

MODEL_KEYS = tuple(Profile.model_fields)
PROFILE_PREFIX = "profile:"
"""This prefix lets a profile's name stand where a model's name is expected."""

CREDENTIALS = "key_variable", "key_command", "send_key", "headers"
"""These settings are dropped when a later layer changes the provider or the server."""
_OF_A_MODEL = "model", "request", "context_window", "text_tool_calls", "chat_template"


class Layer(NamedTuple):
    values: Mapping[str, Any]
    is_file: bool = False


def merged(layers: Sequence[Layer]) -> dict[str, Any]:
    """Merges `layers`. A later layer wins, except that rules, sandbox paths, hooks, servers and profiles add up.

    A profile replaces all earlier model settings. It wins over the rest of a file that names it, and loses to flags.
    Raises `ValueError` for an unknown profile.
    """
    profiles = {name: each for layer in layers for name, each in layer.values.get("profiles", {}).items()}
    values: dict[str, Any] = {"mcp_servers": {}}
    for own, is_file in layers:
        if name := own.get("profile"):
            if name not in profiles:
                raise ValueError(f"profile: there is no [profiles.{name}]. There are: {', '.join(profiles) or 'none'}.")
            values = without_model(values) | profiles[name].model_dump(exclude_unset=True)
        _add(values, without_model(own) if name and is_file else own)
    return values | {"profiles": profiles}


def provider_of(values: Mapping[str, Any]) -> str:
    return str(values.get("provider", "openai"))


def _add(values: dict[str, Any], layer: Mapping[str, Any]) -> None:
    if "provider" in layer and layer["provider"] != provider_of(values):
        # One provider's key must never go to another's address.
        is_bound = "provider" in values or values.get("base_url")
        for key in ("base_url", *CREDENTIALS, *(_OF_A_MODEL if is_bound else ())):
            values.pop(key, None)
    if "base_url" in layer and values.get("base_url"):
        provider = provider_of(values)
        if origin_of(provider, layer["base_url"]) != origin_of(provider, values["base_url"]):
            for key in CREDENTIALS:
                values.pop(key, None)
    for key, value in layer.items():
        if key in ("mcp_servers", "language_servers"):
            values[key] = values.get(key, {}) | value
        elif key == "hooks":
            values[key] = values.get(key, ()) + value
        else:
            values[key] = (
                values[key] + value if isinstance(value, Rules | SandboxRules | Worktree) and key in values else value
            )


def without_model(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in MODEL_KEYS}
