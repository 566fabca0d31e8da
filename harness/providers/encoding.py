"""This module builds the JSON of request bodies from pieces, so that each message is encoded once. It does no I/O."""

import json
import re
from collections.abc import Iterable

from harness.kernel import Image, Json

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def dump(value: object) -> bytes:
    return to_bytes(to_json(value))


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def with_list(fields: Json, name: str, items: Iterable[bytes]) -> bytes:
    """Encodes `fields`, which must not be empty, plus a field `name` that lists the already encoded `items`."""
    return b"".join((dump(fields)[:-1], b',"', name.encode(), b'":[', b",".join(items), b"]}"))


def or_else(text: str, filler: str) -> str:
    """Returns `text`, or `filler` if it is blank, since some servers refuse a blank message."""
    return filler if not text or text.isspace() else text


def data_url(image: Image) -> str:
    return f"data:{image.mime_type};base64,{image.data}"


def legal_name(name: str) -> str:
    """Returns `name` as a valid tool name. A model can call any name, and some providers refuse an invalid name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"


def joined(pieces: Iterable[str]) -> str:
    """Joins `pieces`, and mends any character whose two UTF-16 halves came in different pieces."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
