"""This module decides what the end of a model's answer means, whatever the protocol. It does no I/O."""

import re
from collections.abc import Iterator
from typing import Literal

from harness.kernel import AssistantMessage, ContextOverflowError, ModelError, NoticeEvent, Usage
from harness.providers import wordings

Ending = Literal["done", "cut", "filtered", "overflowed", "failed"]


def ending_of(reason: str | None) -> Ending:
    """Returns what a server's reason for stopping means. A reason that is not known is a failure. Some servers give no
    reason for an answer that is whole.
    """
    name = re.sub(r"[\s-]", "_", (reason or "stop").partition(":")[0].strip().lower())
    if name in wordings.DONE_REASONS:
        return "done"
    if name in wordings.CUT_REASONS:
        return "cut"
    if name in wordings.FILTERED_REASONS:
        return "filtered"
    return "overflowed" if name in wordings.OVERFLOW_REASONS else "failed"


def ending_notices(message: AssistantMessage, reason: str | None) -> Iterator[NoticeEvent]:
    """Yields a warning if the answer is cut short or empty.

    Raises `ModelError` if the server stopped for a `reason` that is a failure, or if the model reached its output limit
    before it wrote any answer.
    """
    is_empty = not message.calls and not message.text.strip()
    match ending_of(reason):
        case "failed":
            raise stopped_early(reason, message.usage)
        case "overflowed":
            raise ContextOverflowError("The model's window filled up while it was answering.")
        case "cut" if is_empty:
            said = "The model reached its output limit while it was still thinking, so there is no answer."
            advice = "Raise max_output_tokens, or lower the reasoning effort."
            raise ModelError(f"{said} {advice}", code="output_limit", usage=message.usage)
        case "cut":
            said = "The model reached its output limit, so its answer is cut short."
            yield NoticeEvent("warning", said, code="cut_short")
        case "filtered":
            yield NoticeEvent("warning", "The provider's content filter cut the answer short.", code="refused")
        case "done" if is_empty:
            yield NoticeEvent("warning", "The model gave an empty answer.")


def stopped_early(reason: str | None, usage: Usage | None = None) -> ModelError:
    said = f"The server ended the answer early, with the reason {str(reason)[:100]!r}."
    return ModelError(said, code="protocol", transient=True, usage=usage)
