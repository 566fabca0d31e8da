"""Methods for choosing a provider, a key and a model."""

import asyncio
import dataclasses

from harness.kernel import RunError
from harness.providers.catalogue import ModelInfo
from orca_daemon.host import config, config_writer, keys
from orca_daemon.host.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.host.layers import PROFILE_PREFIX
from orca_daemon.host.providers import PROVIDERS
from orca_daemon.host.settings import Profile, Settings
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty

_CHOICE = "provider", "base_url", "model"
"""Profiles are listed and chosen as models, so that a client needs to know nothing of them."""


async def list_providers(host: Host, params: Empty) -> orca.ProviderList:
    return orca.ProviderList(providers=[await _provider(host, name) for name in PROVIDERS])


async def list_models(host: Host, params: orca.ModelListParams) -> orca.ModelList:
    """A server that cannot be asked is a `problem`, not an error: the user may still type a name."""
    providers = (await list_providers(host, Empty())).providers
    settings, models, problem = Settings.model_construct(), list[orca.ModelEntry](), None
    try:
        settings = await host.settings()
        if asked := params.model_dump(exclude_none=True):
            settings = await host.settings(_whole_choice(asked, settings.provider))
        else:
            models = [_profile(name, each) for name, each in settings.profiles.items()]
        models += [orca.ModelEntry(**dataclasses.asdict(each)) for each in await host.services.models.listing(settings)]
    except RunError as error:
        problem = str(error)
    return orca.ModelList(
        providers=providers, models=models, problem=problem, provider=settings.provider, base_url=settings.base_url
    )


async def set_config(host: Host, params: orca.ConfigParams) -> orca.ConfigResult:
    """While the user's file names one of its profiles, the changes go there."""
    session = host.session(params.session_id) if params.session_id else None
    stored, before = config.read_table(config.user_file()), await host.settings()
    asked, profile = params.model_dump(exclude_none=True, exclude={"session_id"}), None
    if (params.model or "").startswith(PROFILE_PREFIX):
        changes: dict[str, str | None] = {"profile": asked["model"].removeprefix(PROFILE_PREFIX)}
        await host.settings(changes)
    else:
        if stored.get("profile") in stored.get("profiles", ()):
            profile, stored = stored["profile"], stored["profiles"][stored["profile"]]
        changes = _whole_choice(asked, str(stored.get("provider") or before.provider))
    if session and (problems := await host.services.models.problems(await host.settings(changes))):
        raise config.ConfigError(" ".join(problems))
    await asyncio.to_thread(config_writer.save, changes, profile)
    saved, now = config.checked(changes, "{}"), await host.settings()
    if session:
        whole = {"profile": now.profile, **{key: getattr(now, key) for key in _CHOICE}}
        await session.configure(saved if "profile" in saved else whole | saved)
    return orca.ConfigResult(
        path=str(config.user_file()), overridden=[key for key, value in saved.items() if getattr(now, key) != value]
    )


async def set_key(host: Host, params: orca.AuthParams) -> None:
    if params.provider not in keys.OWNERS:
        raise UsageError(f"provider: must be one of {', '.join(keys.OWNERS)}")
    host.services.keys.give(params.provider, params.key)


def _whole_choice(asked: dict[str, str], provider: str) -> dict[str, str | None]:
    """An empty value stands for the default, and another provider does not inherit this one's address and model."""
    is_other = asked.get("provider", provider).lower() != provider.lower()
    changes = {**dict.fromkeys(_CHOICE[1:] if is_other else ()), **{k: v.strip() or None for k, v in asked.items()}}
    if changes.get("provider", provider) is None:
        raise UsageError("provider: it is empty")
    return changes


def _profile(name: str, profile: Profile) -> orca.ModelEntry:
    about = ModelInfo(
        PROFILE_PREFIX + name, f"{profile.provider}: {profile.model or 'its model'}", profile.context_window
    )
    return orca.ModelEntry(**dataclasses.asdict(about))


async def _provider(host: Host, name: str) -> orca.ProviderEntry:
    about = PROVIDERS[name]
    try:
        has_key = bool(about.key_variable and await host.services.keys.get(name))
    except RunError:
        has_key = False
    return orca.ProviderEntry(
        id=name,
        name=about.name,
        description=about.description,
        base_url=about.base_url,
        asks_base_url=about.asks_base_url,
        key_variable=about.key_variable,
        has_key=has_key,
        missing_extra=None if host.services.models.is_installed(name) else about.extra,
    )


METHODS = {
    "orca/provider/list": Method(Empty, list_providers),
    "orca/model/list": Method(orca.ModelListParams, list_models),
    "orca/config/set": Method(orca.ConfigParams, set_config),
    "orca/auth/set": Method(orca.AuthParams, set_key),
}
