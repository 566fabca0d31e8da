"""This module summarises older turns, with the model or, if the model fails, without it."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace

from harness.kernel import (
    AssistantDelta,
    AssistantMessage,
    Message,
    ModelError,
    NoticeEvent,
    Request,
    RetryEvent,
    Run,
    Text,
    ToolMessage,
    UsageEvent,
    UserMessage,
)
from harness.recap import shortened

_SYSTEM = "You write the notes with which a coding agent carries on after its conversation has been cleared."
_TASK = (
    "in at most {words} words: what the user wants and has ruled out; what was decided, and why; what has been done, "
    "with paths; what was learned, with exact names and errors; and what is left. Do not carry on with the work."
)
_PAUSE = (
    "[Pause the work, and call no tool. Your notes will replace all but the last turns and the user's own words.{wish} "
    "Now summarise this conversation for yourself, {task}]"
)
_RETRY_DELAYS = 0.5, 2.0  # seconds
_LONGEST_WAIT = 20


async def in_conversation(run: Run, request: Request, length: int, focus: str = "") -> str:
    """Asks for a summary of at most `length` bytes in one more message after `request`, so that nearly all of the input
    comes from the provider's cache. Returns "" if the model calls a tool instead. Raises `ModelError`.
    """
    asking = UserMessage((Text(_PAUSE.format(wish=_wish(focus, length), task=_task(length))),), "notice")
    return await _persistently(run, replace(request, messages=(*request.messages, asking), on_call=None), length)


async def from_record(
    run: Run, earlier: str, messages: Sequence[Message], room: int, length: int, focus: str = ""
) -> str:
    """Asks the model to summarise `messages` and the `earlier` summary. Raises `ModelError` if the request fails.

    At most `room` bytes of the conversation are sent, and at most `length` bytes are returned. The turns are sent as
    plain text in one message, so that the request is valid and fits, wherever the turns are cut.
    """
    rows = list(_rows(messages, detail=max(200, min(4000, room // max(len(messages), 1)))))
    notes = f"Notes on still earlier turns:\n{shortened(earlier, room // 3)}\n\n" if earlier else ""
    wish = _wish(focus, room // 6)
    record = shortened("\n".join(rows), room - len((notes + wish).encode(errors="replace")))
    text = f"{notes}The conversation:\n{record}\n\nWrite those notes now, {_task(length)}{wish}"
    return await _persistently(run, Request(_SYSTEM, (UserMessage((Text(text),)),)), length)


def without_model(earlier: str, messages: Sequence[Message], length: int) -> str:
    """Returns a summary of at most `length` bytes that lists what was said and called, without the results."""
    rows = _rows([message for message in messages if not isinstance(message, ToolMessage)], detail=120)
    return shortened("\n".join(filter(None, [earlier, *rows])), length)


def _task(length: int) -> str:
    return _TASK.format(words=max(length // 8, 30))


def _wish(focus: str, limit: int) -> str:
    return f" The user adds: {shortened(focus, limit)}" if focus else ""


async def _persistently(run: Run, request: Request, length: int) -> str:
    """Returns the model's answer to `request`, and tries again briefly after an error that may pass."""
    for attempt, usual_delay in enumerate(_RETRY_DELAYS, 1):
        try:
            return await _answer(run, request, length)
        except ModelError as error:
            delay = usual_delay if error.retry_after is None else error.retry_after
            if not error.transient or delay > _LONGEST_WAIT:
                raise
            run.emit(RetryEvent(attempt, delay, str(error)))
            await asyncio.sleep(delay)
    return await _answer(run, request, length)


async def _answer(run: Run, request: Request, length: int) -> str:
    """Returns the model's answer to `request`, cut to `length` bytes, or "" if it calls a tool.

    A model that writes far more than `length` is stopped early, since a small model can take minutes to finish.
    """
    said = ""
    async with aclosing(run.agent.model.stream(request)) as items:
        async for item in items:
            if isinstance(item, AssistantDelta):
                if len(said) > 2 * length:
                    break
                said += item.text
            elif isinstance(item, NoticeEvent):  # such as that a local model is loading
                run.emit(item)
            elif isinstance(item, AssistantMessage):
                if usage := item.usage:
                    run.emit(UsageEvent(usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost))
                return "" if item.calls else shortened(item.text.strip(), length)
    return shortened(said.strip(), length)


def _rows(messages: Sequence[Message], detail: int) -> Iterator[str]:
    for message in messages:
        if isinstance(message, ToolMessage):
            yield f"{'Failed' if message.result.is_error else 'Result'}: {shortened(message.result.text, detail)}"
        elif isinstance(message, AssistantMessage):
            if message.text.strip():
                yield f"Agent: {shortened(message.text, 2 * detail)}"
            for call in message.calls:
                arguments = json.dumps(call.arguments, ensure_ascii=False, default=str)
                yield f"Call: {call.name} {shortened(arguments, detail)}"
        elif message.kind in ("prompt", "steer"):
            yield f"User: {shortened(message.text, 4 * detail)}"
