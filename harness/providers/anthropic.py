"""This module talks to models over Anthropic's Messages protocol."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

from harness.environment import Environment
from harness.kernel import (
    AssistantMessage,
    Call,
    ContextOverflowError,
    Json,
    ModelError,
    NoticeEvent,
    Request,
    StreamItem,
    Usage,
)
from harness.providers.anthropic_reply import AnthropicReply
from harness.providers.anthropic_request import CACHED, encode_request
from harness.providers.catalogue import ModelInfo, at, read_models, token_count
from harness.providers.http import KEY, Endpoint, KeySource
from harness.providers.http_model import HttpModel
from harness.providers.replies import ending_notices
from harness.providers.services import SERVICES, service_at
from harness.providers.tuning import Tuning

MAX_PAUSES = 10

_EFFORTS = "low", "medium", "high", "xhigh", "max"
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}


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
        super().__init__("anthropic", model, endpoint, service_at(base_url, service))
        self._tuning = tuning
        self._options = options or {}
        self._about: Any = None

    async def window_tokens(self) -> int | None:
        return token_count(at(await self._look_up(), "max_input_tokens")) or await super().window_tokens()

    async def list_models(self) -> list[ModelInfo]:
        return await self._described(read_models(await self._endpoint.page("models", limit="1000")))

    async def _turn(self, request: Request, origin: str) -> AsyncGenerator[StreamItem, None]:
        """Sends one request and streams the answer.

        Unless a reasoning effort is set, the first request does not wait to look up the model's output limit. If the
        server refuses the request, the limit is looked up and the request is sent again with it.
        """
        if self._tuning.reasoning_effort:
            await self._look_up()
        while True:
            try:
                async with aclosing(self._answer(request, fields := self._fields(), origin)) as items:
                    async for item in items:
                        yield item
                return
            except ModelError as error:
                if error.code != "bad_request" or not await self._look_up() or self._fields() == fields:
                    raise

    async def _answer(self, request: Request, fields: Json, origin: str) -> AsyncGenerator[StreamItem, None]:
        paused = None
        for _ in range(MAX_PAUSES + 1):
            asked = replace(request, messages=(*request.messages, paused)) if paused else request
            body, prefix = encode_request(asked, fields, origin)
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
            if reply.stop_reason != "pause_turn" or message.calls:
                for item in _ending(message, reply):
                    yield item
                return
            paused = message
        raise ModelError(f"The model paused more than {MAX_PAUSES} times in one turn.", code="protocol")

    async def _look_up(self) -> Any:
        if self._about is None:
            self._about = await self._endpoint.lookup(f"models/{quote(self._model, safe='')}")
        return self._about

    def _fields(self) -> Json:
        tuning, most = self._tuning, token_count(at(self._about, "max_tokens"))
        limit = min(filter(None, (tuning.max_output_tokens, most)), default=self._service.output_tokens)
        fields = {"model": self._model, "stream": True, "max_tokens": limit, "cache_control": CACHED}
        thinking = _thinking(tuning.reasoning_effort, at(self._about, "capabilities"), limit)
        return {**fields, **tuning.fields(stop="stop_sequences"), **thinking, **self._options}


def _thinking(effort: str | None, capabilities: Any, limit: int) -> Json:
    """Returns the request fields for the supported thinking setting that is nearest to `effort`. A setting counts as
    supported unless `capabilities` rules it out.
    """

    def takes(*path: str) -> bool:
        return at(capabilities, *path, "supported") is not False

    if not effort or not takes("thinking"):
        return {}
    if effort == "none" and takes("thinking", "types", "disabled"):
        return {"thinking": {"type": "disabled"}}
    if effort == "none" and at(capabilities, "thinking", "types", "between_tools", "supported"):
        return {"thinking": {"type": "between_tools"}}
    if not takes("thinking", "types", "adaptive"):
        budget = max(1024, min(_BUDGETS.get(effort, 0), limit * 3 // 4))
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    levels = _EFFORTS[: _EFFORTS.index(effort) + 1] if effort in _EFFORTS else _EFFORTS[:1]
    if at(capabilities, "effort"):
        levels = tuple(level for level in levels if at(capabilities, "effort", level, "supported"))
    thinking = {"thinking": {"type": "adaptive", "display": "summarized"}}
    return {**thinking, "output_config": {"effort": levels[-1]}} if levels else thinking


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


def _ending(message: AssistantMessage, reply: AnthropicReply) -> list[StreamItem]:
    match reply.stop_reason:
        case "model_context_window_exceeded":
            raise ContextOverflowError("The model's window filled up while it was answering.")
        case "schema_enforcement_failed":
            raise ModelError("The model's answer did not match its schema.", code="protocol", transient=True)
        case "refusal":
            without_calls = replace(
                message, parts=tuple(p for p in message.parts if not isinstance(p, Call)), extra=None
            )
            words = (
                "The model refused to go on.",
                reply.explanation,
                "If it refuses again, rewind to before this prompt.",
            )
            return [NoticeEvent("warning", " ".join(filter(None, words)), code="refused"), without_calls]
    return [*ending_notices(message, is_cut=reply.stop_reason == "max_tokens"), message]
