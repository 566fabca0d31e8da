"""This module runs the agent loop, which calls the model and then its tools until the model gives a final answer."""

import asyncio
import itertools
import os
import re
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from harness.kernel.contracts import AgentParts, Run, ToolContext
from harness.kernel.dispatch import Batch, any_agrees
from harness.kernel.errors import ModelError, RunError
from harness.kernel.events import AssistantDelta, ErrorEvent, NoticeEvent, ResultEvent, Status
from harness.kernel.messages import AssistantMessage, Call, Text, ToolMessage, Transcript, UserMessage
from harness.kernel.model import Request


class Agent(AgentParts):
    """An agent runs prompts with a model, tools and extensions.

    It keeps no conversation, so several runs can go on side by side. `model` may be replaced at any time, and the new
    model takes over at the next turn.
    """

    async def run(
        self, prompt: str | UserMessage, transcript: Transcript | None = None, *, parent: ToolContext | None = None
    ) -> ResultEvent:
        """Appends the prompt to `transcript` and takes turns until the model answers without calls.

        Raises `RunError` if the run cannot go on. However the run ends, even by cancellation, every call in the
        transcript has its result.
        """
        if isinstance(prompt, str):
            prompt = UserMessage((Text(prompt),), prompt_id=os.urandom(6).hex())
        run = Run(self, transcript or Transcript(), parent, prompt)
        first = len(run.transcript.messages)
        try:
            run.append(prompt)
            status = await self._take_turns(run)
        except asyncio.CancelledError:
            self._end(_result(run, first, "cancelled"), run)
            raise
        except BaseException as error:
            self._end(_error(run, error), run)
            raise
        result = _result(run, first, status)
        self._end(result, run)
        return result

    async def _take_turns(self, run: Run) -> Status:
        while run.turn < self.max_turns:
            run.turn += 1
            for hook in self._hooks["before_turn"]:
                await hook(run)
            message = _with_unique_ids(await self._ask(run), run.transcript.call_ids)
            run.append(message)
            if calls := message.calls:
                await self._dispatch(calls, run)
            for hook in self._hooks["after_turn"]:
                await hook(run)
            if run.transcript.messages[-1] is message:
                return "completed"
        return "max_turns"

    async def _ask(self, run: Run) -> AssistantMessage:
        for attempt in itertools.count(1):
            request = Request(self.system, tuple(run.transcript.messages), self._listed, run.transcript.session_id)
            for prepare in self._hooks["before_model"]:
                request = await prepare(request, run)
            run.request = request
            try:
                message = await self._stream(run)
                break
            except ModelError as error:
                if not await any_agrees(self._hooks["retry_model"], error, attempt, run):
                    raise
        for review in self._hooks["after_model"]:
            message = await review(message, run)
        return message

    async def _stream(self, run: Run) -> AssistantMessage:
        said = []
        try:
            async with aclosing(self.model.stream(run.request)) as items:
                async for item in items:
                    if isinstance(item, AssistantMessage):
                        return item
                    if isinstance(item, NoticeEvent):
                        run.emit(item)
                        continue
                    if isinstance(item, AssistantDelta):
                        said.append(item.text)
                    for hook in self._hooks["on_delta"]:
                        hook(item, run)
        except asyncio.CancelledError:
            if said:  # the user has read this much, and may reply to it
                run.append(AssistantMessage((Text("".join(said)),)))
            raise
        raise ModelError("The model's stream ended without a message.", transient=True)

    async def _dispatch(self, calls: Sequence[Call], run: Run) -> None:
        batch = Batch(calls, run)
        try:
            await batch.dispatch()
        finally:
            # The results go in before any hook can raise, so that no call is left without one.
            results = batch.results()
            messages = [ToolMessage(c.id, c.name, result) for c, result in zip(batch.calls, results, strict=True)]
            run.transcript.messages += messages
            late = itertools.product(batch.unfinished(), self._hooks["on_result"])
            _call_all(
                *(partial(hook, batch.calls[index], results[index], run) for index, hook in late),
                *(
                    partial(hook, message, run)
                    for message, hook in itertools.product(messages, self._hooks["on_message"])
                ),
            )

    def _end(self, end: ResultEvent | ErrorEvent, run: Run) -> None:
        _call_all(*run._cleanups, *(partial(hook, end, run) for hook in self._hooks["on_end"]))


def _call_all(*hooks: Callable[[], None]) -> None:
    """Calls every hook, even if one raises, and then raises the first failure."""
    errors = []
    for hook in hooks:
        try:
            hook()
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _result(run: Run, first: int, status: Status) -> ResultEvent:
    answers = (m for m in reversed(run.transcript.messages[first:]) if isinstance(m, AssistantMessage))
    return ResultEvent(run.transcript.session_id, status, next((answer.text for answer in answers), ""))


def _error(run: Run, error: BaseException) -> ErrorEvent:
    if isinstance(error, RunError):
        return ErrorEvent(run.transcript.session_id, error.code, str(error))
    return ErrorEvent(run.transcript.session_id, "internal", f"{type(error).__name__}: {error}")


def _with_unique_ids(message: AssistantMessage, used: set[str]) -> AssistantMessage:
    """Gives each call an id that is new to the session and that every provider accepts, and adds the id to `used`."""
    parts, renamed = list(message.parts), False
    for index, part in enumerate(parts):
        if isinstance(part, Call):
            if part.id in used or not _LEGAL_ID.fullmatch(part.id):
                part = parts[index] = replace(part, id=f"call_{os.urandom(8).hex()}")
                renamed = True
            used.add(part.id)
    return replace(message, parts=tuple(parts)) if renamed else message


_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
