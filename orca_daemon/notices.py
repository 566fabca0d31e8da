"""This module makes text safe to show. It masks keys for the model, and reveals hidden characters for the user."""

from dataclasses import replace

from harness.kernel import Text, UserMessage
from harness.workspace import Secrets, guard


def masked(message: UserMessage, secrets: Secrets) -> UserMessage:
    parts = tuple(Text(secrets.mask(part.text)) if isinstance(part, Text) else part for part in message.parts)
    if parts == message.parts:
        return message
    return replace(message, parts=parts, receipts=tuple(map(guard.in_part, message.receipts)))


def notice(text: str, secrets: Secrets) -> UserMessage:
    """Returns a message from the harness to the model, with the secrets in `text` masked."""
    return UserMessage((Text(secrets.mask(text)),), "notice")


def visible(text: str) -> str:
    """Spells out the characters that could hide or reorder what the user is shown."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
