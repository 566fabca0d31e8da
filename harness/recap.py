"""This module writes earlier turns as a short record."""

from harness.kernel import Message, UserMessage


def ends_stage(message: Message) -> bool:
    """Returns whether `message` is the last record that one trim has written."""
    return isinstance(message, UserMessage) and message.extra == {"endsStage": True}
