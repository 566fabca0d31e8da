"""This module holds the code that is shared by all protocols that stream messages over HTTP."""

import asyncio
import copy
import os
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Self

from harness.kernel import AssistantMessage, Delta, ModelError, NoticeEvent, Request, StreamItem, Usage
from harness.kernel.frozen import frozen
from harness.pricing import Pricing
from harness.providers import prices
from harness.providers.catalogue import ModelInfo, read_models
from harness.providers.endings import ending_notices, ending_of
from harness.providers.fitting import RequestFitter
from harness.providers.http import Endpoint
from harness.providers.loading import LoadingWait
from harness.providers.model_facts import OPENS_THINKING, ModelFacts, facts_of
from harness.providers.server_facts import ServerFacts
from harness.providers.services import Service
from harness.providers.silence import SilenceWatch
from harness.providers.terms import Lessons, Terms, differences, learned, terms_for
from harness.providers.text_calls import with_bare_calls
from harness.providers.think_tags import Likelihood, ThinkTags
from harness.providers.tuning import Effort, Tuning


@frozen
class Ended:
    """This is the last item of a turn. It holds the answer as the server sent it, and the server's reason for
    stopping.
    """

    message: AssistantMessage
    reason: str | None


@dataclass(slots=True)
class _Experience:
    """This holds what the turns so far have shown about a model, at whichever effort they ran."""

    prompt_opens_thinking: bool
    lessons: Lessons = field(default_factory=Lessons)
    told: set[str] = field(default_factory=set)


class HttpModel:
    """This is the base class of models that stream over HTTP. A subclass implements `_turn`. Call `aclose` when you are
    done with the model.
    """

    def __init__(self, protocol: str, model: str, endpoint: Endpoint, service: Service, tuning: Tuning) -> None:
        self._tuning = tuning
        self._experience = _Experience(bool(re.search(OPENS_THINKING, model)))
        self._model = model
        self._endpoint = endpoint
        self._service = service
        self._origin = f"{protocol}/{model}@{endpoint.name}"
        self._facts = ServerFacts(endpoint, model, service)
        self._fitting = RequestFitter(service)
        self._silence = SilenceWatch(endpoint.name, is_hosted=service.is_hosted)

    def with_effort(self, effort: Effort | None) -> Self:
        """Returns this model at another effort. The two share their connection, and all that either learns."""
        other = copy.copy(self)
        other._tuning = replace(self._tuning, reasoning_effort=effort)
        return other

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

        If the server refuses earlier signed reasoning, the request is sent again without that reasoning. If it refuses
        a setting, the request is sent again with the nearest other one, which is kept if the server then answers.
        """
        request, notices = await self._fitting.fitted(request)
        for notice in (*notices, *self._facts.notices()):
            yield notice
        origin = usual = self._latest_origin(request)
        patience, lessons = LoadingWait(self._endpoint.name), self._experience.lessons
        await self._prepare(None)
        while True:
            terms, has_begun = self._terms(lessons), False
            try:
                async with aclosing(self._silence.watching(self._answer(request, terms, origin))) as items:
                    async for item in items:
                        if not has_begun and not isinstance(item, NoticeEvent):
                            has_begun = True
                            for notice in self._settle_on(terms, lessons):
                                yield notice
                        yield item
                return
            except ModelError as error:
                if error.code == "stale_reasoning" and origin == usual:
                    origin = f"{self._origin} {os.urandom(4).hex()}"  # earlier answers now count as another model's
                    continue
                if error.code != "loading":
                    await self._prepare(error)
                    if self._terms(lessons) == terms:
                        lessons = learned(lessons, terms, error, (self._endpoint.name, self._model))
                    if has_begun or self._terms(lessons) == terms:
                        raise
                    continue
            for notice in patience.notices():
                yield notice
            await patience.wait()

    def _turn(self, request: Request, terms: Terms, origin: str) -> AsyncGenerator[Delta | NoticeEvent | Ended, None]:
        """Sends one request and streams the answer, which is marked with `origin`.

        Provider-specific fields are sent back only for earlier messages that have the same origin.
        """
        raise NotImplementedError

    async def _prepare(self, refusal: ModelError | None) -> None:
        """Lets a subclass ask the server about the model, before a turn and after each `refusal`."""

    def _terms(self, lessons: Lessons) -> Terms:
        return terms_for(self._tuning, self._model_facts(), lessons)

    def _model_facts(self) -> ModelFacts:
        return facts_of(self._model, self._service.models)

    def _conclusion(self, message: AssistantMessage, reason: str | None) -> tuple[list[NoticeEvent], AssistantMessage]:
        """Returns the notices about an answer that has ended, and the answer to keep. Raises `ModelError`."""
        return list(ending_notices(message, reason)), message

    async def _answer(self, request: Request, terms: Terms, origin: str) -> AsyncGenerator[StreamItem, None]:
        service, experience = self._service, self._experience
        prompt_opens: Likelihood = "likely" if experience.prompt_opens_thinking else "maybe"
        tags = ThinkTags(service.thinking_tags, "no" if service.is_hosted else prompt_opens)
        async with aclosing(self._turn(request, terms, origin)) as items:
            async for item in items:
                if isinstance(item, Ended):
                    ended = item
                elif isinstance(item, NoticeEvent):
                    yield item
                else:
                    for delta in tags.feed(item):
                        yield delta
        held, message = tags.finish(ended.message, is_cut=ending_of(ended.reason) == "cut")
        if ended.message.text.strip():
            experience.prompt_opens_thinking = tags.was_opened_by_prompt
        for delta in held:
            yield delta
        notices, message = self._conclusion(message, ended.reason)
        for each in (*notices, *([message] if service.is_hosted else with_bare_calls(message, request.tools))):
            yield each

    def _settle_on(self, terms: Terms, lessons: Lessons) -> Iterator[NoticeEvent]:
        """Keeps the lessons with which the server has answered, and tells the user once how the terms fall short."""
        self._experience.lessons = lessons.lasting()
        for sentence in differences(self._tuning, terms, lessons, self._model):
            if sentence not in self._experience.told:
                self._experience.told.add(sentence)
                yield NoticeEvent("info", sentence)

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
