"""This module counts the tokens and the cost of model calls."""

from harness.kernel import AssistantMessage, Event, Extension, Message, ModelError, Run, Usage, UsageEvent


class UsageMeter(Extension):
    """This extension emits a `UsageEvent` for each model call that reports usage, and adds up all such events in
    `total`.
    """

    def __init__(self) -> None:
        self.total = Usage()

    def on_message(self, message: Message, run: Run) -> None:
        if isinstance(message, AssistantMessage):
            _report(message.usage, run)

    async def retry_model(self, error: ModelError, attempt: int, run: Run) -> bool:
        _report(error.usage, run)
        return False

    def on_event(self, event: Event, run: Run) -> None:
        if isinstance(event, UsageEvent):
            self.total += Usage(event.input_tokens, event.cached_tokens, event.output_tokens, event.cost)


def _report(usage: Usage | None, run: Run) -> None:
    if usage:
        run.emit(UsageEvent(usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost))
