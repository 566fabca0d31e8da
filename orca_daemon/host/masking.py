"""Keeps keys that turn up in files and results out of the transcript and the events."""

from dataclasses import replace

from harness.kernel import Call, Extension, Text, ToolContext, ToolResult, UserMessage
from harness.workspace import guard
from harness.workspace.secrets import Secrets


class Masking(Extension):
    """Goes before truncation, which stores what it cuts. The output of commands is masked where it is read."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        mask = self._secrets.mask
        if result.display:
            display = {name: mask(value) if isinstance(value, str) else value for name, value in result.display.items()}
            result = replace(result, display=display)
        if (text := mask(result.text)) == result.text:
            return result
        return replace(result, text=text, receipts=tuple(map(guard.in_part, result.receipts)))


def masked(message: UserMessage, secrets: Secrets) -> UserMessage:
    parts = tuple(Text(secrets.mask(part.text)) if isinstance(part, Text) else part for part in message.parts)
    if parts == message.parts:
        return message
    return replace(message, parts=parts, receipts=tuple(map(guard.in_part, message.receipts)))


def notice(text: str, secrets: Secrets) -> UserMessage:
    """A message from the harness to the model."""
    return UserMessage((Text(secrets.mask(text)),), "notice")
