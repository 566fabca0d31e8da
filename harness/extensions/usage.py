"""Counts tokens and cost."""

from harness.kernel import AssistantMessage, Extension, Message, Run, Usage, UsageEvent


class UsageMeter(Extension):
    """Emits a `UsageEvent` for each model call that reports usage, and adds them up in `total`."""

    def __init__(self) -> None:
        self.total = Usage()

    def on_message(self, message: Message, run: Run) -> None:
        if isinstance(message, AssistantMessage) and (usage := message.usage):
            self.total += usage
            run.emit(UsageEvent(usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost))
