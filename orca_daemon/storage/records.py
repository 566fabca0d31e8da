"""This module turns messages into the records of a session file, and back. It does no I/O."""

from typing import Any

from harness.kernel import (
    AssistantMessage,
    Call,
    Image,
    Message,
    Reasoning,
    Text,
    ToolMessage,
    ToolResult,
    Usage,
    UserMessage,
)

FORMAT = 3
"""Format 2 added sessions that work in a copy, and format 3 the user's words and the files of a compaction. The same
code reads all three.
"""

Record = dict[str, Any]


def to_record(message: Message) -> Record:
    """Returns the record for `message`, without the optional fields that are empty."""
    if isinstance(message, UserMessage):
        parts = list(map(from_part, message.parts))
        more = {"promptId": message.prompt_id, "attachments": message.attachments, "receipts": message.receipts}
        return _lean({"type": "user", "kind": message.kind, "parts": parts}, {**more, "extra": message.extra})
    if isinstance(message, AssistantMessage):
        usage = message.usage
        counts = usage and [usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost]
        parts = list(map(from_part, message.parts))
        return _lean(
            {"type": "assistant", "parts": parts}, {"usage": counts, "origin": message.origin, "extra": message.extra}
        )
    result = message.result
    return _lean(
        {"type": "result", "callId": message.call_id, "name": message.name, "text": result.text},
        {
            "isError": result.is_error,
            "display": result.display,
            "receipts": result.receipts,
            "images": list(map(from_part, result.images)),
        },
    )


def to_message(record: Record) -> Message | None:
    """Returns the message that `record` holds, or None if it is another kind of record. Raises `LookupError`,
    `TypeError` or `ValueError` if the record is damaged.
    """
    kind, get = record["type"], record.get
    if kind == "result":
        images = _parts(record["images"], Image) if "images" in record else ()
        display, receipts = _object(get("display")), _objects(get("receipts", ()))
        result = ToolResult(_text(record["text"]), get("isError", False), display, receipts, images)
        return ToolMessage(_text(record["callId"]), _text(record["name"]), result)
    if kind == "assistant":
        usage = to_usage(*record["usage"]) if "usage" in record else None
        return AssistantMessage(tuple(map(to_part, record["parts"])), usage, get("origin", ""), _object(get("extra")))
    if kind == "user":
        parts, attachments = _parts(record["parts"], Text, Image), _objects(get("attachments", ()))
        if record["kind"] == "compaction":
            counts = record["extra"]
            require_counts(
                counts["kept"], counts["whole"], 0 if counts["clip"] is None else counts["clip"], counts.get("words", 0)
            )
        receipts, extra = _objects(get("receipts", ())), _object(get("extra"))
        return UserMessage(parts, record["kind"], _text(get("promptId", "")), attachments, receipts, extra)
    return None


def from_part(part: Text | Image | Reasoning | Call) -> Record:
    if isinstance(part, Call):
        call = {"type": "call", "id": part.id, "name": part.name, "arguments": part.arguments}
        return _lean(call, {"problem": part.problem, "extra": part.extra})
    if isinstance(part, Image):
        return _lean({"type": "image", "mimeType": part.mime_type, "data": part.data}, {"extra": part.extra})
    return _lean({"type": "text" if isinstance(part, Text) else "reasoning", "text": part.text}, {"extra": part.extra})


def to_part(record: Record) -> Any:
    kind, extra = record["type"], _object(record.get("extra"))
    if kind == "call":
        return Call(_text(record["id"]), _text(record["name"]), dict(record["arguments"]), record.get("problem"), extra)
    if kind == "image":
        return Image(_text(record["mimeType"]), _text(record["data"]), extra)
    return {"text": Text, "reasoning": Reasoning}[kind](_text(record["text"]), extra)


def to_usage(sent: int, cached: int, received: int, cost: float | None) -> Usage:
    require_counts(sent, cached, received)
    return Usage(sent, cached, received, None if cost is None else float(cost))


def require_counts(*values: object) -> None:
    for value in values:
        if not isinstance(value, int) or value < 0:
            raise ValueError("not a count")


def _parts(records: Any, *kinds: type) -> tuple[Any, ...]:
    parts = tuple(map(to_part, records))
    if not all(isinstance(part, kinds) for part in parts):
        raise TypeError("a part of the wrong kind")
    return parts


def _lean(record: Record, optional: Record) -> Record:
    return record | {name: value for name, value in optional.items() if value}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def _object(value: object) -> Record | None:
    if value is not None and not isinstance(value, dict):
        raise TypeError("not an object")
    return value


def _objects(values: Any) -> tuple[Record, ...]:
    return tuple([dict(value) for value in values]) if values else ()
