"""This module holds the methods for choosing a provider, a key and a model."""

import asyncio
import dataclasses
from contextlib import suppress

from harness.kernel import RunError
from harness.providers.catalogue import ModelInfo
from orca_daemon import config
from orca_daemon.common.errors import UsageError
from orca_daemon.config import writer
from orca_daemon.config.merge import CREDENTIALS, PROFILE_PREFIX
from orca_daemon.config.providers import KEY_OWNERS, PROVIDERS, origin_of
from orca_daemon.config.schema import Profile, Settings
from orca_daemon.host import readiness
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.models.keys import Key
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty

_CHOICE = "provider", "base_url", "model"
"""These settings together make up the choice of a model."""


async def list_providers(host: Host, params: Empty) -> orca.ProviderList:
    settings = Settings.model_construct()
    with suppress(RunError):  # a set-up must open on a broken config too
        settings = await readiness.settings(host)
    return orca.ProviderList(providers=[await _provider(host, name, settings) for name in PROVIDERS])


async def list_models(host: Host, params: orca.ModelListParams) -> orca.ModelList:
    """Lists the providers and the models to choose from, and saves nothing. Profiles are listed and chosen as models,
    so that a client needs to know nothing of profiles.

    A server that cannot be asked is reported as a `problem` and not as an error, since the user may still type a
    model's name.
    """
    providers = (await list_providers(host, Empty())).providers
    settings, models, problem = Settings.model_construct(), list[orca.ModelEntry](), None
    try:
        settings = await readiness.settings(host)
        if params.model_dump(exclude_none=True):
            settings = await readiness.settings(host, _as_layer(_changes(params, settings)))
        else:
            models = [_profile(name, each) for name, each in settings.profiles.items()]
        listed = await host.services.models.listing(settings, _typed_key(params))
        models += [orca.ModelEntry(**dataclasses.asdict(each)) for each in listed]
    except RunError as error:
        problem = str(error)
    return orca.ModelList(
        providers=providers, models=models, problem=problem, provider=settings.provider, base_url=settings.base_url
    )


async def set_config(host: Host, params: orca.ConfigParams) -> orca.ConfigResult:
    """Saves the choice of a provider and a model in the user's config, and applies it to the session if one is given.
    If the user's file selects one of its own profiles, the changes are saved in that profile.
    """
    session = host.session(params.session_id) if params.session_id else None
    stored, before = config.read_table(host.services.folders.config_file), await readiness.settings(host)
    profile, key = None, _typed_key(params)
    if params.model and params.model.startswith(PROFILE_PREFIX):
        changes: dict[str, object] = {"profile": params.model.removeprefix(PROFILE_PREFIX)}
    else:
        if stored.get("profile") in stored.get("profiles", ()):
            profile, stored = stored["profile"], stored["profiles"][stored["profile"]]
        changes = _changes(params, before.model_copy(update={"provider": stored.get("provider") or before.provider}))
    wanted = await readiness.settings(host, _as_layer(changes))
    if session and (problems := await host.services.models.problems(wanted, key)):
        raise config.ConfigError(" ".join(problems))
    await asyncio.to_thread(writer.save, host.services.folders.config_file, changes, profile)
    if key:
        host.services.keys.give(wanted.provider, key.value, wanted.base_url or "")
    saved = config.checked({name: value for name, value in changes.items() if name not in CREDENTIALS}, "{}")
    now = await readiness.settings(host)
    if session:
        whole = {"profile": now.profile, **{name: getattr(now, name) for name in _CHOICE}}
        no_key = {"send_key": False} if {**stored, **changes}.get("send_key") is False else {}
        await session.configure(saved if "profile" in saved else whole | saved | no_key)
    overridden = [name for name, value in saved.items() if getattr(now, name) != value]
    note = await _store_key(host, wanted, key) if key and params.store_key else None
    return orca.ConfigResult(path=str(host.services.folders.config_file), overridden=overridden, key_note=note)


async def find_key(host: Host, params: orca.Place) -> orca.KeySource:
    settings = await readiness.settings(host, _as_layer(_changes(params, await readiness.settings(host))))
    key = await host.services.keys.find(settings)
    return orca.KeySource(source=key.source if key.value or settings.key_command else None)


