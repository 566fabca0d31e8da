"""This module rewrites messages into forms that stricter servers accept. It does no I/O.

The functions work on the messages of a request, and never change the transcript. Rewriting the same message always
gives the same object, so the message's cached encoding and the provider's cache of the prefix both stay valid.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import wraps

from harness.kernel import AssistantMessage, Call, Image, Message, Reasoning, Text, ToolMessage, UserMessage

Rewrite = Callable[[Message], Message]

_BRIDGE = AssistantMessage((Text("OK."),))


def remembered(rewrite: Rewrite) -> Rewrite:
    """Wraps `rewrite` so that it runs only once for each message. If the rewrite changes nothing, the wrapper returns
    the original message object.
    """

    @wraps(rewrite)
    def once(message: Message) -> Message:
        if once not in message.memo:
            message.memo[once] = None if (new := rewrite(message)) == message else new
        known: Message | None = message.memo[once]
        return known or message

    return once


def images_of(message: Message) -> Sequence[Image]:
    if isinstance(message, ToolMessage):
        return message.result.images
    return [part for part in message.parts if isinstance(part, Image)]


def with_images_replaced(message: Message, replacement: Callable[[Image], Image | Text]) -> Message:
    if not images_of(message):
        return message
    if isinstance(message, ToolMessage):
        new = list(map(replacement, message.result.images))
        text = "\n".join([message.result.text, *(each.text for each in new if isinstance(each, Text))])
        kept = tuple(each for each in new if isinstance(each, Image))
        return replace(message, result=replace(message.result, text=text, images=kept))
    parts = tuple(replacement(part) if isinstance(part, Image) else part for part in message.parts)
    return replace(message, parts=parts)  # type: ignore[arg-type]


@remembered
def without_images(message: Message) -> Message:
    return with_images_replaced(message, lambda _: Text("[An image is left out here: the server does not take it.]"))


@remembered
def without_reasoning(message: Message) -> Message:
    """Returns the message without its reasoning and without any provider-specific fields."""
    if not isinstance(message, AssistantMessage):
        return message
    parts = tuple(replace(part, extra=None) for part in message.parts if not isinstance(part, Reasoning))
    return message if parts == message.parts and not message.extra else AssistantMessage(parts, message.usage)


@remembered
def with_plain_ids(message: Message) -> Message:
    """Returns the message with each call id replaced by one of nine letters and digits."""
    if isinstance(message, ToolMessage):
        return replace(message, call_id=_plain_id(message.call_id))
    if isinstance(message, UserMessage):
        return message
    return replace(
        message, parts=tuple(replace(p, id=_plain_id(p.id)) if isinstance(p, Call) else p for p in message.parts)
    )


@remembered
def with_text_before_calls(message: Message) -> Message:
    if not isinstance(message, AssistantMessage) or message.text.strip() or not message.calls:
        return message
    first = message.parts.index(message.calls[0])
    return replace(message, parts=(*message.parts[:first], Text("Working."), *message.parts[first:]))


def with_alternating_roles(messages: Sequence[Message]) -> list[Message]:
    """Merges consecutive user messages, and puts a filler answer between a tool result and a user message.

    Images in tool results move to the next user message, since some protocols would otherwise send them in an extra
    user message.
    """
    rewritten, said = list[Message](), list[UserMessage]()

    def let_user_speak() -> None:
        if said:
            rewritten.extend([_BRIDGE] if rewritten and isinstance(rewritten[-1], ToolMessage) else [])
            rewritten.append(said[0] if len(said) == 1 else _joined(said))
            said.clear()

    for message in messages:
        if isinstance(message, UserMessage):
            said.append(message)
        elif isinstance(message, ToolMessage) and message.result.images:
            rewritten.append(replace(message, result=replace(message.result, images=())))
            said.append(UserMessage((Text(f"Images from {message.name}:"), *message.result.images), "notice"))
        elif isinstance(message, ToolMessage):
            rewritten.append(message)
        elif message.calls or message.text.strip():
            let_user_speak()
            rewritten.append(message)
    let_user_speak()
    return rewritten


def as_one_message(messages: Sequence[Message]) -> list[Message]:
    """Rewrites the whole conversation as the text of one user message, so that the request has the same form as a
    session's first request.
    """
    if len(messages) < 2:
        return list(messages)
    rows = ["[The conversation so far, as a record. Go on from its end, and call tools in the usual way.]"]
    rows += (row for message in messages for row in _rows(message))
    images = (image for message in messages for image in images_of(message))
    receipts = (each for message in messages if not isinstance(message, AssistantMessage) for each in message.receipts)
    return [UserMessage((Text("\n\n".join(rows)), *images), receipts=tuple(receipts))]


def _plain_id(call_id: str) -> str:
    if len(call_id) == 9 and call_id.isascii() and call_id.isalnum():
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _joined(messages: Sequence[UserMessage]) -> UserMessage:
    parts = tuple(part for message in messages for part in message.parts)
    return UserMessage(parts, receipts=tuple(each for message in messages for each in message.receipts))


def _rows(message: Message) -> Iterator[str]:
    if isinstance(message, ToolMessage):
        yield f"[{message.name} {'failed' if message.result.is_error else 'gave'}:]\n{message.result.text}"
        return
    for part in message.parts:
        if isinstance(part, Call):
            yield f"[You called {part.name}:]\n{json.dumps(part.arguments, ensure_ascii=False, default=str)}"
        elif isinstance(part, Text) and part.text.strip():
            yield f"[{'The user' if isinstance(message, UserMessage) else 'You'} wrote:]\n{part.text}"
