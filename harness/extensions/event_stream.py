"""Reports a run as a stream of events."""

from collections.abc import Callable, Iterator, Sequence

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
    """Passes every event of a run to `sink`, in order. The last is a `ResultEvent` or an `ErrorEvent`."""

    def __init__(self, sink: Callable[[Event], None]) -> None:
        self._sink = sink

    def on_message(self, message: Message, run: Run) -> None:
        for event in message_events(message):
            self._sink(event)

    def on_delta(self, delta: Delta, run: Run) -> None:
        self._sink(delta)

    def on_batch(self, calls: Sequence[Call], run: Run) -> None:
        for call in calls:
            self._sink(ToolCallEvent(call.id, call.name, call.arguments))

    def on_result(self, call: Call, result: ToolResult, run: Run) -> None:
        self._sink(ToolResultEvent(call.id, call.name, result.text, result.is_error, result.display))

    def on_event(self, event: Event, run: Run) -> None:
        self._sink(event)

    def on_end(self, end: ResultEvent | ErrorEvent, run: Run) -> None:
        self._sink(end)


def message_events(message: Message) -> Iterator[Event]:
    if isinstance(message, UserMessage) and message.kind in ("prompt", "steer"):
        yield UserEvent(message.prompt_id, message.text, message.attachments, message.kind == "steer")
    elif isinstance(message, AssistantMessage):
        yield AssistantEvent(message.text)
