"""This script writes the protocol's JSON Schema and the extension's TypeScript types from the daemon's wire models."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from orca_daemon.protocol.base import Wire

# Reading the docstrings of fields needs their source, which would slow every start of the daemon.
Wire.model_config["use_attribute_docstrings"] = True

from orca_daemon.protocol.events import Event  # noqa: E402
from orca_daemon.protocol.messages import MESSAGES  # noqa: E402

ROOT = Path(__file__).parents[1]
Schema = dict[str, Any]

_PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def outputs() -> dict[Path, str]:
    whole = schema()
    return {
        ROOT / "docs" / "protocol.schema.json": json.dumps(whole, indent=1) + "\n",
        ROOT / "vscode-extension" / "src" / "protocol.ts": "\n".join(_typescript(whole)),
    }


def schema() -> Schema:
    types: dict[tuple[str, str], Any] = {("", "Event"): Event}
    for name, message in MESSAGES.items():
        types[name, "params"] = message.params
        if message.is_request:
            types[name, "result"] = message.result
    made, shared = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(each)) for key, each in types.items()], schema_generator=_Untitled
    )
    event = made.pop((("", "Event"), "validation"))
    messages: Schema = {name: {"sender": message.sender} for name, message in MESSAGES.items()}
    for ((name, side), _), each in made.items():
        messages[name][side] = each
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The Orca Daemon protocol, version 1",
        "description": "Under `messages`, each method has its sender, its params, and a result if it is a request.",
        "messages": messages,
        "$defs": {**_naming(shared["$defs"], event), "Event": event},
    }


def _naming(value: Any, event: Schema) -> Any:
    """Returns `value` with each spelled-out copy of the schema `event` replaced by a reference to `Event`."""
    if value == event:
        return {"$ref": "#/$defs/Event"}
    return {key: _naming(item, event) for key, item in value.items()} if isinstance(value, dict) else value


def _typescript(whole: Schema) -> Iterator[str]:
    yield "// Generated from the daemon's wire models by `make wire-types`. Do not edit.\n"
    for name, each in whole["$defs"].items():
        yield from _comment(each, "")
        if each.get("properties"):
            yield f"export interface {name} {{"
            for field, about in each["properties"].items():
                yield from _comment(about, "  ")
                optional = "" if field in each.get("required", ()) else "?"
                yield f"  {field}{optional}: {_type(about)};"
            yield "}\n"
        else:
            yield f"export type {name} = {_type(each)};\n"
    for sender in ("client", "daemon"):
        for kind in ("Requests", "Notifications"):
            yield f"export interface {sender.title()}{kind} {{"
            for name, each in whole["messages"].items():
                if each["sender"] == sender and ("result" in each) == (kind == "Requests"):
                    sides = "; ".join(f"{side}: {_type(each[side])}" for side in ("params", "result") if side in each)
                    yield f'  "{name}": {{ {sides} }};'
            yield "}\n"


def _comment(about: Schema, indent: str) -> list[str]:
    return [f"{indent}/** {' '.join(about['description'].split())} */"] if "description" in about else []


def _type(about: Schema) -> str:
    if "$ref" in about:
        return re.sub(".*/", "", about["$ref"])
    if choices := about.get("anyOf") or about.get("oneOf"):
        return " | ".join(map(_type, choices))
    if "const" in about or "enum" in about:
        return " | ".join(map(json.dumps, about.get("enum") or [about["const"]]))
    if about.get("type") == "array":
        return f"{_type(about['items'])}[]"
    if about.get("type") == "object":
        return f"Record<string, {_type(about['additionalProperties']) if 'additionalProperties' in about else 'never'}>"
    return _PLAIN.get(about.get("type", ""), "unknown")


if __name__ == "__main__":
    for path, text in outputs().items():
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8", newline="\n")
        elif path.read_text("utf-8") != text:
            sys.exit(f"{path.relative_to(ROOT)} has drifted from the wire models. Run: make wire-types")
