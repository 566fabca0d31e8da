"""Brings what the user says during a run into that run."""

from collections import deque

from harness.kernel import Extension, Run, UserMessage


class Steering(Extension):
    """Goes after every other extension that appends, so that nothing is awaited between its last look and the end."""

    reaches_subagents = False

    def __init__(self) -> None:
        self.waiting: deque[UserMessage] = deque()

    async def before_turn(self, run: Run) -> None:
        while self.waiting:
            run.append(self.waiting[0])
            self.waiting.popleft()

    async def after_turn(self, run: Run) -> None:
        """After an answer, this makes the run go on."""
        await self.before_turn(run)
