"""This module lets the editor's messages through during a large batch of calls."""

import asyncio

from harness.kernel import Call, Extension, ToolContext


class Pacing(Extension):
    """This extension starts the calls of a batch in order, each in its own pass of the event loop.

    A read of a small file never suspends, so a hundred such reads would hold up the loop, and every keystroke, for 50
    ms.
    """

    def __init__(self) -> None:
        self._starting = asyncio.Lock()

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        async with self._starting:
            await asyncio.sleep(0)
