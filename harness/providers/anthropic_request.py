"""This module turns a request into a body for Anthropic's Messages protocol. It does no I/O."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness import recap
from harness.kernel import AssistantMessage, Call, Image, Json, Message, Part, Request, Text, ToolMessage
from harness.providers.encoding import dump, legal_name, or_else, with_list

CACHED = {"type": "ephemeral"}

_MARK = b',"cache_control":' + dump(CACHED) + b"}"
_LOOK_BACK = 20
"""From a cache mark, the server looks back at most this many blocks for a prefix that it has cached."""
_FREE_MARKS = 2
"""A request may have four cache marks, and two are taken by the system prompt and by the request's end."""


class _Piece(NamedTuple):
    blocks: list[bytes]
    checksum: bytes


def encode_request(request: Request, fields: Json, origin: str, *, streams_calls: bool = False) -> tuple[bytes, int]:
    """Returns the request's body, and a checksum of its content to store as the answer's `extra["prefix"]`.

    Thinking is signed together with the system prompt, the tools and all earlier messages. A message therefore keeps
    its thinking only while `extra["prefix"]` still matches the checksum of everything before the message. After a
    compaction, the checksum no longer matches.

    With `streams_calls`, the server is asked to send a call's arguments while the model writes them.
    """
    head = _head(request)
    prefix, turns = zlib.crc32(dump(head)), list[tuple[str, list[bytes]]]()
    if streams_calls and request.tools:
        head = {**head, "tools": [{**tool, "eager_input_streaming": True} for tool in head["tools"]]}
    marks = list[tuple[list[bytes], int]]()
    for message in request.messages:
        is_answer = type(message) is AssistantMessage
        is_signed = isinstance(message, AssistantMessage) and (message.origin, message.extra) == (
            origin,
            {"prefix": prefix},
        )
        blocks, checksum = _piece(message, is_signed)
        if blocks:
            role, prefix = "assistant" if is_answer else "user", zlib.crc32(checksum, prefix)
            if not turns or turns[-1][0] != role:
                turns.append((role, []))
            turns[-1][1].extend(blocks)
            if recap.ends_stage(message):  # the next trim changes nothing before this point
                marks.append((turns[-1][1], len(turns[-1][1]) - 1))
    if len(turns) > 2 and turns[-3][0] == "user" and len(turns[-2][1]) + len(turns[-1][1]) >= _LOOK_BACK:
        marks.append((turns[-3][1], len(turns[-3][1]) - 1))  # where the last request ended
    for content, index in marks[-_FREE_MARKS:]:
        if not content[index].endswith(_MARK):
            content[index] = content[index][:-1] + _MARK
    messages = (with_list({"role": role}, "content", blocks) for role, blocks in turns)
    return with_list({**fields, **head}, "messages", messages), prefix


def _head(request: Request) -> Json:
    """Returns the `system` and `tools` fields, marked so that they stay cached across sessions and compactions."""
    system = [{"type": "text", "text": request.system, "cache_control": CACHED}] if request.system.strip() else []
    tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools]
    return {name: value for name, value in (("system", system), ("tools", tools)) if value}


def _piece(message: Message, is_signed: bool) -> _Piece:
    piece: _Piece | None = message.memo.get((_piece, is_signed))
    if piece is None:
        blocks = list(map(dump, _blocks(message, is_signed)))
        piece = message.memo[_piece, is_signed] = _Piece(blocks, zlib.crc32(b"".join(blocks)).to_bytes(4))
    return piece


def _blocks(message: Message, is_signed: bool) -> list[Json]:
    if isinstance(message, ToolMessage):
        result = message.result
        text, failed = or_else(result.text, "(no output)"), {"is_error": True} if result.is_error else {}
        if failed and result.images:  # a result that is marked as failed may hold only text
            text, failed = f"The call failed.\n{text}", {}
        content = list(_content([Text(text), *result.images], False))
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": content, **failed}]
    blocks = list(_content(message.parts, is_signed))
    if isinstance(message, AssistantMessage):
        return blocks if any("thinking" not in block["type"] for block in blocks) else []
    return blocks or [{"type": "text", "text": "(empty)"}]


def _content(parts: Sequence[Part], is_signed: bool) -> Iterator[Json]:
    for part in parts:
        if isinstance(part, Text):
            if part.text.strip():  # a blank block is refused
                yield {"type": "text", "text": part.text}
        elif isinstance(part, Image):
            yield {"type": "image", "source": {"type": "base64", "media_type": part.mime_type, "data": part.data}}
        elif isinstance(part, Call):
            yield {"type": "tool_use", "id": part.id, "name": legal_name(part.name), "input": part.arguments}
        elif is_signed and part.extra:
            yield {**part.extra, "thinking": part.text} if part.extra.get("type") == "thinking" else part.extra
