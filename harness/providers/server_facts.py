"""What a chat-completions server can tell about its model: the window, and on llama.cpp exact token counts."""

import asyncio
import json

from harness.providers.catalogue import at, read_models, token_count
from harness.providers.http import Endpoint


class ServerFacts:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._window: int | None = None
        self._has_tokenizer = False
        self._tries_left = 3
        self._asking = asyncio.Lock()

    async def window_tokens(self) -> int | None:
        async with self._asking:
            if self._tries_left:
                self._tries_left = 0 if await self._ask() else self._tries_left - 1
        return self._window

    async def count_tokens(self, text: str) -> int | None:
        """None until `window_tokens` has found a tokenizer."""
        if not self._has_tokenizer:
            return None
        if not text:
            return 0
        body = json.dumps({"content": text, "model": self._model}, ensure_ascii=False).encode("utf-8", "replace")
        tokens = at(await self._endpoint.lookup("../tokenize", body), "tokens")
        return len(tokens) if isinstance(tokens, list) else None

    async def _ask(self) -> bool:
        """False if the server did not answer, as when it is still loading."""
        props = await self._endpoint.lookup("../props")
        if window := token_count(at(props, "default_generation_settings", "n_ctx")):
            self._window, self._has_tokenizer = window, True
            return True
        if props is None:
            return False
        listed = read_models(await self._endpoint.lookup("models"))
        self._window = next((each.window_tokens for each in listed if each.id == self._model), None)
        return True
