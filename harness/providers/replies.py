"""What holds for a reply in any protocol. No I/O."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.kernel import AssistantMessage, ModelError, NoticeEvent, Usage

_MAX_FIGURE = 10**12


@contextmanager
def checking_shape() -> Iterator[None]:
    """Around code that trusts the shape of what a server sent."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"The server sent a chunk of the wrong shape ({error})."
        raise ModelError(message, code="protocol", transient=True) from error


def reported_usage(sent: Any, cached: Any, received: Any, cost: object = None) -> Usage:
    """A figure that cannot be true, such as -1 for "unknown", counts as not reported."""
    counts = (int(count or 0) for count in (sent, cached, received))
    sent, cached, received = (count if 0 <= count < _MAX_FIGURE else 0 for count in counts)
    paid = float(cost) if isinstance(cost, int | float) and 0 <= cost < _MAX_FIGURE else None
    return Usage(sent, cached, received, paid)


def ending_notices(message: AssistantMessage, *, is_cut: bool, is_filtered: bool = False) -> Iterator[NoticeEvent]:
    if is_cut:
        yield NoticeEvent("warning", "The model reached its output limit, so its answer is cut short.")
    elif is_filtered:
        yield NoticeEvent("warning", "The provider's content filter cut the answer short.")
    elif not message.calls and not message.text.strip():
        yield NoticeEvent("warning", "The model gave an empty answer.")
