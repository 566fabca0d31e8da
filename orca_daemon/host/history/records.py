"""Turns messages into the records of a session file, and back. No I/O."""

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

FORMAT = 1

Record = dict[str, Any]


def to_record(message: Message) -> Record:
    """Fields that are empty are left out."""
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
    """None for a record that is no message. Raises `LookupError`, `TypeError` or `ValueError` for a damaged one."""
    kind, get = record["type"], record.get
    if kind == "result":
        images = tuple(map(to_part, record["images"])) if "images" in record else ()
        result = ToolResult(
            _text(record["text"]), get("isError", False), get("display"), _objects(get("receipts", ())), images
        )
        return ToolMessage(_text(record["callId"]), _text(record["name"]), result)
    if kind == "assistant":
        usage = Usage(*record["usage"]) if "usage" in record else None
        return AssistantMessage(tuple(map(to_part, record["parts"])), usage, get("origin", ""), get("extra"))
    if kind == "user":
        parts, attachments = tuple(map(to_part, record["parts"])), _objects(get("attachments", ()))
        if record["kind"] == "compaction" and not record["extra"].keys() >= {"kept", "whole", "clip"}:
            raise ValueError("a compaction without its counts")
        return UserMessage(
            parts, record["kind"], get("promptId", ""), attachments, _objects(get("receipts", ())), get("extra")
        )
    return None


def from_part(part: Text | Image | Reasoning | Call) -> Record:
    if isinstance(part, Call):
        call = {"type": "call", "id": part.id, "name": part.name, "arguments": part.arguments}
        return _lean(call, {"problem": part.problem, "extra": part.extra})
    if isinstance(part, Image):
        return _lean({"type": "image", "mimeType": part.mime_type, "data": part.data}, {"extra": part.extra})
    return _lean({"type": "text" if isinstance(part, Text) else "reasoning", "text": part.text}, {"extra": part.extra})


def to_part(record: Record) -> Any:
    kind, extra = record["type"], record.get("extra")
    if kind == "call":
        return Call(_text(record["id"]), _text(record["name"]), dict(record["arguments"]), record.get("problem"), extra)
    if kind == "image":
        return Image(_text(record["mimeType"]), _text(record["data"]), extra)
    return {"text": Text, "reasoning": Reasoning}[kind](_text(record["text"]), extra)


def _lean(record: Record, optional: Record) -> Record:
    return record | {name: value for name, value in optional.items() if value}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def _objects(values: Any) -> tuple[Record, ...]:
    return tuple([dict(value) for value in values]) if values else ()
