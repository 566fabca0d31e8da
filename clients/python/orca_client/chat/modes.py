"""This module steps through the modes for Shift+Tab, so that a mode that is only passed through allows nothing."""

from orca_client.chat.conversation import Conversation

_CYCLED = "ask", "edit", "sandbox", "plan"  # passing through auto would let the next call run unasked
_PERMISSIVE = "edit", "sandbox"


class ModeCycle:
    """This class switches to the next mode. Its async methods raise `DaemonError`."""

    def __init__(self, conversation: Conversation) -> None:
        self.offered = ""
        """This mode waits to be confirmed. During a run, it would at once let calls pass, even one that has asked."""
        self._conversation = conversation
        self._first = ""
        """This is the mode that the session had at the first step since anything was sent.

        The modes that followed were only passed through, so a plan is not carried out in any of them.
        """

    async def step(self) -> None:
        is_confinable = not (await self._conversation.request("status")).get("sandboxProblem")
        modes = [mode for mode in _CYCLED if is_confinable or mode != "sandbox"]
        now, self.offered = self.offered or self._conversation.mode, ""
        mode = modes[(modes.index(now) + 1) % len(modes) if now in modes else 0]
        self._first = self._first or now
        if mode in _PERMISSIVE and self._conversation.is_running:
            self.offered = mode
            return
        if mode == "plan" and self._first != self._conversation.mode:  # a plan is carried out in the mode before it
            await self._switch(self._first if self._first in modes[:-1] else modes[0])
        await self._switch(mode)

    async def confirm(self) -> None:
        mode = self.offered
        self.end()
        await self._switch(mode)

    def withdraw_offer(self) -> None:
        """Drops the offered mode, since the user has typed on, and their next Enter is for that text."""
        self.offered = ""

    def end(self) -> None:
        """Drops the offered mode, and takes the session's mode as the one that the user means."""
        self.offered = self._first = ""

    async def _switch(self, mode: str) -> None:
        await self._conversation.request("session/configure", mode=mode)
