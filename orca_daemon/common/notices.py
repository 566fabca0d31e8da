"""This module makes text safe to show. It masks keys for the model, and reveals hidden characters for the user."""

import re
from dataclasses import replace

from harness.kernel import Message, NoticeEvent, Text, UserMessage
from harness.workspace import guard
from harness.workspace.text.secrets import Secrets

_NOT_PLAIN_ASCII = re.compile(r"[^ -~\n\t]")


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


def with_remedy(text: str, for_shell: str, *, label: str, command: str, warning: str | None = None) -> NoticeEvent:
    """Returns a warning with its remedy in two forms: as advice `for_shell`, and as a slash `command` for a client."""
    remedy = {"text": text, "label": label, "command": command, **({"warning": warning} if warning else {})}
    return NoticeEvent("warning", f"{text} {for_shell}", remedy=remedy)


def visible(text: str) -> str:
    """Returns `text` with each character that could hide or reorder what the user sees written out, as in `\\u202e`.

    All text that the daemon sends to be shown has passed through this function, so no client escapes anything.
    """
    return _NOT_PLAIN_ASCII.sub(lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)
