"""This module reports progress from the thread that prepares a model, and lets other threads cancel that work."""

import sys
import time
from dataclasses import dataclass

from harness.kernel import NoticeEvent

_BAR_WIDTH = 30
_BAR_DELAY_SECONDS = 0.5
_NOTICE_SECONDS = 10
_WORTH_SHOWING_BYTES = 10_000_000


class Stopped(Exception):
    """This exception is raised in the loading thread when no request waits for the model any more."""


@dataclass(slots=True)
class ProgressStep:
    title: str
    done: int = 0
    total: int = 0
    """This is the size of the step's work in bytes, or 0 if the size is unknown."""


class Progress:
    """This class records the steps of loading a model. One thread writes the steps, and any number of
    `ProgressDisplay`s read them.
    """

    def __init__(self) -> None:
        self.steps: list[ProgressStep] = []
        self.stopped = False

    def begin(self, title: str, total: int = 0) -> None:
        self.check()
        self.steps.append(ProgressStep(title, total=total))

    def advance(self, count: int) -> None:
        self.check()
        self.steps[-1].done += count

    def check(self) -> None:
        if self.stopped:
            raise Stopped


class ProgressDisplay:
    """A display shows a `Progress` to the user, with a notice at the start of each step. During a step it draws a bar
    if standard error is a terminal, and otherwise gives more notices.
    """

    def __init__(self, progress: Progress) -> None:
        self._steps = progress.steps
        self._told = max(len(self._steps) - 1, 0)
        self._told_at = time.monotonic()
        self._drawn = 0

    def update(self) -> list[NoticeEvent]:
        now = time.monotonic()
        if new := self._steps[self._told :]:
            self.clear()
            self._told, self._told_at = self._told + len(new), now
            return [NoticeEvent("info", f"{step.title}...") for step in new]
        if not self._told or (step := self._steps[self._told - 1]).total < _WORTH_SHOWING_BYTES:
            return []
        share = min(step.done / step.total, 1)
        amount = f"{share:.0%} of {step.total / 1e6:,.0f} MB"
        if sys.stderr and sys.stderr.isatty():
            # A client may print the notice on this same terminal, and must get there first.
            if now - self._told_at >= _BAR_DELAY_SECONDS:
                self._draw(f"[{'#' * int(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {amount}")
        elif now - self._told_at >= _NOTICE_SECONDS:
            self._told_at = now
            return [NoticeEvent("info", f"{step.title}: {amount}")]
        return []

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        print(f"\r{line:<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
        self._drawn = len(line)
