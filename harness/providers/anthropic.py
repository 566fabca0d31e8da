"""This module talks to models over Anthropic's Messages protocol."""

import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

from harness.environment import Environment
from harness.kernel import (
    AssistantMessage,
    Call,
    Delta,
    Json,
    ModelError,
    NoticeEvent,
    Request,
    Usage,
)
from harness.providers.anthropic_reply import AnthropicReply
from harness.providers.anthropic_request import CACHED, encode_request
from harness.providers.catalogue import ModelInfo, at, read_models, token_count
from harness.providers.http import KEY, Endpoint, KeySource
from harness.providers.http_model import Ended, HttpModel
from harness.providers.model_facts import HOLDS_CALLS_BACK, NO_REASONING, ModelFacts
from harness.providers.services import SERVICES, service_at
from harness.providers.terms import Lessons, Terms, terms_for
from harness.providers.tuning import EFFORTS, Effort, Tuning

MAX_PAUSES = 10
_LEAST_BUDGET = 1024


class AnthropicMessages(HttpModel):
    """This `Model` uses Anthropic's API, or another server that speaks the same protocol.

    The arguments mean the same as in `ChatCompletions`. The protocol has no temperature.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = SERVICES["anthropic"].base_url,
        api_key: str | KeySource | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        key_name: str = "the API key",
        headers: Mapping[str, str] | None = None,
        service: str | None = None,
        environment: Environment | None = None,
    ) -> None:
        headers = {"anthropic-version": "2023-06-01", **(headers or {})}
        endpoint = Endpoint(
            _with_version(base_url), api_key, headers, key_name, ("x-api-key", KEY), environment=environment
        )
        super().__init__("anthropic", model, endpoint, service_at(base_url, service), tuning)
        self._options = options or {}
        self._about: Any = None

    async def window_tokens(self) -> int | None:
        return token_count(at(await self._look_up(), "max_input_tokens")) or await super().window_tokens()

    async def list_models(self) -> list[ModelInfo]:
        return await self._described(read_models(await self._endpoint.page("models", limit="1000")))

    async def _prepare(self, refusal: ModelError | None) -> None:
        """Looks the model up after a refusal. The first request waits for that only if an effort is set for a model of
        which nothing is known.
        """
        if refusal:
            is_needed = refusal.code == "bad_request"
        else:
            is_needed = bool(self._tuning.reasoning_effort) and self._model_facts() == ModelFacts()
        if is_needed:
            await self._look_up()

    def _terms(self, lessons: Lessons) -> Terms:
        limits = self._tuning.max_output_tokens, token_count(at(self._about, "max_tokens"))
        limit = min(filter(None, limits), default=self._service.output_tokens)
        return terms_for(replace(self._tuning, max_output_tokens=limit), self._model_facts(), lessons)

    def _model_facts(self) -> ModelFacts:
        return _with_capabilities(super()._model_facts(), at(self._about, "capabilities"))

    async def _turn(
        self, request: Request, terms: Terms, origin: str
    ) -> AsyncGenerator[Delta | NoticeEvent | Ended, None]:
        tuned = terms.tuning.fields(max_output_tokens="max_tokens", stop="stop_sequences")
        thinking = _thinking(terms, at(self._about, "capabilities"))
        fields = {"model": self._model, "stream": True, "cache_control": CACHED, **tuned, **thinking, **self._options}
        streams_calls = terms.streams_calls and bool(re.search(HOLDS_CALLS_BACK, self._model))
        paused = None
        for _ in range(MAX_PAUSES + 1):
            asked = replace(request, messages=(*request.messages, paused)) if paused else request
            body, prefix = encode_request(asked, fields, origin, streams_calls=streams_calls)
            reply = AnthropicReply()
            async with aclosing(self._endpoint.events("messages", body)) as events:
                async for event in events:
                    for delta in reply.add(event):
                        yield delta
                    if request.on_call and reply.open_call:
                        request.on_call(reply.open_call)
            if not reply.stop_reason:
                raise self._broken_off()
            usage = await self._priced(reply.usage(), reply.cache_writes())
            message = _continued(paused, AssistantMessage(reply.parts(), usage, origin, {"prefix": prefix}))
            if reply.stop_reason == "refusal":
                yield _refusal_notice(reply.explanation)
            if reply.stop_reason != "pause_turn" or message.calls:
                yield Ended(message, reply.stop_reason)
                return
            paused = message
        raise ModelError(f"The model paused more than {MAX_PAUSES} times in one turn.", code="protocol")

    def _conclusion(self, message: AssistantMessage, reason: str | None) -> tuple[list[NoticeEvent], AssistantMessage]:
        if reason != "refusal":
            return super()._conclusion(message, reason)
        return [], replace(message, parts=tuple(p for p in message.parts if not isinstance(p, Call)), extra=None)

    async def _look_up(self) -> Any:
        if self._about is None:
            self._about = await self._endpoint.lookup(f"models/{quote(self._model, safe='')}")
        return self._about


def _with_capabilities(facts: ModelFacts, capabilities: Any) -> ModelFacts:
    """Returns `facts`, corrected by the server's own description of the model. A kind of thinking counts as supported
    unless `capabilities` rules it out.
    """

    def takes(*path: str) -> bool:
        return at(capabilities, *path, "supported") is not False

    if not at(capabilities, "thinking"):
        return facts
    if not takes("thinking"):
        return NO_REASONING
    takes_budget, levels = not takes("thinking", "types", "adaptive"), EFFORTS[1:]
    if not takes_budget:
        listed = tuple(each for each in levels if at(capabilities, "effort", each, "supported"))
        levels = listed or tuple(each for each in levels if each != "minimal")
    can_stop = takes("thinking", "types", "disabled") or _thinks_between_tools(capabilities)
    efforts: tuple[Effort, ...] = ("none", *levels) if can_stop else levels
    return ModelFacts(facts.reasons, efforts, takes_budget=takes_budget)


def _thinks_between_tools(capabilities: Any) -> bool:
    """Returns whether the least thinking that the model allows is to think only between calls."""
    kinds = at(capabilities, "thinking", "types")
    return at(kinds, "disabled", "supported") is False and bool(at(kinds, "between_tools", "supported"))


def _thinking(terms: Terms, capabilities: Any) -> Json:
    effort = terms.tuning.reasoning_effort
    if effort == "none":
        return {"thinking": {"type": "between_tools" if _thinks_between_tools(capabilities) else "disabled"}}
    if not terms.reasons:
        return {}
    if terms.takes_budget:
        budget = min(terms.budget_tokens, (terms.tuning.max_output_tokens or 0) * 3 // 4)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}
    thinking = {"type": "adaptive", "display": "summarized"} if terms.shows_reasoning else {"type": "adaptive"}
    if not effort or at(capabilities, "effort", "supported") is False:
        return {"thinking": thinking}
    return {"thinking": thinking, "output_config": {"effort": "low" if effort == "minimal" else effort}}


def _with_version(base_url: str) -> str:
    """Returns `base_url` with a path that ends in `/v1`. Users may omit that part, because Anthropic's own tools take
    the address without it.
    """
    parts = urlsplit(base_url)
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/messages").removesuffix("/v1") + "/v1").geturl()


def _continued(paused: AssistantMessage | None, rest: AssistantMessage) -> AssistantMessage:
    if paused is None:
        return rest
    return replace(paused, parts=paused.parts + rest.parts, usage=(paused.usage or Usage()) + (rest.usage or Usage()))


def _refusal_notice(explanation: str) -> NoticeEvent:
    words = "The model refused to go on.", explanation, "If it refuses again, rewind to before this prompt."
    return NoticeEvent("warning", " ".join(filter(None, words)), code="refused")
