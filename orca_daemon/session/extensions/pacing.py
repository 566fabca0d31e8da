"""This module lets the editor's messages through during a large batch of calls."""

import asyncio
from time import monotonic

from harness.kernel import Call, Extension, ToolContext

_SLICE_SECONDS = 0.001


class Pacing(Extension):
    """This extension spreads the starts of a batch's calls over several passes of the event loop.

    A read of a small file never suspends, so a hundred such reads would hold up the loop, and every keystroke, for 50
    ms. Calls may start only during a short slice of each pass, and the rest wait for the next pass, in order.
    """

    def __init__(self) -> None:
        self._slice_end: float | None = None

    async def before_tool(self, call: Call, context: ToolContext) -> None:
        while self._slice_end and monotonic() > self._slice_end:
            await asyncio.sleep(0)
        if self._slice_end is None:
            self._slice_end = monotonic() + _SLICE_SECONDS
            asyncio.get_running_loop().call_soon(self._next_pass)

    def _next_pass(self) -> None:
        self._slice_end = None
