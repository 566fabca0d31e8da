"""This module turns a request into a chat-completions body. It does no I/O."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from harness.kernel import AssistantMessage, Call, Image, Json, Message, Reasoning, Request, Text, ToolMessage, ToolSpec
from harness.providers.encoding import data_url, dump, or_else, to_bytes, to_json, with_list
from harness.providers.services import ANY_SERVER, Service
from harness.providers.terms import Terms

_STICKY_FIELD = "reasoning_content"
"""A server that has used this field once may insist on it in every later answer."""
_STICKY_START = f'{{"{_STICKY_FIELD}":'.encode()


def encode_request(request: Request, fields: Json, origin: str, service: Service = ANY_SERVER) -> tuple[bytes, bool]:
    """Returns the request's body, and whether it holds images. Each message is encoded once, however often it is
    sent.
    """
    head = dict(fields)
    if request.tools:
        head["tools"] = [function_tool(spec) for spec in request.tools]
    encoded = [dump({"role": "system", "content": request.system})] if request.system else []
    has_images = False
    for piece, with_images in _messages(request.messages, origin, service):
        encoded.append(piece)
        has_images |= with_images
    return with_list(head, "messages", encoded), has_images


def reasoning_fields(terms: Terms, service: Service) -> Json:
    """Returns the fields with which a request to `service` asks for reasoning, or for none."""
    effort, plain = terms.tuning.reasoning_effort, terms.tuning.fields(reasoning_effort="reasoning_effort")
    if not (effort or terms.reasons):
        return {}
    match service.reasoning_field:
        case "reasoning":
            return {"reasoning": {"effort": effort} if effort else {"enabled": True}}
        case "thinking":
            return {"thinking": {"type": "enabled"}, **plain} if terms.reasons else {"thinking": {"type": "disabled"}}
        case "thinking_config" if terms.shows_reasoning:
            amount = {"thinking_budget": terms.budget_tokens} if terms.takes_budget else {"thinking_level": effort}
            config = {"include_thoughts": True, **(amount if effort else {})}
            return {"extra_body": {"google": {"thinking_config": config}}}
    return plain


def _messages(messages: Sequence[Message], origin: str, service: Service) -> Iterator[tuple[bytes, bool]]:
    """Yields each encoded message, and whether it holds images.

    All user content between two answers goes in one user message after the tool results, together with the images of
    those results. Many chat templates insist that roles alternate, and this protocol allows no images in tool results.
    """
    held: list[Text | Image] = []
    holder, required = None, service.required_reasoning_field
    for message in messages:
        piece = message.memo.get(key := (origin, required, service.base_url))
        if piece is None:
            piece = message.memo[key] = _piece(message, origin, service, required)
        own, parts = piece
        if not required and own.startswith(_STICKY_START):
            required = _STICKY_FIELD
        if own:
            if held and type(message) is AssistantMessage:
                yield _user(held, holder)
                held = []
            yield own, False
        if parts:
            held += parts
            holder = message
    if held:
        yield _user(held, holder)


def _piece(
    message: Message, origin: str, service: Service, required: str | None
) -> tuple[bytes, Sequence[Text | Image]]:
    """Returns the message's encoding, and any parts of it that must go in the next user message instead."""
    if isinstance(message, AssistantMessage):
        return _assistant(message, message.origin == origin, service, required), ()
    if isinstance(message, ToolMessage):
        result = message.result
        content = _string(or_else(result.text, "(no output)"))
        encoded = to_bytes(f'{{"role":"tool","tool_call_id":{_string(message.call_id)},"content":{content}}}')
        return encoded, (Text(f"Images from call {message.call_id}:"), *result.images) if result.images else ()
    return b"", message.parts


def _user(parts: list[Text | Image], holder: Message | None) -> tuple[bytes, bool]:
    assert holder is not None
    known = holder.memo.get(_user)
    if known is None or known[0] != parts:
        texts = [part.text for part in parts if isinstance(part, Text)]
        has_images = len(texts) < len(parts)
        content = [_content(part) for part in parts] if has_images else or_else("\n\n".join(texts), "(empty)")
        known = holder.memo[_user] = parts, (dump({"role": "user", "content": content}), has_images)
    encoded: tuple[bytes, bool] = known[1]
    return encoded


def _content(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": or_else(part.text, "(empty)")}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _assistant(message: AssistantMessage, ours: bool, service: Service, required: str | None) -> bytes:
    """Encodes an answer. Returns no bytes if it has neither text nor calls, since servers refuse such a turn."""
    text, calls, own = "", list[str](), {required: ""} if required else {}
    for part in message.parts:
        if isinstance(part, Call):
            extra = _replayed(part.extra, service) if ours and part.extra else {}
            calls.append(_call(part, extra if extra or calls else service.unsigned_call_fields))
        elif isinstance(part, Text):
            text += part.text
        elif ours and isinstance(part, Reasoning) and isinstance(names := (part.extra or {}).get("fields"), list):
            own |= _replayed(dict.fromkeys(map(str, names), part.text), service)
    if ours and message.extra:
        own |= _replayed(message.extra, service)
    if not calls and not text.strip():
        return b""
    listed = f',"tool_calls":[{",".join(calls)}]' if calls else ""
    return to_bytes(
        f'{{{_fields(own)}"role":"assistant","content":{_string(text) if text.strip() else "null"}{listed}}}'
    )


def _replayed(fields: Json, service: Service) -> dict[str, Any]:
    """Returns the `fields` that the service accepts in a request. Servers also stream fields that they refuse when
    those fields are sent back.
    """
    kept = {name: value for name, value in fields.items() if name in service.replayed_fields}
    inner = _replayed(fields["function"], service) if isinstance(fields.get("function"), dict) else None
    return {**kept, "function": inner} if inner else kept


def _call(call: Call, extra: Json | None) -> str:
    outer = inner = ""
    if extra:
        outer = _fields({name: value for name, value in extra.items() if name != "function"})
        inner = _fields(extra.get("function", {}))
    function = f'{{{inner}"name":{_string(call.name or "unnamed")},"arguments":{_string(to_json(call.arguments))}}}'
    return f'{{{outer}"id":{_string(call.id)},"type":"function","function":{function}}}'


def _fields(fields: Json) -> str:
    """Encodes `fields` without braces and with a trailing comma, to go at the start of a JSON object."""
    return f"{to_json(fields)[1:-1]}," if fields else ""


def function_tool(spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}


# A resumed session encodes thousands of messages at once, so the common ones are put together as text.
_string = json.encoder.encode_basestring
