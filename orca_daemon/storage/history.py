"""This module parses a session's records into its history: messages, settings and usage. It does no I/O."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from harness.kernel import (
    AssistantMessage,
    Call,
    Image,
    Message,
    RunError,
    Text,
    ToolMessage,
    ToolResult,
    Usage,
    UserMessage,
)
from orca_daemon.storage.records import FORMAT, Record, require_counts, to_message, to_usage

_BLANK = object()
_PIECE_BYTES = 200_000
_DERIVED_EVENTS = "user", "assistant", "tool_call", "tool_result"
_EVENT_FIELDS: dict[str, dict[str, type]] = {
    "user": {"text": str},
    "assistant": {"text": str},
    "tool_call": {"callId": str, "name": str, "arguments": dict},
    "tool_result": {"callId": str, "name": str, "output": str, "isError": bool},
    "notice": {"level": str, "message": str},
    "context": {"usedTokens": int, "windowTokens": int},
    "result": {"status": str},
    "error": {"code": str, "message": str},
}
_DECODER = json.JSONDecoder(parse_constant=lambda name: None)  # NaN cannot be sent to a client or a model

Entry = tuple[Record, Message | None]


@dataclass(slots=True)
class History:
    header: Record = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    """These are the records that have not been rewound, in file order, each with its message if it has one."""
    settings: dict[str, object] = field(default_factory=dict)
    mode_before_plan: object = None
    """If `settings` choose plan mode, this is the mode that they chose before, or None if they chose none."""
    usage: Usage = field(default_factory=Usage)
    """This is the total usage, including the usage of turns that were rewound."""
    call_ids: set[str] = field(default_factory=set)
    epoch: int = 0
    """This counts how often the session has been resumed."""
    written_at: float | None = None
    """This is when the file was last written, if that is known."""
    damaged: list[int] = field(default_factory=list)
    """These are the numbers of the lines that could not be read."""
    size: int = 0
    line_count: int = 0
    """`size` and `line_count` say how many bytes and lines of the file have been read."""

    @property
    def is_isolated(self) -> bool:
        return self.header.get("isolated") is True

    @property
    def context(self) -> Record | None:
        """Returns the newest `context` event, if one is stored."""
        events = (record["event"] for record, _ in reversed(self.entries) if record["type"] == "event")
        return next((each for each in events if each["type"] == "context"), None)

    def prompts(self) -> list[int]:
        """Returns the indexes in `entries` of the user's prompts."""
        return [index for index, (_, message) in enumerate(self.entries) if is_prompt(message)]

    def messages(self) -> list[Message]:
        """Returns a valid transcript: each call has a result, in call order, even if the file lacks it."""
        messages: list[Message] = []
        batch = StoredBatch()
        for record, message in self.entries:
            if batch.take(record, message) or message is None:
                continue
            messages += batch.results()
            if isinstance(message, ToolMessage):  # the line with its call is damaged
                message = UserMessage(
                    (Text(f"[An earlier {message.name} call gave:]\n{message.result.text}"),), "notice"
                )
            messages.append(message)
            batch = StoredBatch(message.calls if isinstance(message, AssistantMessage) else None)
        return messages + batch.results()


class StoredBatch:
    """A batch tracks the calls of one answer from the model, and the result or partial output of each call."""

    def __init__(self, calls: list[Call] | None = None) -> None:
        self.calls = {call.id: call for call in calls} if calls else {}
        self._finished: dict[str, ToolMessage] = {}
        self._output: dict[str, str] = {}

    def take(self, record: Record, message: Message | None) -> bool:
        """Stores the record's result or output if the record belongs to a call of this batch, and returns whether it
        does.
        """
        if isinstance(message, UserMessage | AssistantMessage) or (call_id := record.get("callId")) not in self.calls:
            return False
        if isinstance(message, ToolMessage):
            self._finished[call_id] = message
        else:
            self._output[call_id] = self._output.get(call_id, "") + record.get("text", "")
        return True

    def results(self) -> list[ToolMessage]:
        return [self._finished.get(call.id) or self._stopped(call) for call in self.calls.values()]

    def unfinished(self) -> Iterator[ToolMessage]:
        return (self._stopped(call) for call in self.calls.values() if call.id not in self._finished)

    def _stopped(self, call: Call) -> ToolMessage:
        return ToolMessage(call.id, call.name, ToolResult.unfinished(self._output.get(call.id)))


