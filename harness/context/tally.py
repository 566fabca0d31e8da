"""This module keeps count of what a run sends to the model. It does no I/O."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness import recap
from harness.context import tokens
from harness.kernel import AssistantMessage, Message, ToolMessage


@dataclass(slots=True)
class Tally:
    """A tally holds the messages that one run sends to the model, and their size. It is updated as the transcript
    grows.
    """

    seen: int
    """This is the number of the transcript's messages that the tally has accounted for."""
    overhead: int
    sent: list[Message] = field(default_factory=list)
    size: int = 0
    earlier_sizes: list[int] = field(default_factory=list)
    """These are the values of `size` at each request since the last compaction."""
    scale: float = 1.0
    """This is the ratio of the token count that the server reported to our own count."""
    has_overflowed: bool = False
    _by_kind: Counter[str] = field(default_factory=Counter)

    @property
    def used(self) -> int:
        return round((self.overhead + self.size) * self.scale)

    def contents(self) -> dict[str, int]:
        """Returns how many of the used tokens each kind of content takes, the largest first."""
        counts = self._by_kind + Counter(instructions=self.overhead)
        return {kind: round(count * self.scale) for kind, count in counts.most_common()}

    def add(self, message: Message) -> None:
        """Adds a message that has come since the last compaction."""
        if isinstance(message, AssistantMessage):
            self.earlier_sizes.append(self.size)
            if message.usage and message.usage.input_tokens:
                self.scale = min(max(message.usage.input_tokens / (self.overhead + self.size + 1), 0.6), 3.0)
        self.extend([message])

    def extend(self, messages: Iterable[Message]) -> None:
        """Adds messages without learning from their usage, which may be that of a request that is now compacted."""
        for message in messages:
            self.sent.append(message)
            self.size += (size := tokens.size(message))
            self._by_kind[_kind(message)] += size


def _kind(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        return "answers"
    if recap.is_from_user(message):
        return "prompts"
    if any("lines" in receipt for receipt in message.receipts):
        return "files"
    if isinstance(message, ToolMessage):
        return "output"
    return "recap" if recap.is_recap(message) else "instructions"
