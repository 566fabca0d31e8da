"""Methods for choosing a provider, a key and a model."""

import asyncio
import dataclasses

from harness.kernel import RunError
from orca_daemon.host import config, config_writer, keys
from orca_daemon.host.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.host.providers import PROVIDERS
from orca_daemon.host.settings import Settings
from orca_daemon.methods.table import Method
from orca_daemon.protocol import orca
from orca_daemon.protocol.base import Empty

_CHOICE = "provider", "base_url", "model"


async def list_providers(host: Host, params: Empty) -> orca.ProviderList:
    return orca.ProviderList(providers=[await _provider(host, name) for name in PROVIDERS])


async def list_models(host: Host, params: orca.ModelListParams) -> orca.ModelList:
    """A server that cannot be asked is a `problem`, not an error: the user may still type a name."""
    services, models, problem = host.services, list[orca.ModelEntry](), None
    providers = (await list_providers(host, Empty())).providers
    settings = Settings.model_construct()
    try:
        settings = host.config().settings
        asked = params.model_dump(exclude_none=True)
        settings = settings.model_copy(update=config.checked(_whole_choice(asked, settings.provider), "{}"))
        listed = await services.models.listing(settings, await services.keys.get(settings.provider))
        models = [orca.ModelEntry(**dataclasses.asdict(each)) for each in listed]
    except RunError as error:
        problem = str(error)
    return orca.ModelList(
        providers=providers, models=models, problem=problem, provider=settings.provider, base_url=settings.base_url
    )


async def set_config(host: Host, params: orca.ConfigParams) -> orca.ConfigResult:
    session = host.session(params.session_id) if params.session_id else None
    stored = config.read_table(config.user_file())
    asked = params.model_dump(exclude_none=True, exclude={"session_id"})
    changes = _whole_choice(asked, str(stored.get("provider") or host.config().settings.provider))
    await asyncio.to_thread(config_writer.save, changes)
    saved, now = config.checked(changes, "{}"), host.config().settings
    if session:
        await session.configure({**{key: getattr(now, key) for key in _CHOICE}, **saved})
    return orca.ConfigResult(
        path=str(config.user_file()), overridden=[key for key, value in saved.items() if getattr(now, key) != value]
    )


async def set_key(host: Host, params: orca.AuthParams) -> None:
    if params.provider not in keys.VARIABLES:
        raise UsageError(f"provider: must be one of {', '.join(keys.VARIABLES)}")
    host.services.keys.give(params.provider, params.key)


def _whole_choice(asked: dict[str, str], provider: str) -> dict[str, str | None]:
    """An empty value stands for the default, and another provider does not inherit this one's address and model."""
    is_other = asked.get("provider", provider).lower() != provider.lower()
    changes = {**dict.fromkeys(_CHOICE[1:] if is_other else ()), **{k: v.strip() or None for k, v in asked.items()}}
    if changes.get("provider", provider) is None:
        raise UsageError("provider: it is empty")
    return changes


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
