"""This module counts or estimates how many tokens a message takes."""

import json
from collections.abc import Iterable, Sequence

from harness.context.abilities import CountsTokens
from harness.images import ImageLimits, header_of
from harness.kernel import Call, Image, Message, Model, Request, ToolMessage
from harness.rewrites import images_of

BYTES_PER_TOKEN = 3.6

_PIXELS_PER_TOKEN = 750
_IMAGE_TOKENS = 100, 4800  # the least and the most: services scale a large image down
_MESSAGE_TOKENS = 5
_KEY = "tokens"


def size(message: Message) -> int:
    """Returns the message's size in tokens: the count that `measure` stored, or else an estimate, which is cached."""
    known: int | None = message.memo.get(_KEY)
    if known is None:
        text, images = _content(message)
        known = message.memo[_KEY] = estimate(text) + images + _MESSAGE_TOKENS
    return known


def cut_from(whole: ToolMessage, part: ToolMessage) -> ToolMessage:
    """Returns `part`, an excerpt of `whole`, after caching its size in proportion to the size of `whole`."""
    text, images = _content(whole)
    density = (size(whole) - images - _MESSAGE_TOKENS) / max(estimate(text), 1)
    part.memo[_KEY] = round(estimate(part.result.text) * max(density, 1)) + _MESSAGE_TOKENS
    return part


def total(messages: Iterable[Message]) -> int:
    return sum(map(size, messages))


def estimate(text: str) -> int:
    return int((len(text) if text.isascii() else len(text.encode("utf-8", "replace"))) / BYTES_PER_TOKEN)


def overhead(request: Request) -> int:
    """Estimates the tokens of the request's system prompt and tool list."""
    tools = [[spec.name, spec.description, spec.parameters] for spec in request.tools]
    return estimate(request.system + json.dumps(tools, default=str)) + 10 * len(tools)


async def measure(messages: Sequence[Message], model: Model) -> None:
    """Counts and caches the tokens of the messages that have no size yet, if the model has a tokenizer."""
    if not isinstance(model, CountsTokens) or await model.count_tokens("") is None:
        return
    new = [(message, *_content(message)) for message in messages if _KEY not in message.memo]
    joined = "\n".join(text for _, text, _ in new)
    if joined and (counted := await model.count_tokens(joined)):
        scale = counted / max(estimate(joined), 1)
        for message, text, images in new:
            message.memo[_KEY] = round(estimate(text) * scale) + images + _MESSAGE_TOKENS


def _content(message: Message) -> tuple[str, int]:
    """Returns the message's text, and the number of tokens that its images take."""
    images = sum(map(_image_tokens, images_of(message)))
    if isinstance(message, ToolMessage):
        return message.result.text, images
    parts = (part for part in message.parts if not isinstance(part, Image))
    return "\n".join(f"{p.id} {p.name} {p.arguments!r}" if isinstance(p, Call) else p.text for p in parts), images


def _image_tokens(image: Image) -> int:
    least, most = _IMAGE_TOKENS
    if (header := header_of(image)) is None:
        return least
    scale = min(ImageLimits().longest_side / max(header.width, header.height), 1)
    return min(max(round(header.width * header.height * scale**2 / _PIXELS_PER_TOKEN), least), most)
