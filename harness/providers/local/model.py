"""This module has a `Model` whose local engine starts with the first request."""

import copy
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from harness.environment import Environment
from harness.kernel import Json, ModelError, NoticeEvent, Request, StreamItem
from harness.providers.catalogue import ModelInfo
from harness.providers.chat_completions import ChatCompletions
from harness.providers.local.loader import Loader
from harness.providers.local.names import STARTER, HubName, parse
from harness.providers.local.suggestions import SUGGESTIONS, fitting
from harness.providers.tuning import Effort, Tuning

DEFAULT_WINDOW = 16_384

_EXTRA = "xllamacpp", "huggingface_hub", "gguf", "numpy"
# Unless it is stopped after each call, the starter guesses the edit before it has seen the file. And at temperature 0
# it can repeat itself until the window is full.
_STARTER_TUNING = Tuning(temperature=0, max_output_tokens=1024, stop=("</tool_call>",))
_STARTER_NOTICE = (
    f"The starter model, {STARTER}, is tiny: it shows that things work, and is not a capable coder. For real work, "
    "choose a larger one with /model or --model."
)


class LocalModel:
    """This `Model` runs on llama.cpp, in this process. Call `aclose` when you are done with it.

    `model` is a GGUF file, or a Hugging Face name with an optional `:QUANT`. None selects the tiny starter model.
    Downloads are kept in `folder`. `options` are further fields of the request, and override `tuning`. `list_models`
    suggests models for a machine with `memory_bytes`.
    """

    def __init__(
        self,
        model: str | None,
        *,
        folder: Path | None = None,
        context_window: int | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        memory_bytes: int = 0,
        environment: Environment | None = None,
    ) -> None:
        source = _source(model, environment)
        self._model = model
        self._environment = environment
        suggested = (each.window_tokens for each in SUGGESTIONS if each.name == source)
        self._window = context_window or next(suggested, DEFAULT_WINDOW)
        self._memory_bytes = memory_bytes
        self._loader = Loader(source, folder or _default_folder(), self._window, environment)
        self._owes_notice = is_starter = isinstance(source, HubName) and source.repo == STARTER.repo
        chosen = tuning.fields(**{field.name: field.name for field in fields(tuning)})
        self._tuning = replace(_STARTER_TUNING, **chosen) if is_starter else tuning
        self._options = options
        self._chat: ChatCompletions | None = None

    @staticmethod
    def is_installed() -> bool:
        return all(map(find_spec, _EXTRA))

    def with_effort(self, effort: Effort | None) -> Self:
        """Returns this model at another effort. The two share one engine, so closing either closes both."""
        other = copy.copy(self)
        other._tuning = replace(self._tuning, reasoning_effort=effort)
        other._chat = self._chat and self._chat.with_effort(effort)
        return other

    async def list_models(self) -> list[ModelInfo]:
        """Returns the suggested models that fit in memory, best first, and then the starter model."""
        suggested = [
            ModelInfo(
                str(each.name),
                f"{each.title}: a {each.download_gb:g} GB download"
                + (", and the best fit for this machine" if rank == 0 else ""),
                each.window_tokens,
            )
            for rank, each in enumerate(fitting(self._memory_bytes))
        ]
        return [*suggested, ModelInfo(str(STARTER), "The starter: tiny, and not a capable coder (a 705 MB download)")]

    @staticmethod
    def problems(model: str | None, environment: Environment | None = None) -> list[str]:
        """Returns the reasons why `model` cannot run, as far as a quick check without the network can tell."""
        problems = []
        if not LocalModel.is_installed():
            problems.append(
                "The `local` extra is not installed. In your checkout of orca-daemon, and with the Python that runs "
                "it, run: python -m pip install '.[local]'"
            )
        try:
            if isinstance(source := _source(model, environment), Path) and not os.path.isfile(source):
                problems.append(f"There is no model file at {source}. Check model in the settings.")
        except ModelError as error:
            problems.append(str(error))
        return problems

    async def count_tokens(self, text: str) -> int | None:
        """Counts with the model's tokenizer. Returns None until the model is loaded."""
        return await self._chat.count_tokens(text) if self._chat and await self._chat.window_tokens() else None

    async def window_tokens(self) -> int:
        """Returns the window in tokens. The window may shrink once the model is loaded, if the model was trained with a
        smaller window.
        """
        return self._loader.engine.context_window if self._loader.engine else self._window

    async def aclose(self) -> None:
        chat, self._chat = self._chat, None
        if chat:
            await chat.aclose()
        await self._loader.aclose()

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        if not self._chat:
            if problems := self.problems(self._model, self._environment):
                raise ModelError(" ".join(problems), code="config")
            if self._owes_notice:
                self._owes_notice = False
                yield NoticeEvent("warning", _STARTER_NOTICE)
            async with aclosing(self._loader.load()) as notices:
                async for notice in notices:
                    yield notice
            self._chat = self._chat or self._connect()
        async with aclosing(self._chat.stream(request)) as items:
            async for item in items:
                yield item

    def _connect(self) -> ChatCompletions:
        if not (engine := self._loader.engine):
            raise ModelError("The local model was closed while it was loading.", code="engine")
        name = self._model or str(STARTER)
        return ChatCompletions(
            name, base_url=f"{engine.url}/v1", api_key=engine.key, tuning=self._tuning, options=self._options
        )


def _source(model: str | None, environment: Environment | None) -> Path | HubName:
    source = parse(model)
    if not isinstance(source, Path):
        return source
    environment = environment or Environment.of_process()
    return Path(environment.working_folder, environment.expand_home(str(source)))


def _default_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("orca-daemon", appauthor=False) / "models"
