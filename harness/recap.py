"""This module writes earlier turns as a recap, which keeps what was said and gives each call one line. It does no I/O.

A call and its result leave the request together. A call that stayed with its arguments cut out would teach the model to
write such calls, and would no longer match its signature.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from harness import rewrites
from harness.kernel import AssistantMessage, Call, Image, Json, Message, Text, ToolMessage, ToolResult, UserMessage
from harness.kernel.frozen import frozen

WHOLE_CONVERSATION = "conversation"
"""Given this id, `read_tool_result` pages through a recap of the whole session."""

_HEADING = "[Your calls, in short. read_tool_result(id) has one in full.]"
_to_json = json.JSONEncoder(ensure_ascii=False).encode
_ID_CHARS = 8
_ARGUMENT_CHARS = 100
_RESULT_CHARS = 120
_NOTICE_CHARS = 300
_REPORT_CHARS = 3000
_ATTACHMENT_CHARS = 4000
_FAILURE_CHARS = 2000
_BRIEF_FAILURE_CHARS = 300
_SOUNDS_FAILED = re.compile(
    r"Traceback|panicked at|\bFAIL(?:ED)?\b|\b[1-9]\d* (?:failed|failing|errors?)\b|\berror[:\[ ]"
)
"""A test's exit code is lost if its output is piped, as to `tail`, so a failure is also known by its words."""


@frozen
class Failure:
    """A failure is a call that went wrong. `index` is the place of its result among the messages."""

    index: int
    call: str
    output: str
    """This is the end of the output."""


def folded(messages: Iterable[Message], whole: Sequence[Message] = ()) -> list[Message]:
    """Returns `messages` with each stretch of calls, results and notices replaced by one notice that recaps them.

    The user's messages and the model's final answers stay messages. Those in `whole` keep their attachments too.
    """
    stage, rows, calls = list[Message](), list[str](), dict[str, Call]()

    def end_recap() -> None:
        if rows:
            stage.append(UserMessage((Text("\n".join([_HEADING, *rows])),), "notice", extra={"recap": "part"}))
            rows.clear()

    for message in messages:
        if is_from_user(message):
            end_recap()
            stage.append(message if any(message is each for each in whole) else _without_attachments(message))
        elif isinstance(message, AssistantMessage) and not message.calls:
            end_recap()
            stage.append(rewrites.without_reasoning(message))
        else:
            rows += _rows(message, calls)
    end_recap()
    for index, message in reversed(list(enumerate(stage))):
        if isinstance(message, UserMessage) and is_recap(message):
            stage[index] = replace(message, extra={"recap": "last"})
            break
    return stage


def as_text(messages: Iterable[Message]) -> str:
    """Returns a recap of `messages` as one text."""
    speakers = {"notice": "", "prompt": "User: ", "steer": "User: "}
    return "\n".join(
        f"{speakers[each.kind] if isinstance(each, UserMessage) else 'You: '}{each.text.removeprefix(_HEADING).strip()}"
        for each in folded(messages)
        if not isinstance(each, ToolMessage)
    )


def users_words(messages: Iterable[Message]) -> Iterator[str]:
    """Yields all that the user has typed in `messages`, with their answers to questions."""
    calls = dict[str, Call]()
    for message in messages:
        if isinstance(message, AssistantMessage):
            calls |= {call.id: call for call in message.calls}
        elif is_from_user(message):
            kept = _without_attachments(message)
            assert isinstance(kept, UserMessage)
            yield "\n".join(part.text for part in kept.parts if isinstance(part, Text))
        elif isinstance(message, ToolMessage) and _has(message, "fromUser"):
            yield from _rows(message, calls)


def open_failure(messages: Sequence[Message], start: int, end: int) -> Failure | None:
    """Returns the newest failure between `start` and `end` that has much to say, or None if there is none or the same
    call has succeeded since.
    """
    results, succeeded = dict[str, tuple[int, ToolResult]](), set[str]()
    for index in reversed(range(start, end)):
        if isinstance(message := messages[index], ToolMessage):
            results[message.call_id] = index, message.result
        for call in reversed(message.calls) if isinstance(message, AssistantMessage) else ():
            place, result = results.get(call.id, (end, ToolResult("")))
            output, line = result.text[-_FAILURE_CHARS:], call_line(call)
            if not (result.is_error or ("command" in call.arguments and _SOUNDS_FAILED.search(output))):
                succeeded.add(line)
            elif len(output) > _BRIEF_FAILURE_CHARS:
                return None if line in succeeded else Failure(place, line, output)
    return None


