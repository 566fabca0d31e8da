"""What the protocols that stream messages over HTTP have in common."""

import os
from collections.abc import AsyncGenerator
from contextlib import aclosing

from harness.kernel import AssistantMessage, Json, ModelError, Request, StreamItem
from harness.providers.catalogue import ModelInfo, read_models
from harness.providers.http import Endpoint
from harness.providers.loading import Patience
from harness.providers.server_facts import ServerFacts


class HttpModel:
    """A subclass gives `_turn`. Call `aclose` when done with it."""

    def __init__(self, protocol: str, model: str, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._origin = f"{protocol}/{model}@{endpoint.name}"
        self._facts = ServerFacts(endpoint, model)

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def window_tokens(self) -> int | None:
        """From llama.cpp's `/props`, or the list of models. None if the server does not say."""
        return await self._facts.window_tokens()

    async def count_tokens(self, text: str) -> int | None:
        return await self._facts.count_tokens(text)

    async def list_models(self) -> list[ModelInfo]:
        """Raises `ModelError`."""
        return read_models(await self._endpoint.page("models"))

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        """Waits for a server that is loading. If it refuses signed reasoning, the conversation goes on without."""
        origin = usual = self._latest_origin(request)
        patience = Patience(self._endpoint.name)
        while True:
            try:
                async with aclosing(self._turn(request, origin)) as items:
                    async for item in items:
                        yield item
                return
            except ModelError as error:
                if error.code == "stale_reasoning" and origin == usual:
                    origin = f"{self._origin} {os.urandom(4).hex()}"  # so that all before counts as another model's
                    continue
                if error.code != "loading":
                    raise
            for notice in patience.notices():
                yield notice
            await patience.wait()

    def _turn(self, request: Request, origin: str) -> AsyncGenerator[StreamItem, None]:
        """Replays the provider's own fields of the messages that have `origin`, and gives the answer that origin."""
        raise NotImplementedError

    def _latest_origin(self, request: Request) -> str:
        origins = (message.origin for message in reversed(request.messages) if type(message) is AssistantMessage)
        return next((each for each in origins if f"{each} ".startswith(f"{self._origin} ")), self._origin)

    def _broken_off(self) -> ModelError:
        return ModelError(f"The reply from {self._endpoint.name} broke off.", code="connection", transient=True)


def bearer(api_key: str | None) -> Json:
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}
