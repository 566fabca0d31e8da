"""How many tokens a message takes."""

import json
from collections.abc import Iterable, Sequence

from harness.kernel import Call, Image, Message, Model, Request, ToolMessage

BYTES_PER_TOKEN = 3.6

_IMAGE_TOKENS = 1600
_MESSAGE_TOKENS = 5
_KEY = "tokens"


def size(message: Message) -> int:
    """By the tokenizer if `measure` has been there, and otherwise an estimate. Worked out once."""
    known: int | None = message.memo.get(_KEY)
    if known is None:
        text, images = _content(message)
        known = message.memo[_KEY] = estimate(text) + images * _IMAGE_TOKENS + _MESSAGE_TOKENS
    return known


def total(messages: Iterable[Message]) -> int:
    return sum(map(size, messages))


def estimate(text: str) -> int:
    return int((len(text) if text.isascii() else len(text.encode("utf-8", "replace"))) / BYTES_PER_TOKEN)


def overhead(request: Request) -> int:
    """Of the system prompt and the tool list."""
    tools = [[spec.name, spec.description, spec.parameters] for spec in request.tools]
    return estimate(request.system + json.dumps(tools, default=str)) + 10 * len(tools)


async def measure(messages: Sequence[Message], model: Model) -> None:
    """Counts the new ones among `messages` with the model's tokenizer, if it has one, in one call."""
    count_tokens = getattr(model, "count_tokens", None)
    if count_tokens is None or await count_tokens("") is None:
        return
    new = [(message, *_content(message)) for message in messages if _KEY not in message.memo]
    joined = "\n".join(text for _, text, _ in new)
    if joined and (counted := await count_tokens(joined)):
        scale = counted / max(estimate(joined), 1)
        for message, text, images in new:
            message.memo[_KEY] = round(estimate(text) * scale) + images * _IMAGE_TOKENS + _MESSAGE_TOKENS


def _content(message: Message) -> tuple[str, int]:
    """Its text, and the number of its images."""
    if isinstance(message, ToolMessage):
        return message.result.text, len(message.result.images)
    texts, images = [], 0
    for part in message.parts:
        if isinstance(part, Image):
            images += 1
        else:
            texts.append(f"{part.id} {part.name} {part.arguments!r}" if isinstance(part, Call) else part.text)
    return "\n".join(texts), images
