"""This module turns a request into a body for OpenAI's Responses protocol. It does no I/O."""

from collections.abc import Iterator

from harness.kernel import AssistantMessage, Call, Image, Json, Message, Reasoning, Request, Text, ToolMessage, ToolSpec
from harness.providers.encoding import data_url, dump, legal_name, or_else, to_json, with_list


def encode_request(request: Request, fields: Json, origin: str, *, system_as_item: bool = False) -> bytes:
    own = {"tools": list(map(_tool, request.tools)), "prompt_cache_key": request.session_id}
    items = [_encoded(message, origin) for message in request.messages]
    if not system_as_item:
        own["instructions"] = request.system
    elif request.system:
        items.insert(0, dump({"type": "message", "role": "developer", "content": [_content(Text(request.system))]}))
    head = {**{name: value for name, value in own.items() if value}, **fields}
    return with_list(head, "input", filter(None, items))


def _tool(spec: ToolSpec) -> Json:
    """Describes a tool as not strict, since the default makes the model fill in every optional argument."""
    described = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", **described, "strict": False}


def _encoded(message: Message, origin: str) -> bytes:
    encoded: bytes | None = message.memo.get(origin)
    if encoded is None:
        encoded = message.memo[origin] = b",".join(map(dump, _items(message, origin)))
    return encoded


def _items(message: Message, origin: str) -> list[Json]:
    if isinstance(message, AssistantMessage):
        items = list(_answer(message, message.origin == origin))
        while items and items[-1]["type"] == "reasoning":  # servers refuse reasoning that no item follows
            items.pop()
        return items
    if isinstance(message, ToolMessage):
        text, images = or_else(message.result.text, "(no output)"), message.result.images
        output = [_content(Text(text)), *map(_content, images)] if images else text
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
    return [{"type": "message", "role": "user", "content": list(map(_content, message.parts or [Text("")]))}]


def _answer(message: AssistantMessage, is_ours: bool) -> Iterator[Json]:
    """Yields an answer's input items. Text and calls are sent without item ids, because an id would tie them to
    reasoning that may have been dropped.
    """
    for part in message.parts:
        if isinstance(part, Call):
            named = {"call_id": part.id, "name": legal_name(part.name)}
            yield {"type": "function_call", **named, "arguments": to_json(part.arguments)}
        elif isinstance(part, Text) and part.text.strip():
            phase = {"phase": part.extra["phase"]} if part.extra and "phase" in part.extra else {}
            yield {"type": "message", "role": "assistant", "content": part.text, **phase}
        elif isinstance(part, Reasoning) and is_ours and part.extra:
            yield part.extra


def _content(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": or_else(part.text, "(empty)")}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
