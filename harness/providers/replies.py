"""This module has the helpers that all protocols share for reading a model's reply. It does no I/O."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.kernel import AssistantMessage, ModelError, NoticeEvent, Usage

_MAX_FIGURE = 10**12


@contextmanager
def checking_shape() -> Iterator[None]:
    """Turns the errors that malformed server data causes inside the block into a transient `ModelError`."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"The server sent a chunk of the wrong shape ({error})."
        raise ModelError(message, code="protocol", transient=True) from error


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


def ending_notices(message: AssistantMessage, *, is_cut: bool, is_filtered: bool = False) -> Iterator[NoticeEvent]:
    """Yields a warning if the answer is cut short or empty. Raises `ModelError` if the model reached its output limit
    before it wrote any answer.
    """
    is_empty = not message.calls and not message.text.strip()
    if is_cut and is_empty:
        reason = "The model reached its output limit while it was still thinking, so there is no answer."
        advice = "Raise max_output_tokens, or lower reasoning_effort."
        raise ModelError(f"{reason} {advice}", code="output_limit", usage=message.usage)
    if is_cut:
        yield NoticeEvent(
            "warning", "The model reached its output limit, so its answer is cut short.", code="cut_short"
        )
    elif is_filtered:
        yield NoticeEvent("warning", "The provider's content filter cut the answer short.", code="refused")
    elif is_empty:
        yield NoticeEvent("warning", "The model gave an empty answer.")
