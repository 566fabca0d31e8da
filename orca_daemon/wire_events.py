"""This module converts events to the form that they have on the wire."""

import json
import re
from dataclasses import fields
from typing import Any, get_args

from harness.kernel import ErrorEvent, Event, Json, ToolCallEvent, ToolResultEvent

WireEvent = dict[str, Any]

_MAIN_ARGUMENTS = "command", "question", "task", "code", "url", "pattern", "query", "name", "new_name", "path", "to"
_PATCHED = re.compile(r"^\*\*\* (?:Add|Delete|Update) File: *(.*\S)", re.MULTILINE)
_SETUP_CODES = "config", "auth", "unreachable"
_SUMMARY_CHARS = 200


def to_wire(event: Event, seq: int) -> WireEvent:
    """Returns `event` as a dict for the wire, numbered `seq`. Names are camelCase, and fields that are None are left
    out.
    """
    wire: WireEvent = {"type": event.type}
    for name, wire_name in _NAMES[event.type]:
        if (value := getattr(event, name)) is not None:
            wire[wire_name] = value
    if type(event) is ToolCallEvent:
        wire["summary"] = _summary(event.arguments)
    elif type(event) is ToolResultEvent and event.display and event.display.get("kind") == "denied":
        wire["denial"] = _denial(event.output)
    elif type(event) is ErrorEvent and event.code in _SETUP_CODES:
        wire["needsSetup"] = True
    wire["seq"] = seq
    return wire


def _summary(arguments: Json) -> str:
    keys = ("action", "id", "input", "text", *_MAIN_ARGUMENTS) if "action" in arguments else _MAIN_ARGUMENTS
    main = [str(arguments[key]) for key in keys if key in arguments]
    if isinstance(patch := arguments.get("input"), str) and not main and "*** Begin Patch" in patch:
        main = [", ".join(_PATCHED.findall(patch))]
    if isinstance(items := arguments.get("items"), list) and not main:
        main = [
            str(each.get("text")) for each in items if isinstance(each, dict) and each.get("status") == "in_progress"
        ]
        main = main or [f"{len(items)} items"]
    text = " ".join(main or [f"{key}={str(value)[:60]}" for key, value in arguments.items()])
    return " ".join(text[:_SUMMARY_CHARS].split()) + ("…" if len(text) > _SUMMARY_CHARS else "")


def _denial(output: str) -> str:
    """Rewords the reason for a denial, which was written for the model, so that it addresses the user. The advice for
    the model is left out.
    """
    reason = output.removeprefix("Denied: ")
    if reason.startswith("the user said no: "):
        return f"You{reason.removeprefix('the user')}"
    if not reason.startswith("the user's hook"):
        reason = re.split(r"(?<=\.) (?=[A-Z])", reason, maxsplit=1)[0]
    reason = reason.replace("the user's", "your").replace("the user", "you")
    return reason[:1].upper() + reason[1:]


def json_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace") + b"\n"


_NAMES = {
    kind.type: [(field.name, field.name[0] + field.name.title().replace("_", "")[1:]) for field in fields(kind)]
    for kind in get_args(Event)
}
