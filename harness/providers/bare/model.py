"""This module turns a text-completion `Backend` into a `Model`."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

from harness.kernel import AssistantMessage, Call, ModelError, Part, Request, StreamItem, Usage
from harness.providers.arguments import make_call
from harness.providers.bare.backend import Backend, BackendWithWindow, Finish, HasTemplate
from harness.providers.bare.dialect import Dialect
from harness.providers.bare.reader import Reader
from harness.providers.bare.template import BUILT_IN, ChatTemplate
from harness.providers.catalogue import Closes, ListsModels, ModelInfo
from harness.providers.endings import ending_notices
from harness.providers.loading import LoadingWait
from harness.providers.markers import Until
from harness.providers.silence import SilenceWatch, note_bytes
from harness.providers.text_calls import with_bare_calls
from harness.providers.tuning import USUAL_EFFORTS, Tuning, nearest_effort


class TemplateModel:
    """This model renders each request with a chat template, and reads reasoning and calls out of what `backend` writes.

    `template` is a `ChatTemplate` or a name in `BUILT_IN`. By default the backend's own template is used, or else
    ChatML. `name` appears in messages to the user, and distinguishes this model's reasoning from another model's.
    Images are left out.
    """

    def __init__(
        self,
        backend: Backend,
        template: ChatTemplate | str | None = None,
        *,
        tuning: Tuning = Tuning(),
        name: str = "the engine",
    ) -> None:
        if isinstance(template, str) and template not in BUILT_IN:
            raise ValueError(f"template must be a ChatTemplate, or one of {', '.join(BUILT_IN)}")
        self._backend = backend
        self._template = BUILT_IN[template] if isinstance(template, str) else template
        self._tuning = tuning
        self._name = name
        self._origin = f"template/{name}"
        self._dialect: Dialect | None = None
        self._silence = SilenceWatch(name)

    async def aclose(self) -> None:
        if isinstance(self._backend, Closes):
            await self._backend.aclose()

    async def window_tokens(self) -> int | None:
        return await self._backend.window_tokens() if isinstance(self._backend, BackendWithWindow) else None

    async def list_models(self) -> list[ModelInfo]:
        return await self._backend.list_models() if isinstance(self._backend, ListsModels) else []

    async def count_tokens(self, text: str) -> int | None:
        """Counts with the backend's tokenizer. Returns None before the first request, or if counting fails."""
        try:
            return await self._backend.tokenize_count(text) if self._dialect else None
        except ModelError:
            return None

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        patience = LoadingWait(self._name)
        while not await self._backend.is_ready():
            for notice in patience.notices():
                yield notice
            await patience.wait()
        async with aclosing(self._silence.watching(self._turn(request))) as items:
            async for item in items:
                yield item

    async def _turn(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        dialect = await self._find_dialect()
        prompt = await asyncio.to_thread(self._prompt, dialect, request)
        tuning = replace(self._tuning, stop=tuple(filter(None, (*self._tuning.stop, dialect.template.eos_token))))
        reader, stop = Reader(dialect.formats if request.tools else (), prompt), Until(tuning.stop)
        finish, written = Finish(), list[str]()
        async with aclosing(self._backend.generate(prompt, tuning)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Finish):
                    finish = piece
                    continue
                note_bytes(is_event=True)
                written.append(piece)
                for delta in reader.feed(stop.feed(piece)):
                    yield delta
                if stop.found:
                    break
        for delta in reader.feed(stop.feed("", is_last=True), is_last=True):
            yield delta
        parts = reader.parts({spec.name: spec.parameters for spec in request.tools})
        usage = finish.usage or await self._count(prompt, "".join(written))
        is_cut = finish.is_cut or (not stop.found and 0 < (tuning.max_output_tokens or 0) <= usage.output_tokens)
        message = AssistantMessage(tuple(_checked(part, dialect, is_cut) for part in parts), usage, self._origin)
        for notice in ending_notices(message, "length" if is_cut else None):
            yield notice
        for item in with_bare_calls(message, request.tools):
            yield item

    async def _find_dialect(self) -> Dialect:
        """Returns the current template's dialect. The template is checked each time, since a server can restart with a
        new model.
        """
        template = self._template
        if template is None and isinstance(self._backend, HasTemplate):
            template = await self._backend.chat_template()
        template = template or BUILT_IN["chatml"]
        if self._dialect is None or self._dialect.template != template:
            self._dialect = await asyncio.to_thread(Dialect.of, template)
        return self._dialect

    def _prompt(self, dialect: Dialect, request: Request) -> str:
        """Renders the request. A template that fails on the effort gets a usual one instead, or none."""
        if not (wanted := self._tuning.reasoning_effort):
            return dialect.prompt(request, self._origin)
        for effort in (wanted, nearest_effort(wanted, USUAL_EFFORTS)):
            with suppress(ModelError):
                return dialect.prompt(request, self._origin, reasoning_effort=effort, enable_thinking=wanted != "none")
        return dialect.prompt(request, self._origin, enable_thinking=wanted != "none")

    async def _count(self, prompt: str, written: str) -> Usage:
        return Usage(await self._backend.tokenize_count(prompt), 0, await self._backend.tokenize_count(written))


def _checked(part: Part, dialect: Dialect, is_cut: bool) -> Part:
    if not isinstance(part, Call):
        return part
    return make_call("", part.name, "", cut_off=True) if is_cut and part.problem else dialect.restored(part)
