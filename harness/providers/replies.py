"""This module has the helpers that all protocols share for reading a model's reply. It does no I/O."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.kernel import ModelError, Usage

_MAX_FIGURE = 10**12


@contextmanager
def checking_shape() -> Iterator[None]:
    """Turns the errors that malformed server data causes inside the block into a transient `ModelError`."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"The server sent a chunk of the wrong shape ({error})."
        raise ModelError(message, code="protocol", transient=True) from error


def require_text(value: Any) -> str:
    """Returns `value`, or raises `TypeError` if it is not a string. Call it inside `checking_shape`."""
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__} in place of a string")
    return value


def reported_usage(sent: Any, cached: Any, received: Any, cost: object = None) -> Usage:
    """Builds a `Usage` from a server's figures. An impossible figure, such as -1, counts as not reported."""
    counts = (int(count or 0) for count in (sent, cached, received))
    sent, cached, received = (count if 0 <= count < _MAX_FIGURE else 0 for count in counts)
    paid = float(cost) if isinstance(cost, int | float) and 0 <= cost < _MAX_FIGURE else None
    return Usage(sent, cached, received, paid)


def cache_writes(details: Any) -> int:
    """Returns how many input tokens were written to the cache, according to the `details` of a usage report."""
    count = (details or {}).get("cache_write_tokens")
    return count if isinstance(count, int) and count > 0 else 0


def output_tokens(usage: Any, sent: str, received: str) -> Any:
    """Returns the output in a `usage` report, whose fields for input and output are called `sent` and `received`.

    Gemini and xAI leave reasoning out of that field, although it is paid for as output, and count it in the total. The
    source is pydantic-ai, models/openai/_response_fields.py.
    """
    counted, thought = int(usage.get(received) or 0), (usage.get(f"{received}_details") or {}).get("reasoning_tokens")
    if not (usage.get("total_tokens") and usage.get(sent)):
        return counted + thought if thought and thought > counted else counted
    # A gateway may count cached input apart too.
    cached = sum(int(usage.get(f"cache_{kind}_input_tokens") or 0) for kind in ("read", "creation"))
    apart = max(0, int(usage["total_tokens"]) - int(usage[sent]) - counted - cached)
    return counted + (min(apart, thought) if thought else apart)
