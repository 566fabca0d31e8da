"""This module parses the arguments of a tool call. Broken JSON is never repaired, because a guess could run something
that the model did not mean.
"""

import json
import math

from harness.kernel import Call, Json, ModelError

MAX_CALLS = 10_000
MAX_DEPTH = 100


def make_call(call_id: str, name: str, arguments: str, extra: Json | None = None, cut_off: bool = False) -> Call:
    """Builds a call from JSON `arguments`. If they are broken or cut off, the call's `problem` tells the model so."""
    if cut_off:
        problem = "This call was cut off by the output limit and did not run. Send it again in smaller pieces."
        return Call(call_id, name, {}, problem, extra)
    try:
        return Call(call_id, name, _parse(arguments), None, extra)
    except (ValueError, RecursionError) as error:
        problem = f"The call did not run: its arguments are not a JSON object ({error}). You sent: {arguments[:200]}"
        return Call(call_id, name, {}, problem, extra)


def require_room(calls_so_far: int) -> None:
    if calls_so_far >= MAX_CALLS:
        raise ModelError(f"The model made more than {MAX_CALLS:,} calls in one turn.", code="protocol")


def is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(arguments: str) -> Json:
    value = _DECODER.decode(arguments.strip() or "{}")
    if isinstance(value, str):  # some servers encode the object twice
        value = _DECODER.decode(value or "{}")
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"got {type(value).__name__}")
    level: list[object] = [value]
    for _ in range(MAX_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [child for children in inner for child in children]):
            return value
    raise ValueError(f"nested more than {MAX_DEPTH} deep")


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal} is not a number in JSON")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
