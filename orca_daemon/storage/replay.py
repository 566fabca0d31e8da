"""This module rebuilds the events of a stored session as a client would have seen them, but without the streamed
deltas. It does no I/O.
"""

import itertools
from collections.abc import Iterator, Sequence

from harness.extensions.event_stream import message_events
from harness.kernel import (
    AssistantMessage,
    Call,
    ErrorEvent,
    Event,
    Message,
    NoticeEvent,
    Reasoning,
    ReasoningDelta,
    ToolCallEvent,
    ToolMessage,
    ToolProgressEvent,
    ToolResult,
    ToolResultEvent,
)
from harness.recap import is_from_user
from orca_daemon.storage.history import Entry, History, StoredBatch, is_prompt
from orca_daemon.storage.records import Record
from orca_daemon.wire.events import WireEvent, to_wire

_ABOVE = "The runs above are shown without their steps."
_LEFT_OUT = NoticeEvent("info", _ABOVE, remedy={"text": _ABOVE, "label": "Show earlier steps", "command": "/earlier"})


def replay(history: History, session_id: str, is_running: bool, in_full: int | None = None) -> list[WireEvent]:
    """Returns the events of a stored session in order. The caller must set their `seq`.

    With `in_full`, runs that ended before so many of the latest records have only their prompts and their endings.
    """
    entries, first = history.entries, len(history.entries) - (in_full or len(history.entries))
    start = next((index for index in range(first, 0, -1) if is_prompt(entries[index][1])), 0)
    events = _events(entries[start:], session_id, is_running)
    if start:
        outline = _events([each for each in entries[:start] if _is_in_outline(*each)], session_id, False)
        events = itertools.chain(outline, [_LEFT_OUT], events)
    return [dict(event) if isinstance(event, dict) else to_wire(event, 0) for event in events]


def _is_in_outline(record: Record, message: Message | None) -> bool:
    if record["type"] == "event":
        return record["event"]["type"] in ("result", "error") and not record["event"].get("parentCallId")
    if isinstance(message, AssistantMessage):
        return not any(isinstance(part, Call) for part in message.parts)
    return message is not None and is_from_user(message)


def _events(entries: Sequence[Entry], session_id: str, is_running: bool) -> Iterator[Event | WireEvent]:
    cut_off = ErrorEvent(session_id, "interrupted", "The daemon ended in the middle of this run.")
    resolved = {r["callId"]: r for r, _ in entries if r["type"] == "resolved" and "callId" in r}
    finished = {message.call_id for _, message in entries if isinstance(message, ToolMessage)}
    batch, is_open = StoredBatch(), False
    nested: dict[str, WireEvent] = {}  # the calls of subagents that have no result yet

    def unfinished() -> Iterator[Event]:
        while nested:
            call_id, call = nested.popitem()
            yield ToolResultEvent(
                call_id, call["name"], ToolResult.unfinished("").text, True, parent_call_id=call["parentCallId"]
            )
        yield from map(_result, batch.unfinished())

    for record, message in entries:
        if batch.take(record, message):
            if isinstance(message, ToolMessage):
                yield _result(message)
            elif record["type"] == "progress" and record["callId"] not in finished:
                yield ToolProgressEvent(record["callId"], record.get("text", ""))
        elif record["type"] == "event":
            event = record["event"]
            if event["type"] == "tool_call":
                nested[event["callId"]] = event
            elif event["type"] == "tool_result":
                nested.pop(event["callId"], None)
            is_open &= event["type"] not in ("result", "error")
            yield {**event, "sessionId": session_id} if "sessionId" in event else event
        elif message and not isinstance(message, ToolMessage):
            yield from unfinished()
            if is_prompt(message):
                if is_open:
                    yield cut_off
                is_open = True
            if isinstance(message, AssistantMessage):
                yield from (ReasoningDelta(part.text) for part in message.parts if isinstance(part, Reasoning))
            yield from message_events(message)
            batch = StoredBatch(message.calls if isinstance(message, AssistantMessage) else None)
            for call in batch.calls.values():
                real = resolved.get(call.id, {})
                yield ToolCallEvent(call.id, real.get("name", call.name), real.get("arguments", call.arguments))
    if not is_running:
        yield from unfinished()
        if is_open:
            yield cut_off


def _result(message: ToolMessage) -> Event:
    result = message.result
    return ToolResultEvent(message.call_id, message.name, result.text, result.is_error, result.display)