async def set_key(host: Host, params: orca.AuthParams) -> None:
    if params.provider not in KEY_OWNERS:
        raise UsageError(f"provider: must be one of {', '.join(KEY_OWNERS)}")
    address = params.base_url and config.checked({"base_url": params.base_url}, "baseUrl")["base_url"]
    host.services.keys.give(params.provider, params.key, address)


async def _store_key(host: Host, settings: Settings, key: Key) -> str:
    """Stores the key in the system keyring if it can, and returns a note that tells the user how long the key lasts.
    The keyring has one key for each provider, so a key for another address than the provider's own is not stored.
    """
    provider, for_now = settings.provider, "The key holds until you close this window."
    if provider not in KEY_OWNERS or origin_of(provider, settings.base_url) != origin_of(provider, None):
        file = host.services.folders.config_file
        return f"{for_now} To keep it, put it in a variable, and name that as key_variable in {file}."
    try:
        await asyncio.to_thread(host.services.keys.log_in, KEY_OWNERS[provider], key.value)
    except RunError as error:
        return f"{for_now} {error}"
    return "The key is stored in the system keyring."


def _changes(params: orca.Place, now: Settings) -> dict[str, object]:
    """Returns the settings that `params` changes, with None for a setting that goes back to its default.

    A new provider inherits no address or model, and a new address inherits no setting that holds or finds a key.
    """
    asked = params.model_dump(exclude_none=True)
    changes = {name: asked[name].strip() or None for name in _CHOICE if name in asked}
    if (provider := changes.get("provider", now.provider)) is None:
        raise UsageError("provider: it is empty")
    if is_other := provider.lower() != now.provider.lower():
        changes = dict.fromkeys(_CHOICE[1:]) | changes
    address = config.checked({"base_url": changes.get("base_url", now.base_url)}, "{}")["base_url"]
    if is_other or origin_of(now.provider, address) != origin_of(now.provider, now.base_url):
        changes |= dict.fromkeys(CREDENTIALS)
    if asked.get("key", "").strip():
        changes |= dict.fromkeys(("key_variable", "key_command", "send_key"))
    elif "send_key" in asked:
        changes["send_key"] = None if asked["send_key"] else False
    return changes


def _as_layer(changes: dict[str, object]) -> dict[str, object]:
    """Returns `changes` as a layer of settings. Each None is replaced by the setting's default, since a layer has to
    spell a default out.
    """
    return {name: Settings.model_fields[name].default if value is None else value for name, value in changes.items()}


def _typed_key(params: orca.ModelListParams) -> Key | None:
    return Key(typed) if (typed := (params.key or "").strip()) else None


def _profile(name: str, profile: Profile) -> orca.ModelEntry:
    about = ModelInfo(
        PROFILE_PREFIX + name, f"{profile.provider}: {profile.model or 'its model'}", profile.context_window
    )
    return orca.ModelEntry(**dataclasses.asdict(about))


async def _provider(host: Host, name: str, settings: Settings) -> orca.ProviderEntry:
    about, is_chosen = PROVIDERS[name], name == settings.provider
    try:
        key = await host.services.keys.find(settings if is_chosen else Profile.model_construct(provider=name))
        has_key = bool(about.key_variable and key.value)
    except RunError:
        has_key = False
    return orca.ProviderEntry(
        id=name,
        name=about.name,
        description=about.description,
        base_url=about.base_url,
        saved_base_url=settings.base_url if is_chosen else None,
        asks_base_url=about.asks_base_url,
        key_variable=about.key_variable,
        has_key=has_key,
        missing_extra=None if host.services.models.is_installed(name) else about.extra,
    )


METHODS = {
    "orca/provider/list": Method(Empty, list_providers),
    "orca/model/list": Method(orca.ModelListParams, list_models),
    "orca/config/set": Method(orca.ConfigParams, set_config),
    "orca/auth/find": Method(orca.Place, find_key),
    "orca/auth/set": Method(orca.AuthParams, set_key),
}