def as_entered(prompt: UserMessage) -> dict[str, Any]:
    """Returns a prompt in its wire form as the user entered it, including the data of its images."""
    attachments = [dict(each) for each in prompt.attachments]
    for attachment, part in zip(attachments, prompt.parts[1:], strict=False):
        if isinstance(part, Image) and "uri" not in attachment:
            attachment |= {"mimeType": part.mime_type, "data": part.data}
    return {"promptId": prompt.prompt_id, "text": prompt.text, "attachments": attachments}


def is_prompt(message: Message | None) -> bool:
    return isinstance(message, UserMessage) and message.kind == "prompt"


def parse(data: bytes, name: str, history: History | None = None) -> History:
    """Parses a session file, skipping damaged lines, or else what follows the part that `history` has.

    Raises `RunError` if the file has a newer format, with `name` as the file's name in the message.
    """
    history, start = history or History(), 0
    while start < len(data):  # in pieces, since decoding one holds up all other threads
        end = data.find(b"\n", start + _PIECE_BYTES) + 1 or len(data)
        for record in _records(data[start:end].decode("utf-8-sig", "replace").removesuffix("\n")):
            history.line_count += 1
            try:
                if record is not _BLANK:
                    _take(history, record, name)
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                history.damaged.append(history.line_count)
        start = end
    history.size += len(data)
    return history


def _records(text: str) -> list[Any]:
    """Returns the JSON value of each line: None if it is not JSON, and `_BLANK` if it is blank."""
    with suppress(ValueError):  # decoding all lines at once is several times faster
        records: list[Any] = from_json("[" + text.replace("\n", "\n,") + "]", allow_inf_nan=False)
        if len(records) == text.count("\n") + 1:
            return records
    return list(map(_record, text.split("\n")))


def _record(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(line) if line.strip() else _BLANK
    return None


def _take(history: History, record: Any, name: str) -> None:
    match record["type"]:
        case "progress":
            _check(record)
            history.entries.append((record, None))
        case "session":
            if record["format"] > FORMAT:
                reason = (
                    f"{name} is in session format {record['format']}, and this orca-daemon reads {FORMAT}. Upgrade it."
                )
                raise RunError(reason, code="format")
            history.header = record
        case "settings":
            if history.settings.get("mode") != "plan":
                history.mode_before_plan = history.settings.get("mode")
            history.settings = dict(record["settings"])
        case "resumed":
            require_counts(record["epoch"])
            history.epoch = max(history.epoch, record["epoch"])
        case "rewind":
            _rewind(history, record)
        case "resolved":
            _check(record)
            if not isinstance(record["name"], str) or not isinstance(record["arguments"], dict):
                raise TypeError("not a call")
            history.entries.append((record, None))
        case "event":
            _check(record)
            _take_event(history, record["event"])
            history.entries.append((record, None))
        case _:
            if (message := to_message(record)) is None:
                _check(record)
            if isinstance(message, AssistantMessage):
                if len(set(ids := [call.id for call in message.calls])) < len(ids):
                    raise ValueError("two calls with one id")
                history.call_ids.update(ids)
            history.entries.append((record, message))


def _take_event(history: History, event: Record) -> None:
    for name, kind in _EVENT_FIELDS.get(event["type"], {}).items():
        if not isinstance(event[name], kind):
            raise TypeError(f"{name} has the wrong type")
    if event["type"] in _DERIVED_EVENTS:
        if not event.get("parentCallId"):
            raise ValueError("an event that only a message can give")
        if event["type"].startswith("tool_"):
            history.call_ids.add(event["callId"])
    if event["type"] == "usage":
        history.usage += to_usage(event["inputTokens"], event["cachedTokens"], event["outputTokens"], event.get("cost"))


def _check(record: Record) -> None:
    if not isinstance(record.get("callId", ""), str) or not isinstance(record.get("text", ""), str):
        raise TypeError("not text")


def _rewind(history: History, record: Record) -> None:
    """Drops the entries from the rewound prompt onwards. The prompt is found by its id if possible, because a damaged
    line shifts the count of prompts.
    """
    prompts = history.prompts()
    named = [index for index in prompts if history.entries[index][0].get("promptId") == record["promptId"]]
    if cut := named or prompts[record["keepPrompts"] :]:
        del history.entries[cut[0] :]
