"""This module adds the messages that the user sends during a run to that run."""

from collections.abc import Callable
from dataclasses import replace

from harness.kernel import Extension, Run, UserMessage
from harness.workspace.guard.reads import Reads
from orca_daemon.session.prompts.queue import Queue


class Steering(Extension):
    reaches_subagents = False

    def __init__(self, queue: Queue, reads: Reads) -> None:
        self._queue = queue
        self._reads = reads

    def take(self, append: Callable[[UserMessage], None]) -> None:
        """Passes each steering message to `append`, and takes the message off the queue unless `append` raises."""
        taken = []
        try:
            for entry in self._queue.having("steering"):
                assert entry.composed
                append(replace(entry.composed.message, kind="steer"))
                taken.append(entry)
                self._reads.take_over(entry.composed.reads)
        finally:
            if taken:
                self._queue.remove(*taken)  # at once, since each removal stores the queue

    async def before_turn(self, run: Run) -> None:
        self.take(run.append)

    async def after_turn(self, run: Run) -> None:
        """Appends the steering messages that are waiting. If the model has just given its answer, they make the run go
        on.
        """
        self.take(run.append)
