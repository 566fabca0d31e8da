"""Counts tokens and cost."""

from harness.kernel import AssistantMessage, Event, Extension, Message, Run, Usage, UsageEvent


class UsageMeter(Extension):
    """Emits a `UsageEvent` for each model call that reports usage, and adds up all such events in `total`."""

    def __init__(self) -> None:
        self.total = Usage()

    def on_message(self, message: Message, run: Run) -> None:
        if isinstance(message, AssistantMessage) and (usage := message.usage):
            run.emit(UsageEvent(usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost))

    def on_event(self, event: Event, run: Run) -> None:
        if isinstance(event, UsageEvent):
            self.total += Usage(event.input_tokens, event.cached_tokens, event.output_tokens, event.cost)
