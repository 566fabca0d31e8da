"""Gives events the shape that they have on the wire."""

import json
from dataclasses import fields
from typing import Any, get_args

from harness.kernel import Event

WireEvent = dict[str, Any]


def to_wire(event: Event, seq: int) -> WireEvent:
    """Fields are camelCase, and those that are None are left out."""
    wire: WireEvent = {"type": event.type}
    for name, wire_name in _NAMES[event.type]:
        if (value := getattr(event, name)) is not None:
            wire[wire_name] = value
    wire["seq"] = seq
    return wire


def json_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace") + b"\n"


_NAMES = {
    kind.type: [(field.name, field.name[0] + field.name.title().replace("_", "")[1:]) for field in fields(kind)]
    for kind in get_args(Event)
}
