"""This module finds out the window and the prices of a server's model, and gets exact token counts if the server is
llama.cpp.
"""

import asyncio
import re
from collections.abc import Iterator
from typing import Any

from harness.kernel import NoticeEvent
from harness.pricing import Pricing
from harness.providers import prices
from harness.providers.catalogue import at, entry_of, read_models, token_count
from harness.providers.encoding import dump
from harness.providers.http import Endpoint
from harness.providers.model_facts import facts_of
from harness.providers.services import Service

_TRIES = 3
_LOAD_SECONDS = 600
_OLLAMA_DEFAULT = 4096
_SMALL_WINDOW = 16_000
_OWN_MACHINE = Pricing(cached=0.02, uncached=1, cache_seconds=3600)
"""A server on the user's own machine costs time, and nearly all of that goes into input that is not in its cache."""
# Digits, signs and words in no dictionary take far more tokens than their length suggests.
_LIKELY_TOKEN = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\S|\n| {2,8}")


class ServerFacts:
    def __init__(self, endpoint: Endpoint, model: str, service: Service) -> None:
        self._endpoint = endpoint
        self._model = model
        self._service = service
        self.listed: Any = None
        """This is the model's entry in the server's list of models, if that list was needed for the window."""
        self._window: int | None = None
        self._has_tokenizer = False
        self._pricing: Pricing | None = None
        self._tries_left = _TRIES
        self._cutoff: int | None = None
        self._cutoff_tries_left = 0 if service.is_hosted else _TRIES
        self._reported_cutoff: int | None = None
        self._asking = asyncio.Lock()

    async def window_tokens(self) -> int | None:
        async with self._asking:
            if self._tries_left:
                self._tries_left = 0 if await self._ask() else self._tries_left - 1
        return self._window or self._cutoff or await self.cutoff_tokens()

    async def cutoff_tokens(self) -> int | None:
        """Returns the window with which Ollama has loaded the model, or None on any other server.

        Ollama is asked each time, since another program can load the model again with a different window.
        """
        async with self._asking:
            if self._cutoff_tries_left and not self._has_tokenizer:
                running = await self._endpoint.lookup("../api/ps")
                if isinstance(at(running, "models"), list):
                    self._cutoff = self._loaded(running) or await self._load() or self._cutoff or _OLLAMA_DEFAULT
                elif not self._cutoff:
                    self._cutoff_tries_left = self._cutoff_tries_left - 1 if running is None else 0
        return self._cutoff

    async def pricing(self) -> Pricing | None:
        await self.window_tokens()
        return _OWN_MACHINE if self._has_tokenizer or self._cutoff else self._pricing

    def notices(self) -> Iterator[NoticeEvent]:
        """Yields a warning if Ollama's window is too small for real work. The warning is not repeated until the window
        changes.
        """
        if self._cutoff and self._cutoff < _SMALL_WINDOW and self._cutoff != self._reported_cutoff:
            self._reported_cutoff = self._cutoff
            yield NoticeEvent(
                "warning",
                f"Ollama runs {self._model} with a window of {self._cutoff:,} tokens, so the conversation is compacted "
                "often. Raise the context length in its settings, or start it with OLLAMA_CONTEXT_LENGTH=64000.",
            )

    async def count_tokens(self, text: str) -> int | None:
        """Counts the tokens of `text` exactly, once `window_tokens` has found a tokenizer. Without a tokenizer, returns
        an estimate on Ollama, and None on other servers.
        """
        if not self._has_tokenizer:
            return _LIKELY_TOKEN.subn("", text)[1] if self._cutoff else None
        if not text:
            return 0
        tokens = at(await self._endpoint.lookup("../tokenize", dump({"content": text, "model": self._model})), "tokens")
        return len(tokens) if isinstance(tokens, list) else None

    async def _ask(self) -> bool:
        """Looks up the window and whether there is a tokenizer. Returns False if the server did not answer."""
        if self._service.prices:
            self._window = await asyncio.to_thread(prices.input_window, self._service, self._model)
            self._window = self._window or facts_of(self._model, self._service.models).window_tokens
            self._pricing = await asyncio.to_thread(prices.pricing, self._service, self._model)
        elif not self._service.is_hosted:
            if (props := await self._endpoint.lookup("../props")) is None:
                return False
            self._window = token_count(at(props, "default_generation_settings", "n_ctx"))
            self._has_tokenizer = bool(self._window)
        if not self._window:
            self.listed = entry_of(self._model, await self._endpoint.lookup("models"))
            self._window = next((each.window_tokens for each in read_models([self.listed])), None)
        return True

    async def _load(self) -> int | None:
        """Makes Ollama load the model, and returns the model's window, which is not known until the model is loaded."""
        await self._endpoint.lookup("../api/generate", dump({"model": self._model}), _LOAD_SECONDS)
        return self._loaded(await self._endpoint.lookup("../api/ps"))

    def _loaded(self, running: object) -> int | None:
        names, models = (self._model.lower(), f"{self._model.lower()}:latest"), at(running, "models")
        ours = [each for each in models if str(at(each, "name")).lower() in names] if isinstance(models, list) else []
        return token_count(at(ours[0], "context_length")) if ours else None
