"""Picks a provider when the settings name none: from the keys that are present, or a server on this machine."""

import asyncio
from contextlib import aclosing, suppress

from harness.kernel import ModelError
from harness.providers import ChatCompletions
from orca_daemon.host import config
from orca_daemon.host.keys import VARIABLES, Keys
from orca_daemon.host.providers import LOCAL_SERVERS, PROVIDERS
from orca_daemon.host.settings import Settings

PROBE_SECONDS = 1


class Discovery:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._servers: dict[object, tuple[str, str]] = {}
        """Once found, a server stays chosen, so that a session does not change its model unasked."""

    async def completed(self, settings: Settings) -> tuple[Settings, str]:
        """With what was picked, and a sentence that says so, if anything was. Raises `RunError`."""
        if "provider" in settings.model_fields_set or settings.base_url or settings.key_variable:
            return settings, ""
        present = [provider for provider in _likeliest_first(settings.model or "") if await self._keys.get(provider)]
        if present:
            provider = present[0]
            said = f"No provider is set. Using {provider}, since there is a key for it ({VARIABLES[provider]})."
            return settings.model_copy(
                update={"provider": provider, "base_url": config.address_from_variable(provider)}
            ), said
        if not (found := await self._local(settings)):
            return settings, ""
        address, model = found
        said = f"No provider is set. Using {model} on {LOCAL_SERVERS.get(address, 'the server')} at {address}."
        return settings.model_copy(update={"provider": "openai", "base_url": address, "model": model}), said

    async def _local(self, settings: Settings) -> tuple[str, str] | None:
        wanted, question = settings.model, (settings.model, settings.local_servers)
        if question not in self._servers:
            offers = await asyncio.gather(*map(_models_at, settings.local_servers))
            for address, models in zip(settings.local_servers, offers, strict=True):
                for model in models:
                    if wanted in (model, model.removesuffix(":latest")) if wanted else "embed" not in model.lower():
                        self._servers.setdefault(question, (address, model))
        return self._servers.get(question)


def _likeliest_first(model: str) -> list[str]:
    likeliest = "openrouter" if "/" in model else "anthropic" if model.startswith("claude") else "openai"
    return sorted((name for name in PROVIDERS if name in VARIABLES), key=lambda name: name != likeliest)


async def _models_at(address: str) -> list[str]:
    with suppress(ModelError, TimeoutError):
        async with asyncio.timeout(PROBE_SECONDS), aclosing(ChatCompletions("", base_url=address)) as server:
            return [each.id for each in await server.list_models()]
    return []
