"""Anthropic's Messages protocol."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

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
from harness.providers.anthropic_reply import Reply
from harness.providers.anthropic_request import CACHED, encode_request
from harness.providers.catalogue import ModelInfo, at, read_models, token_count
from harness.providers.http import Endpoint
from harness.providers.http_model import HttpModel
from harness.providers.replies import ending_notices
from harness.providers.tuning import Tuning

DEFAULT_OUTPUT_TOKENS = 32_000
MAX_PAUSES = 10

_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}


class AnthropicMessages(HttpModel):
    """A `Model` on Anthropic's API, or a server that speaks its protocol. The arguments are those of `ChatCompletions`.

    The protocol has no temperature.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.anthropic.com/v1",
        api_key: str | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        key_name: str = "the API key",
    ) -> None:
        headers = {"anthropic-version": "2023-06-01", **({"x-api-key": api_key} if api_key else {})}
        super().__init__("anthropic", model, Endpoint(_with_version(base_url), headers, key_name))
        self._model = model
        self._tuning = tuning
        self._options = options or {}
        self._about: Any = None

    async def window_tokens(self) -> int | None:
        return token_count(at(await self._look_up(), "max_input_tokens")) or await super().window_tokens()

    async def list_models(self) -> list[ModelInfo]:
        return read_models(await self._endpoint.page("models", limit="1000"))

    async def _turn(self, request: Request, origin: str) -> AsyncGenerator[StreamItem, None]:
        fields, paused = await self._fields(), None
        for _ in range(MAX_PAUSES + 1):
            asked = replace(request, messages=(*request.messages, paused)) if paused else request
            body, prefix = encode_request(asked, fields, origin)
            reply = Reply()
            async with aclosing(self._endpoint.events("messages", body)) as events:
                async for event in events:
                    for delta in reply.add(event):
                        yield delta
            if not reply.stop_reason:
                raise self._broken_off()
            message = _continued(paused, AssistantMessage(reply.parts(), reply.usage(), origin, {"prefix": prefix}))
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

    async def _fields(self) -> Json:
        limit = self._tuning.max_output_tokens or DEFAULT_OUTPUT_TOKENS
        fields = {"model": self._model, "stream": True, "max_tokens": limit, "cache_control": CACHED}
        return {**fields, **self._tuning.fields(stop="stop_sequences"), **await self._thinking(limit), **self._options}

    async def _thinking(self, limit: int) -> Json:
        if not (effort := self._tuning.reasoning_effort):
            return {}
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if at(await self._look_up(), "capabilities", "thinking", "types", "adaptive", "supported") is False:
            return {"thinking": {"type": "enabled", "budget_tokens": max(1024, min(_BUDGETS[effort], limit * 3 // 4))}}
        return {
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": "low" if effort == "minimal" else effort},
        }


def _with_version(base_url: str) -> str:
    """Anthropic's own tools take the address without `/v1`."""
    parts = urlsplit(base_url)
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/messages").removesuffix("/v1") + "/v1").geturl()


def _continued(paused: AssistantMessage | None, rest: AssistantMessage) -> AssistantMessage:
    if paused is None:
        return rest
    return replace(paused, parts=paused.parts + rest.parts, usage=(paused.usage or Usage()) + (rest.usage or Usage()))


def _ending(message: AssistantMessage, reply: Reply) -> list[StreamItem]:
    match reply.stop_reason:
        case "model_context_window_exceeded":
            raise ContextOverflowError("The model's window filled up while it was answering.")
        case "schema_enforcement_failed":
            raise ModelError("The model's answer did not match its schema.", code="protocol", transient=True)
        case "refusal":
            without_calls = replace(
                message, parts=tuple(p for p in message.parts if not isinstance(p, Call)), extra=None
            )
            return [NoticeEvent("warning", f"The model refused to go on. {reply.explanation}".strip()), without_calls]
    return [*ending_notices(message, is_cut=reply.stop_reason == "max_tokens"), message]
