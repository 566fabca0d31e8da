"""This module implements `Backend` with llama.cpp's `/completion` and `/tokenize` endpoints."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from harness.environment import Environment
from harness.kernel import ContextOverflowError, Json, ModelError
from harness.providers.bare.backend import Finish
from harness.providers.bare.template import ChatTemplate
from harness.providers.catalogue import ModelInfo, at, read_models, token_count
from harness.providers.encoding import dump
from harness.providers.endings import ending_of, stopped_early
from harness.providers.http import Endpoint, KeySource
from harness.providers.replies import checking_shape, reported_usage, require_text
from harness.providers.think_tags import THINKING
from harness.providers.tuning import Tuning

# The server leaves special tokens out of its text unless they are named.
_PRESERVED = [
    *THINKING,
    *THINKING.values(),
    *("<tool_call>", "</tool_call>", "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "<|python_tag|>"),
]


class LlamaServer:
    """This `Backend` talks to a llama.cpp server.

    `model` matters only to a server that has several models. `options` are further fields of each request.
    """

    def __init__(
        self,
        base_url: str = "http://127.0.0.1:8080",
        *,
        model: str | None = None,
        api_key: str | KeySource | None = None,
        options: Json | None = None,
        key_name: str = "the API key",
        headers: Mapping[str, str] | None = None,
        environment: Environment | None = None,
    ) -> None:
        base_url = base_url.rstrip("/").removesuffix("/completion").removesuffix("/v1")
        self._endpoint = Endpoint(base_url, api_key, headers, key_name, environment=environment)
        self.name = self._endpoint.name
        self._model = {"model": model} if model else {}
        self._options = options or {}
        self._props: Json | None = None

    async def aclose(self) -> None:
        await self._endpoint.aclose()

    async def is_ready(self) -> bool:
        try:
            self._props = await self._endpoint.page("props", **self._model)
        except ModelError as error:
            if error.code != "loading":
                raise
            return False
        return True

    async def chat_template(self) -> ChatTemplate | None:
        source, start, end = (at(self._props, name) for name in ("chat_template", "bos_token", "eos_token"))
        return ChatTemplate(source, str(start or ""), str(end or "")) if source and isinstance(source, str) else None

    async def window_tokens(self) -> int | None:
        self._props = self._props or await self._endpoint.lookup("props")
        return token_count(at(self._props, "default_generation_settings", "n_ctx"))

    async def list_models(self) -> list[ModelInfo]:
        return read_models(await self._endpoint.page("v1/models"))

    async def tokenize_count(self, text: str) -> int:
        tokens = at(await self._endpoint.lookup("tokenize", dump({**self._model, "content": text})), "tokens")
        if not isinstance(tokens, list):
            raise ModelError(f"{self.name} did not count tokens. Is it llama.cpp?", code="protocol", transient=True)
        return len(tokens)

    async def generate(self, prompt: str, tuning: Tuning) -> AsyncGenerator[str | Finish, None]:
        tuned = tuning.fields(temperature="temperature", max_output_tokens="n_predict", stop="stop")
        fields = {"stream": True, "cache_prompt": True, "preserved_tokens": _PRESERVED, **tuned, **self._options}
        finish = None
        async with aclosing(
            self._endpoint.events("completion", dump({**self._model, **fields, "prompt": prompt}))
        ) as events:
            async for event in events:
                with checking_shape():
                    text = require_text(event.get("content") or "")
                    if event.get("stop"):
                        finish = _finish(event)
                if text:
                    yield text
        if finish is None:
            raise ModelError(f"The reply from {self.name} broke off.", code="connection", transient=True)
        yield finish


def _finish(event: Json) -> Finish:
    if event.get("truncated"):
        raise ContextOverflowError("The model's window filled up while it was answering.")
    if (ending := ending_of(reason := event.get("stop_type"))) == "failed":
        raise stopped_early(reason)
    counts = event.get("tokens_evaluated"), at(event, "timings", "cache_n"), event.get("tokens_predicted")
    return Finish(reported_usage(*counts), ending == "cut")
