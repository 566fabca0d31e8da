"""This module stops a model that keeps making the same failing call."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace

from harness.kernel import Call, Extension, Run, RunError, ToolContext, ToolResult


@dataclass(slots=True)
class _Failures:
    turns: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    this_turn: set[tuple[str, str, str]] = field(default_factory=set)


class RepetitionGuard(Extension):
    """This extension warns the model, and then stops the run, when one call fails with the same output in several
    turns.

    A successful call of a tool that is not read-only resets the counts, because rerunning a failing test after an edit
    is progress.
    """

    def __init__(self, *, warn_at: int = 3, stop_at: int = 5) -> None:
        self._warn_at = warn_at
        self._stop_at = stop_at

    async def after_tool(self, call: Call, result: ToolResult, context: ToolContext) -> ToolResult:
        if not result.is_error:
            if self in context.run.state and context.tool and not context.tool.spec.read_only:
                del context.run.state[self]
            return result
        failures = context.run.state.setdefault(self, _Failures())
        assert isinstance(failures, _Failures)
        key = call.name, json.dumps(call.arguments, sort_keys=True, default=repr), result.text.replace(call.id, "")
        failures.this_turn.add(key)
        count = failures.turns[key] + 1
        if count < self._warn_at:
            return result
        warning = f"[This same call has failed {count} times. Do something else, or the run will be stopped.]"
        return replace(result, text=f"{result.text}\n{warning}")

    async def after_turn(self, run: Run) -> None:
        failures = run.state.get(self)
        if not isinstance(failures, _Failures):
            return
        failed, failures.this_turn = failures.this_turn, set()
        failures.turns.update(failed)
        for key in failed:
            if failures.turns[key] >= self._stop_at:
                message = (
                    f"Stopped: the model made the same failing {key[0]} call {self._stop_at} times: {key[2][:200]}"
                )
                raise RunError(message, code="repeated_failure")
