"""This module derives the messages that are sent to the model from the transcript. It does no I/O.

A compaction is one more message in the transcript, so it is stored, rewound and forked with the other messages. Its
text is the summary. It also holds counts, measured back from its own position, that say how the earlier messages are
sent.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

from harness.context import tokens
from harness.kernel import AssistantMessage, Message, Reasoning, Text, ToolMessage, ToolResult, UserMessage
from harness.kernel.frozen import frozen

_NOT_WORTH_A_STUB = 300  # characters
_ANSWERED_CHARS = 1000


@frozen
class CompactionPlan:
    kept: int
    """This is the number of messages before the compaction that are still sent. The summary replaces all older
    messages.
    """
    whole: int
    """This is the number of kept messages, counting from the newest, that keep their tool output."""
    clip: int | None = None
    """If this is set, the tool output that is kept is cut to this many characters."""
    summary: str = ""
    is_answered: bool = False
    """This is true if the last prompt's run had finished, so that the prompt must not be sent as if it were new."""

    def to_message(self) -> UserMessage:
        counts = {name: value for name, value in asdict(self).items() if name != "summary"}
        return UserMessage((Text(self.summary),), "compaction", extra=counts)


def is_compaction(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.kind == "compaction"


def latest(messages: Sequence[Message]) -> tuple[int, CompactionPlan]:
    """Returns the index of the last compaction, and its plan. If there is no compaction, returns -1 and a plan that
    keeps no earlier messages.
    """
    for index in reversed(range(len(messages))):
        if isinstance(message := messages[index], UserMessage) and message.kind == "compaction" and message.extra:
            counts = (message.extra[name] for name in ("kept", "whole", "clip"))
            return index, replace(
                CompactionPlan(*counts), summary=message.text, is_answered=message.extra.get("is_answered", False)
            )
    return -1, CompactionPlan(0, 0)


def head(messages: Sequence[Message], end: int, plan: CompactionPlan) -> list[Message]:
    """Returns the messages to send in place of `messages[:end]`, once `plan` is applied to them."""
    start = boundary(messages, max(end - plan.kept, 0), end)
    sent: list[Message] = []
    asked = [messages[index] for index in latest_request(messages, end) if index < start]
    notes = [f"[Earlier in this conversation, in short:]\n{plan.summary}"] if plan.summary else []
    if asked and plan.is_answered:
        words = "\n".join(each.text for each in asked if isinstance(each, UserMessage))[:_ANSWERED_CHARS]
        notes, asked = [*notes, f"[The user's last request, which you have already answered:]\n{words}"], []
    notes += _lasting(messages[:end], start)
    if notes:
        sent.append(UserMessage((Text("\n".join(notes)),), "notice"))
    sent += asked
    for index in range(start, end):
        message = messages[index]
        if not is_compaction(message):
            sent.append(_stubbed(message) if index < end - plan.whole else _clipped(message, plan.clip))
    return sent


def latest_request(messages: Sequence[Message], end: int) -> list[int]:
    """Returns the indexes of the last prompt before `end`, and of the steering messages between that prompt and
    `end`.
    """
    found = []
    for index in reversed(range(end)):
        if isinstance(message := messages[index], UserMessage) and message.kind in ("prompt", "steer"):
            found.append(index)
            if message.kind == "prompt":
                break
    return found[::-1]


def boundary(messages: Sequence[Message], index: int, end: int) -> int:
    """Returns the first index from `index` on at which a cut does not separate a call from its result."""
    while index < end and isinstance(messages[index], ToolMessage):
        index += 1
    return index


def _lasting(messages: Sequence[Message], start: int) -> list[str]:
    """Returns the texts that must survive a compaction: the newest text for each name that a receipt marks as
    "lasting".

    A text is left out if it came with a user message at or after `start`, since that message is still sent.
    """
    texts = {}
    for index, message in enumerate(messages):
        for receipt in () if isinstance(message, AssistantMessage) else message.receipts:
            if isinstance(name := receipt.get("lasting"), str) and isinstance(text := receipt.get("text"), str):
                is_sent = index >= start and isinstance(message, UserMessage)
                texts[name] = "" if is_sent else text
    return list(filter(None, texts.values()))


def _stubbed(message: Message) -> Message:
    if isinstance(message, AssistantMessage):
        if Reasoning not in map(type, message.parts):
            return message
        return replace(message, parts=tuple(part for part in message.parts if not isinstance(part, Reasoning)))
    if isinstance(message, UserMessage) or (
        len(message.result.text) <= _NOT_WORTH_A_STUB and not message.result.images
    ):
        return message
    stub = f'[Removed to save space. To see it again: read_tool_result(id="{message.call_id}").]'
    return ToolMessage(message.call_id, message.name, ToolResult(stub, message.result.is_error))


def _clipped(message: Message, limit: int | None) -> Message:
    if limit is None or not isinstance(message, ToolMessage):
        return message
    result = message.result
    if len(result.text) <= max(limit, _NOT_WORTH_A_STUB) and not result.images:
        return message
    start = result.text[:limit]
    start = start[: start.rfind("\n") + 1] or start
    place = f'id="{message.call_id}", offset={start.count(chr(10)) + 1}'
    note = f"[Cut to fit the context. Ask for less at a time, or read on with read_tool_result({place}).]"
    return tokens.cut_from(message, replace(message, result=ToolResult(start + note, result.is_error)))
