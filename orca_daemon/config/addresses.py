"""This module keeps the user's key from a model server that only a workspace names. It does no I/O."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from orca_daemon.config.merge import provider_of
from orca_daemon.config.providers import origin_of


def origins_in(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yields the origin of each `base_url` in `settings` and in its profiles, which may not have been checked yet."""
    profiles = settings.get("profiles")
    for each in settings, *(profiles.values() if isinstance(profiles, dict) else ()):
        address = each.get("base_url") if isinstance(each, Mapping) else getattr(each, "base_url", None)
        if isinstance(address, str):
            with suppress(ValueError):
                yield origin_of("", address.strip())


def unconfirmed(
    values: Mapping[str, Any],
    of_workspace: Mapping[str, Any],
    of_user: Iterable[Mapping[str, Any]],
    agreed: Collection[str],
) -> str | None:
    """Returns the origin that the merged `values` would send a key to, if only the workspace names it and the user has
    not `agreed` to it.
    """
    provider = provider_of(values)
    origin = origin_of(provider, values.get("base_url"))
    known = {*agreed, origin_of(provider, None), *(each for layer in of_user for each in origins_in(layer))}
    return origin if origin in origins_in(of_workspace) and origin not in known else None


def without_credentials(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns settings under which nothing secret is sent to their address."""
    if provider_of(values) == "codex":  # which cannot work without its login
        return {name: value for name, value in values.items() if name != "base_url"}
    return {**values, "send_key": False, "headers": {}}