def is_from_user(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.kind in ("prompt", "steer")


def has_users_words(message: Message) -> bool:
    return is_from_user(message) or (isinstance(message, ToolMessage) and _has(message, "fromUser"))


def is_recap(message: Message) -> bool:
    return isinstance(message, UserMessage) and "recap" in (message.extra or ())


def ends_stage(message: Message) -> bool:
    """Returns whether `message` is the last recap that one trim has written. Later trims change nothing before it."""
    return isinstance(message, UserMessage) and message.extra == {"recap": "last"}


def short_id(full_id: str) -> str:
    """Returns the end of a long id, which `read_tool_result` takes in its place."""
    return full_id if len(full_id) <= 2 * _ID_CHARS else full_id[-_ID_CHARS:]


def call_line(call: Call) -> str:
    """Returns the call's name and the start of each argument, on one line."""
    name, arguments = call.name, call.arguments
    if name == "call_tool" and isinstance(inner := arguments.get("arguments"), dict):
        name, arguments = str(arguments.get("name")), inner
    texts = (value if isinstance(value, str) else f"{key}={_to_json(value)}" for key, value in arguments.items())
    return _start(" ".join([name, *(_start(each, _ARGUMENT_CHARS) for each in texts)]), 2 * _ARGUMENT_CHARS)


def argument_lines(arguments: Json) -> str:
    """Returns each argument in full after its name. A string stands as it is, without quotes or escapes."""
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else _to_json(value)}" for name, value in arguments.items()
    )


def shortened(text: str, limit: int) -> str:
    """Cuts the middle out of `text` so that it fits in `limit` bytes. The limit is in bytes because bytes predict
    tokens better than characters do.
    """
    data, gap = text.encode("utf-8", "replace"), b"\n[...]\n"
    if len(data) <= limit:
        return text
    lead = (limit - len(gap)) // 3
    return (data[:lead] + gap + data[-2 * lead :]).decode(errors="ignore") if lead > 0 else ""


def _rows(message: Message, calls: dict[str, Call]) -> list[str]:
    """Returns the lines of a recap for `message`. An answer's calls are put in `calls`, to be named with their
    results.
    """
    if isinstance(message, AssistantMessage):
        calls |= {call.id: call for call in message.calls}
        return [f"You: {said}"] if (said := message.text.strip()) else []
    if isinstance(message, UserMessage):
        is_sent_apart = message.kind == "compaction" or _has(message, "lasting")
        return [] if is_sent_apart else [_start(message.text, _NOTICE_CHARS)]
    result, named = message.result, short_id(message.call_id)
    if _has(message, "over"):
        return [f"{named}: {_start(result.text, _RESULT_CHARS)}"]
    line = f"{named}: {call_line(calls.get(message.call_id) or Call('', message.name, {}))}"
    if _has(message, "fromUser"):
        return [f"{line} -> {result.text}"]
    if _has(message, "report"):
        return [f"{line} -> {shortened(result.text, _REPORT_CHARS)}"]
    if len(result.text) <= _RESULT_CHARS:
        return [f"{line} -> {' '.join(result.text.split())}"]
    return [f"{line} -> failed: ...{' '.join(result.text[-_RESULT_CHARS:].split())}" if result.is_error else line]


@rewrites.remembered
def _without_attachments(message: Message) -> Message:
    """Returns a message of the user's with all that they typed, but without its images and its long attachments."""
    assert isinstance(message, UserMessage)
    way_back = f'read_tool_result(id="{short_id(message.prompt_id)}") has it.]'
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if isinstance(part, Image):
            parts[index] = Text(f"[An image is left out here. {way_back}")
        elif index and len(part.text) > _ATTACHMENT_CHARS:
            parts[index] = Text(f"{part.text[:_NOTICE_CHARS]}\n[The rest is left out here. {way_back}")
    return message if tuple(parts) == message.parts else replace(message, parts=tuple(parts), receipts=())


def _has(message: ToolMessage | UserMessage, key: str) -> bool:
    return any(key in receipt for receipt in message.receipts)


def _start(text: str, limit: int) -> str:
    return " ".join(text[:limit].split()) + ("..." if len(text) > limit else "")
