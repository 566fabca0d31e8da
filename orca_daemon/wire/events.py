"""This module converts events to the form that they have on the wire."""

import json
import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, get_args

from harness.kernel import ContextEvent, ErrorEvent, Event, Json, ToolCallEvent, ToolResultEvent, UserEvent
from harness.recap import argument_lines
from orca_daemon.common.showing import visible
from orca_daemon.common.slash_command import STOCK_PROMPTS

WireEvent = dict[str, Any]

_MAIN_ARGUMENTS = "command", "question", "task", "code", "url", "pattern", "query", "name", "new_name", "path", "to"
_PATCHED = re.compile(r"^\*\*\* (?:Add|Delete|Update) File: *(.*\S)", re.MULTILINE)
_CONTENTS = {
    "instructions": "instructions and tools",
    "prompts": "your prompts",
    "answers": "answers and calls",
    "files": "files",
    "output": "output of calls",
    "recap": "recap of older turns",
}
_SETUP_CODES = "config", "auth", "unreachable"
_SUMMARY_CHARS = 200
_NAME_CHARS = 40
_INPUT_CHARS = 20_000
_SHOWN_FIELDS = "verb", "summary", "message", "denial"


def to_wire(event: Event, seq: int) -> WireEvent:
    """Returns `event` as a dict for the wire, numbered `seq`. Names are camelCase, and fields that are None are left
    out.
    """
    wire: WireEvent = {"type": event.type}
    for name, wire_name in _NAMES[event.type]:
        if (value := getattr(event, name)) is not None:
            wire[wire_name] = value
    if type(event) is ToolCallEvent:
        wire["summary"] = _subagent_name(event.arguments) if event.name == "subagent" else _summary(event.arguments)
    elif type(event) is ToolResultEvent and event.display and event.display.get("kind") == "denied":
        wire["denial"] = event.display.get("text") or event.output.removeprefix("Denied: ")
    elif type(event) is ErrorEvent and event.code in _SETUP_CODES:
        wire["needsSetup"] = True
    elif type(event) is UserEvent and event.text in STOCK_PROMPTS:
        wire["isStock"] = True
    elif type(event) is ContextEvent and event.contents:
        wire["contentsText"] = ", ".join(f"{_CONTENTS[kind]} {count:,}" for kind, count in event.contents.items())
    wire["seq"] = seq
    return wire


def make_ready_to_show(wire: WireEvent) -> None:
    """Escapes the hidden characters in the fields of `wire` that clients show, and adds the `inputText` of a call.

    What the model wrote and read, such as `arguments` and `output`, stays exact. So does the `text` of a result, which
    gets a `shownText` beside it if it has hidden characters.
    """
    if wire["type"] == "tool_call" and (text := _input_text(wire["arguments"], wire["summary"])):
        wire["inputText"] = visible(text[:_INPUT_CHARS])
    elif wire["type"] == "result" and (shown := visible(wire["text"].replace("\r\n", "\n"))) != wire["text"]:
        wire["shownText"] = shown
    for name in _SHOWN_FIELDS:
        if isinstance(text := wire.get(name), str):
            wire[name] = visible(text)
    if remedy := wire.get("remedy"):
        wire["remedy"] = {**remedy, "text": visible(remedy["text"])}
    if display := wire.get("display"):
        if isinstance(display.get("diff"), str):
            wire["display"] = {**display, "diff": visible(display["diff"])}
        elif display.get("kind") == "answer":
            wire["display"] = {**display, "text": visible(display["text"])}
        elif display.get("kind") == "todo":
            wire["display"] = {**display, "items": ready_todo_items(display["items"])}


def ready_todo_items(items: Sequence[Json]) -> list[Json]:
    return [{**each, "text": visible(each["text"])} for each in items]


def _input_text(arguments: Json, summary: str) -> str | None:
    """Returns what a call was given, for a client to show when the call is opened, or None if `summary` says it all."""
    main = next((arguments[key] for key in ("command", "code", "task", "question") if key in arguments), None)
    if isinstance(main, str):
        return main
    return argument_lines(arguments) if summary and summary != arguments.get("path") else None


def _subagent_name(arguments: Json) -> str:
    """Returns the name that the model gave a subagent, or else the start and the end of its task's first line."""
    given = str(next(filter(None, map(arguments.get, ("name", "description", "task", "prompt"))), ""))
    line = " ".join(given.strip().partition("\n")[0][:_INPUT_CHARS].split())
    if len(line) <= _NAME_CHARS:
        return line
    start, end = line[: _NAME_CHARS // 2 + 1], line[-_NAME_CHARS // 2 :]
    return f"{start.rpartition(' ')[0] or start}…{end.partition(' ')[2] or end}"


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


def json_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace") + b"\n"


_NAMES = {
    kind.type: [(field.name, field.name[0] + field.name.title().replace("_", "")[1:]) for field in fields(kind)]
    for kind in get_args(Event)
}
