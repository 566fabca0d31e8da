"""This module reports a run as a stream of events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from harness.kernel import (
    AssistantEvent,
    AssistantMessage,
    Call,
    Delta,
    ErrorEvent,
    Event,
    Extension,
    Message,
    ResultEvent,
    Run,
    ToolCallEvent,
    ToolResult,
    ToolResultEvent,
    UserEvent,
    UserMessage,
)


class EventStream(Extension):
    """This extension passes every event of a run to `sink`, in order. The last event is a `ResultEvent` or an
    `ErrorEvent`.

    A subagent's events have a `parent_call_id`. The subagent's prompt and final event are left out, because the
    parent's call and its result already report them.
    """

    def __init__(self, sink: Callable[[Event], object]) -> None:
        self._sink = sink

    def on_message(self, message: Message, run: Run) -> None:
        if not (run.parent and isinstance(message, UserMessage)):
            for event in message_events(message):
                self.on_event(event, run)

    def on_delta(self, delta: Delta, run: Run) -> None:
        self.on_event(delta, run)

    def on_batch(self, calls: Sequence[Call], run: Run) -> None:
        for call in calls:
            self.on_event(ToolCallEvent(call.id, call.name, call.arguments), run)

    def on_result(self, call: Call, result: ToolResult, run: Run) -> None:
        self.on_event(ToolResultEvent(call.id, call.name, result.text, result.is_error, result.display), run)

    def on_event(self, event: Event, run: Run) -> None:
        self._sink(replace(event, parent_call_id=run.parent.call_id) if run.parent else event)

    def on_end(self, end: ResultEvent | ErrorEvent, run: Run) -> None:
        if not run.parent:
            self._sink(end)


def message_events(message: Message) -> Iterator[Event]:
    if isinstance(message, UserMessage) and message.kind in ("prompt", "steer"):
        yield UserEvent(message.prompt_id, message.text, message.attachments, message.kind == "steer")
    elif isinstance(message, AssistantMessage):
        yield AssistantEvent(message.text)
