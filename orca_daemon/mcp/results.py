"""This module turns what an MCP server returns into a result for the model. It does no I/O."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from harness.kernel import Image, ToolResult

MAX_IMAGES = 8
MAX_IMAGE_BYTES = 5_000_000

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def of_call(result: Mapping[str, Any]) -> ToolResult:
    blocks, structured = list(result.get("content", ())), result.get("structuredContent")
    if structured is not None and not any(_repeats(block, structured) for block in blocks):
        blocks.append({"type": "text", "text": json.dumps(structured, ensure_ascii=False, separators=(",", ":"))})
    return of_blocks(blocks, bool(result.get("isError")))


def of_blocks(blocks: Sequence[Mapping[str, Any]], is_error: bool = False) -> ToolResult:
    """Turns content blocks, or the contents of a resource, into a result with text and images."""
    rows, images = [], list[Image]()
    for block in blocks:
        block = block.get("resource", block)
        mime_type, data = block.get("mimeType", "binary data"), block.get("data") or block.get("blob") or ""
        if "text" in block:
            rows.append(f"[{block['uri']}]\n{block['text']}" if "uri" in block else block["text"])
        elif not data:
            rows.append(f"[Resource: {describe_resource(block)}]")
        elif mime_type in _IMAGE_TYPES and len(data) * 3 // 4 <= MAX_IMAGE_BYTES and len(images) < MAX_IMAGES:
            images.append(Image(mime_type, data))
            rows.append(f"[Image {len(images)}]")
        else:
            rows.append(f"[{mime_type}, {len(data) * 3 // 4:,} bytes, which cannot be shown]")
    return ToolResult("\n".join(rows), is_error, images=tuple(images))


def describe_resource(resource: Mapping[str, Any]) -> str:
    facts = (resource.get(name) for name in ("uri", "uriTemplate", "name", "mimeType", "description"))
    return " | ".join(" ".join(str(fact).split()) for fact in facts if fact)


def _repeats(block: Mapping[str, Any], structured: Any) -> bool:
    """Returns whether `block` only repeats `structured` as text. Servers send both, and the model needs just one."""
    text = block.get("text")
    if text is None or (isinstance(structured, dict) and list(structured.values()) == [text]):
        return text is not None
    try:
        return bool(json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False
