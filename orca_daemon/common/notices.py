"""This module makes the messages that the daemon itself adds to a conversation, with the secrets in them masked."""

from dataclasses import replace

from harness.kernel import Message, Text, UserMessage
from harness.workspace import guard
from harness.workspace.text.secrets import Secrets


def masked(message: UserMessage, secrets: Secrets) -> UserMessage:
    parts = tuple(Text(secrets.mask(part.text)) if isinstance(part, Text) else part for part in message.parts)
    if parts == message.parts:
        return message
    return replace(message, parts=parts, receipts=tuple(map(guard.in_part, message.receipts)))


def notice(text: str, secrets: Secrets) -> UserMessage:
    """Returns a message from the harness to the model, with the secrets in `text` masked."""
    return UserMessage((Text(secrets.mask(text)),), "notice")


def has_extra(message: Message) -> bool:
    """Returns whether `message` is one in which an extension has noted something for itself."""
    return isinstance(message, UserMessage) and bool(message.extra)


def lasting_notice(name: str, text: str, secrets: Secrets) -> UserMessage:
    """Returns a notice that no trim of the context drops, until a later one with the same `name` replaces it."""
    message = notice(text, secrets)
    return replace(message, receipts=({"lasting": name, "text": message.text},))
