"""This module rebuilds the events of a stored session as a client would have seen them, but without the streamed
deltas. It does no I/O.
"""

from collections.abc import Iterator

from harness.extensions.event_stream import message_events
from harness.kernel import (
    AssistantMessage,
    ErrorEvent,
    Event,
    Reasoning,
    ReasoningDelta,
    ToolCallEvent,
    ToolMessage,
    ToolProgressEvent,
    ToolResult,
    ToolResultEvent,
)
from orca_daemon.storage.history import History, StoredBatch, is_prompt
from orca_daemon.wire.events import WireEvent, to_wire


def replay(history: History, session_id: str, is_running: bool) -> list[WireEvent]:
    """Returns the events of a stored session in order. The caller must set their `seq`."""
    events = _events(history, session_id, is_running)
    return [dict(event) if isinstance(event, dict) else to_wire(event, 0) for event in events]


def _events(history: History, session_id: str, is_running: bool) -> Iterator[Event | WireEvent]:
    cut_off = ErrorEvent(session_id, "interrupted", "The daemon ended in the middle of this run.")
    resolved = {r["callId"]: r for r, _ in history.entries if r["type"] == "resolved" and "callId" in r}
    finished = {message.call_id for _, message in history.entries if isinstance(message, ToolMessage)}
    batch, is_open = StoredBatch(), False
    nested: dict[str, WireEvent] = {}  # the calls of subagents that have no result yet

    def unfinished() -> Iterator[Event]:
        while nested:
            call_id, call = nested.popitem()
            yield ToolResultEvent(
                call_id, call["name"], ToolResult.unfinished("").text, True, parent_call_id=call["parentCallId"]
            )
        yield from map(_result, batch.unfinished())

    for record, message in history.entries:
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
