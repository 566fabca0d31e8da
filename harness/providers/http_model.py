"""This module holds the code that is shared by all protocols that stream messages over HTTP."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from harness.kernel import AssistantMessage, ModelError, Request, StreamItem, Usage
from harness.pricing import Pricing
from harness.providers import prices
from harness.providers.catalogue import ModelInfo, read_models
from harness.providers.fitting import RequestFitter
from harness.providers.http import Endpoint
from harness.providers.loading import LoadingWait
from harness.providers.server_facts import ServerFacts
from harness.providers.services import Service
from harness.providers.silence import SilenceWatch
from harness.providers.text_calls import with_bare_calls


class HttpModel:
    """This is the base class of models that stream over HTTP. A subclass implements `_turn`. Call `aclose` when you are
    done with the model.
    """

    def __init__(self, protocol: str, model: str, endpoint: Endpoint, service: Service) -> None:
        self._model = model
        self._endpoint = endpoint
        self._service = service
        self._origin = f"{protocol}/{model}@{endpoint.name}"
        self._facts = ServerFacts(endpoint, model, service)
        self._fitting = RequestFitter(service)
        self._silence = SilenceWatch(endpoint.name, is_hosted=service.is_hosted)

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def window_tokens(self) -> int | None:
        """Returns the model's window, from the server or from genai-prices, or None if neither knows it."""
        return await self._facts.window_tokens()

    async def cutoff_tokens(self) -> int | None:
        """Returns the window if the server silently drops what does not fit, and otherwise None."""
        return await self._facts.cutoff_tokens()

    async def pricing(self) -> Pricing | None:
        """Returns how the model's prices relate to each other, or None if they are not known."""
        return await self._facts.pricing()

    async def count_tokens(self, text: str) -> int | None:
        return await self._facts.count_tokens(text)

    async def list_models(self) -> list[ModelInfo]:
        """Returns the usable models that the server offers. Raises `ModelError` if the request fails."""
        return await self._described(read_models(await self._endpoint.page("models")))

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        """Streams the answer, after waiting for a server that is still loading.

        If the server refuses earlier signed reasoning, the request is sent again without that reasoning.
        """
        request, notices = await self._fitting.fitted(request)
        for notice in (*notices, *self._facts.notices()):
            yield notice
        origin = usual = self._latest_origin(request)
        patience = LoadingWait(self._endpoint.name)
        while True:
            try:
                async with aclosing(self._silence.watching(self._turn(request, origin))) as items:
                    async for item in items:
                        if isinstance(item, AssistantMessage) and not self._service.is_hosted:
                            for each in with_bare_calls(item, request.tools):
                                yield each
                        else:
                            yield item
                return
            except ModelError as error:
                if error.code == "stale_reasoning" and origin == usual:
                    origin = f"{self._origin} {os.urandom(4).hex()}"  # earlier answers now count as another model's
                    continue
                if error.code != "loading":
                    raise
            for notice in patience.notices():
                yield notice
            await patience.wait()

    def _turn(self, request: Request, origin: str) -> AsyncGenerator[StreamItem, None]:
        """Sends one request and streams the answer, which is marked with `origin`.

        Provider-specific fields are sent back only for earlier messages that have the same origin.
        """
        raise NotImplementedError

    async def _described(self, listed: list[ModelInfo]) -> list[ModelInfo]:
        service = self._service
        usable = [each for each in listed if not re.search(service.unlisted_models, each.id)]
        if not service.prices:
            return usable
        return await asyncio.to_thread(lambda: [prices.completed(service, each) for each in usable])

    async def _priced(self, usage: Usage | None, cache_writes: int) -> Usage | None:
        if usage is None or usage.cost is not None or not self._service.prices:
            return usage
        return await asyncio.to_thread(prices.with_cost, self._service, self._model, usage, cache_writes)

    def _latest_origin(self, request: Request) -> str:
        origins = (message.origin for message in reversed(request.messages) if type(message) is AssistantMessage)
        return next((each for each in origins if f"{each} ".startswith(f"{self._origin} ")), self._origin)

    def _broken_off(self) -> ModelError:
        return ModelError(f"The reply from {self._endpoint.name} broke off.", code="connection", transient=True)
