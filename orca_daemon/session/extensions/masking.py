"""This module keeps keys that turn up in files and tool results out of the transcript and the events."""

from dataclasses import replace

from harness.kernel import Call, Extension, ToolContext, ToolResult
from harness.workspace import guard
from harness.workspace.text.secrets import Secrets


class Masking(Extension):
    """This extension masks the secrets in each tool result. The output of commands is masked earlier, where it is read
    from the process.
    """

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
