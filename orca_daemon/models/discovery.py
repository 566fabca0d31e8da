"""This module picks a provider if the settings name none, from the keys that are present or a local server."""

import asyncio
from contextlib import aclosing, suppress

from harness.environment import Environment
from harness.kernel import ModelError
from harness.providers import ChatCompletions
from orca_daemon import config
from orca_daemon.config.providers import KEY_OWNERS, LOCAL_SERVERS, PROVIDERS
from orca_daemon.config.schema import Settings
from orca_daemon.models.keys import Keys

PROBE_SECONDS = 1


class Discovery:
    def __init__(self, keys: Keys, environment: Environment) -> None:
        self._environment = environment
        self._keys = keys
        self._servers: dict[object, tuple[str, str]] = {}
        """This holds the address and model that each search found, so that a session's model does not change."""

    async def completed(self, settings: Settings) -> tuple[Settings, str]:
        """Returns the settings with a provider filled in, and a sentence for the user if a provider was picked here.

        The usual key of a first-choice provider wins, then a server on this machine, and then any other key. That way,
        a key that is there for another program does not send code off the machine. Raises `RunError`.
        """
        names_a_key = settings.key_variable or settings.key_command or not settings.send_key
        if "provider" in settings.model_fields_set or settings.base_url or names_a_key:
            return settings, ""
        fallback = None
        for provider in _likeliest_first(settings.model or ""):
            change = {"provider": provider, "base_url": config.address_from_variable(provider, self._environment)}
            if (key := await self._keys.find(picked := settings.model_copy(update=change))).value:
                said = f"No provider is set. Using {provider}, since there is a key for it ({key.source})."
                if PROVIDERS[provider].is_first_choice and not key.is_bearer_token:
                    return picked, said
                fallback = fallback or (picked, said)
        if not (found := await self._local(settings)):
            return fallback or (settings, "")
        address, model = found
        said = f"No provider is set. Using {model} on {LOCAL_SERVERS.get(address, 'the server')} at {address}."
        return settings.model_copy(update={"provider": "openai", "base_url": address, "model": model}), said

    async def _local(self, settings: Settings) -> tuple[str, str] | None:
        wanted, question = settings.model, (settings.model, settings.local_servers)
        if question not in self._servers:
            offers = await asyncio.gather(*(_models_at(each, self._environment) for each in settings.local_servers))
            for address, models in zip(settings.local_servers, offers, strict=True):
                for model in models:
                    if wanted in (model, model.removesuffix(":latest")) if wanted else "embed" not in model.lower():
                        self._servers.setdefault(question, (address, model))
        return self._servers.get(question)


def _likeliest_first(model: str) -> list[str]:
    def is_likely(name: str) -> bool:
        return name == "openrouter" if "/" in model else model.startswith(PROVIDERS[name].model_prefixes)

    return sorted(dict.fromkeys(KEY_OWNERS.values()), key=is_likely, reverse=True)


async def _models_at(address: str, environment: Environment) -> list[str]:
    with suppress(ModelError, TimeoutError):
        async with (
            asyncio.timeout(PROBE_SECONDS),
            aclosing(ChatCompletions("", base_url=address, environment=environment)) as server,
        ):
            return [each.id for each in await server.list_models()]
    return []
