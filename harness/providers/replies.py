"""What holds for a reply in any protocol. No I/O."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.kernel import AssistantMessage, ModelError, NoticeEvent


@contextmanager
def checking_shape() -> Iterator[None]:
    """Around code that trusts the shape of what a server sent."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        message = f"The server sent a chunk of the wrong shape ({error})."
        raise ModelError(message, code="protocol", transient=True) from error


def ending_notices(message: AssistantMessage, *, is_cut: bool, is_filtered: bool = False) -> Iterator[NoticeEvent]:
    if is_cut:
        yield NoticeEvent("warning", "The model reached its output limit, so its answer is cut short.")
    elif is_filtered:
        yield NoticeEvent("warning", "The provider's content filter cut the answer short.")
    elif not message.calls and not message.text.strip():
        yield NoticeEvent("warning", "The model gave an empty answer.")
