"""This module stops a model that goes round in circles."""

import json
import re
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace

from harness.kernel import (
    AssistantMessage,
    Call,
    Delta,
    Extension,
    Message,
    ModelError,
    Run,
    RunError,
    ToolContext,
    ToolResult,
    UserMessage,
)

_WARN_AFTER = 4
_STOP_AFTER = 10
"""These are numbers of turns in a row that have brought nothing new."""
_WAITING_SECONDS = 5
_WAITING_WEIGHT = 0.2
"""A turn whose calls take long may be waiting for something, such as a build, so it counts for this much of a turn."""
_TIMES = re.compile(r"\b\d+(?:\.\d+)? ?(?:m?s|seconds)\b|\b\d\d:\d\d:\d\d(?:\.\d+)?")
_RAMBLING_CHARS = 8000
_LONGEST_REFRAIN = 500
_to_sorted_json = json.JSONEncoder(sort_keys=True, default=repr).encode


@dataclass(slots=True)
class _Turns:
    failures: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    failed_now: set[tuple[str, str, str]] = field(default_factory=set)
    outcomes: set[tuple[str, str, int]] = field(default_factory=set)
    """These are the calls of earlier turns, each with a checksum of its result."""
    outcomes_now: set[tuple[str, str, int]] = field(default_factory=set)
    idle: float = 0
    """This counts the turns in a row whose calls and results had all been seen before."""
    began_calls: float = 0
    streamed: list[str] = field(default_factory=list)
    streamed_chars: int = 0


class RepetitionGuard(Extension):
    """This extension warns the model, and then stops the run, when the model goes round in circles.

    That is so when one call fails with the same output in `stop_at` turns, and when ten turns in a row only repeat
    earlier calls with the same results. A successful call of a tool that is not read-only resets the count of failures,
    because rerunning a failing test after an edit is progress. An answer that repeats a few words without end is broken
    off, as an error that may pass.
    """

    def __init__(self, *, warn_at: int = 3, stop_at: int = 5) -> None:
        self._warn_at = warn_at
        self._stop_at = stop_at

    def on_delta(self, delta: Delta, run: Run) -> None:
        turns = self._turns(run)
        turns.streamed.append(delta.text)
        turns.streamed_chars += len(delta.text)
        if turns.streamed_chars >= _RAMBLING_CHARS:
            text, turns.streamed, turns.streamed_chars = "".join(turns.streamed), [], 0
            # A large delta is an answer that came whole, so it is not without end.
            if len(delta.text) < _LONGEST_REFRAIN and text.find(text[:-_LONGEST_REFRAIN], 1) > 0:
                raise ModelError("The model kept repeating the same words.", code="repetition", transient=True)

    def on_message(self, message: Message, run: Run) -> None:
        turns = self._turns(run)
        if isinstance(message, AssistantMessage):
            turns.streamed, turns.streamed_chars, turns.began_calls = [], 0, time.monotonic()
        elif isinstance(message, UserMessage) and message.kind in ("steer", "compaction"):
            turns.outcomes.clear()  # the model may now have good reason to look again

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        turns, text = self._turns(context.run), result.text.replace(call.id, "")
        arguments = _to_sorted_json(call.arguments)
        steady = text if context.tool and context.tool.spec.read_only else _TIMES.sub("", text)
        outcome = call.name, arguments, zlib.crc32(steady.encode(errors="replace"))
        turns.outcomes_now.add(outcome)
        if result.is_error:
            turns.failed_now.add(key := (call.name, arguments, text))
            if (count := turns.failures[key] + 1) >= self._warn_at:
                return _warned(result, f"This same call has failed {count} times.")
        elif context.tool and not context.tool.spec.read_only:
            turns.failures.clear()
            turns.failed_now.clear()
        if turns.idle >= _WARN_AFTER - 1 and outcome in turns.outcomes:
            return _warned(result, "Your last turns have only repeated earlier calls, with the same results.")
        return result

    async def after_turn(self, run: Run) -> None:
        turns = self._turns(run)
        failed, outcomes, turns.failed_now, turns.outcomes_now = turns.failed_now, turns.outcomes_now, set(), set()
        turns.failures.update(failed)
        for name, _, text in (key for key in failed if turns.failures[key] >= self._stop_at):
            message = f"Stopped: the model made the same failing {name} call {self._stop_at} times: {text[:200]}"
            raise RunError(message, code="repeated_failure")
        weight = _WAITING_WEIGHT if time.monotonic() - turns.began_calls >= _WAITING_SECONDS else 1
        turns.idle = turns.idle + weight if outcomes and outcomes <= turns.outcomes else 0
        turns.outcomes |= outcomes
        if turns.idle >= _STOP_AFTER:
            names = ", ".join(sorted({name for name, _, _ in outcomes}))
            message = f"Stopped: the model kept repeating its calls ({names}), and got the same results each time."
            raise RunError(message, code="repetition")

    def _turns(self, run: Run) -> _Turns:
        if not isinstance(turns := run.state.get(self), _Turns):
            turns = run.state[self] = _Turns()
        return turns


def _warned(result: ToolResult, fact: str) -> ToolResult:
    return replace(result, text=f"{result.text}\n[{fact} Do something else, or the run will be stopped.]")
