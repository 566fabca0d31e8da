"""This example is a model backend that runs on MLX. It needs `mlx-lm`, and on Linux `mlx[cpu]` too."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor

from mlx.core import clear_streams
from mlx_lm import load, stream_generate
from mlx_lm.sample_utils import make_sampler

from harness.providers import Tuning
from harness.providers.bare import ChatTemplate


class Mlx:
    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1)  # MLX blocks, and its arrays belong to the thread that made them
        self._loading = self._thread.submit(load, name)

    async def is_ready(self) -> bool:
        return self._loading.done()

    async def tokenize_count(self, text: str) -> int:
        return len(self._loading.result()[1].encode(text))

    async def generate(self, prompt: str, tuning: Tuning) -> AsyncGenerator[str, None]:
        sampler = make_sampler(temp=tuning.temperature or 0)
        steps = stream_generate(*self._loading.result(), prompt, tuning.max_output_tokens or -1, sampler=sampler)
        try:
            while step := await asyncio.wrap_future(self._thread.submit(next, steps, None)):
                yield step.text
        finally:
            self._thread.submit(steps.close)

    async def chat_template(self) -> ChatTemplate:
        tokenizer = self._loading.result()[1]
        return ChatTemplate(tokenizer.chat_template, tokenizer.bos_token or "", tokenizer.eos_token)

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._thread.submit(clear_streams))  # or MLX aborts when Python exits
