"""This module summarises older turns, with the model or, if the model fails, without it."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import aclosing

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

_SYSTEM = "You write the notes with which a coding agent carries on after its conversation has been cleared."
_TASK = (
    "Write those notes now, in at most {words} words: what the user wants and has ruled out; what has been done, with "
    "paths; what was learned, with exact names and errors; and what is left. Do not carry on with the work."
)
_RETRY_DELAYS = 0.5, 2.0  # seconds
_LONGEST_WAIT = 20


async def by_model(run: Run, earlier: str, messages: Sequence[Message], room: int, length: int, focus: str = "") -> str:
    """Asks the model to summarise `messages` and the `earlier` summary. Raises `ModelError` if the request fails.

    At most `room` bytes of the conversation are sent, and at most `length` bytes are returned. The turns are sent as
    plain text in one message, so that the request is valid and fits, wherever the turns are cut.
    """
    rows = list(_rows(messages, detail=max(200, min(4000, room // max(len(messages), 1)))))
    notes = f"Notes on still earlier turns:\n{shortened(earlier, room // 3)}\n\n" if earlier else ""
    wish = f" The user adds: {shortened(focus, room // 6)}" if focus else ""
    record = shortened("\n".join(rows), room - len((notes + wish).encode(errors="replace")))
    text = f"{notes}The conversation:\n{record}\n\n{_TASK.format(words=max(length // 8, 30))}{wish}"
    request = Request(_SYSTEM, (UserMessage((Text(text),)),))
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


def without_model(earlier: str, messages: Sequence[Message], length: int) -> str:
    """Returns a summary of at most `length` bytes that lists what was said and called, without the results."""
    rows = _rows([message for message in messages if not isinstance(message, ToolMessage)], detail=120)
    return shortened("\n".join(filter(None, [earlier, *rows])), length)


def shortened(text: str, limit: int) -> str:
    """Cuts the middle out of `text` so that it fits in `limit` bytes. The limit is in bytes because bytes predict
    tokens better than characters do.
    """
    data, gap = text.encode("utf-8", "replace"), b"\n[...]\n"
    if len(data) <= limit:
        return text
    lead = (limit - len(gap)) // 3
    return (data[:lead] + gap + data[-2 * lead :]).decode(errors="ignore") if lead > 0 else ""


async def _answer(run: Run, request: Request, length: int) -> str:
    """Returns the model's answer to `request`, cut to `length` bytes.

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
                return shortened(item.text.strip(), length)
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
