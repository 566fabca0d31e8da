"""This module parses the formats in which models write tool calls. It does no I/O."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from harness.kernel import Call, Json
from harness.kernel.frozen import frozen
from harness.providers.arguments import is_json, make_call, require_room
from harness.providers.catalogue import at
from harness.providers.text_calls import OPEN_TAG, broken_call, call_from, split_calls

Schemas = Mapping[str, Json]
"""This maps each tool's name to the JSON schema of its parameters."""


@frozen
class Format:
    opener: str
    read: Callable[[str, Schemas], tuple[str, list[Call]]]
    """This function takes the completion from the first `opener` on, and returns the prose and the calls in that
    text.
    """
    only_at_start: bool = False


def _read_functions(text: str, schemas: Schemas) -> tuple[str, list[Call]]:
    """Parses Qwen Coder's calls: `<tool_call><function=NAME><parameter=KEY>VALUE</parameter>...`."""
    calls, position = list[Call](), 0
    while start := _FUNCTION.match(text, position):
        arguments, position = {}, start.end()
        while parameter := _PARAMETER.match(text, position):
            kind = at(schemas.get(start[1]), "properties", parameter[1], "type")
            arguments[parameter[1]], position = _typed(parameter[2], kind), parameter.end()
        if not (end := _END_OF_FUNCTION.match(text, position)):
            return "", [*calls, broken_call("it lacks </parameter> or </function>")]
        require_room(len(calls))
        calls.append(make_call("", start[1], json.dumps(arguments)))
        position = end.end()
    prose, others = split_calls(text[position:])
    return prose, calls + others


_FUNCTION = re.compile(r"\s*<tool_call>\s*<function=([^>\n]{1,200})>")
_PARAMETER = re.compile(
    r"\s*<parameter=([^>\n]{1,200})>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|</function>))", re.S
)
_END_OF_FUNCTION = re.compile(r"\s*</function>\s*(?:</tool_call>)?")


def _typed(value: str, kind: object) -> object:
    """Parses `value` as JSON, unless it is not JSON or the parameter's type, `kind`, is "string"."""
    spelled = {"True": "true", "False": "false", "None": "null"}.get(value, value)
    return json.loads(spelled) if kind != "string" and is_json(spelled) else value


def _read_mistral(text: str, schemas: Schemas) -> tuple[str, list[Call]]:
    """Parses Mistral's calls: `[TOOL_CALLS]` and a list, or in newer models `[TOOL_CALLS]NAME[ARGS]{...}`."""
    calls, position = list[Call](), 0
    while start := _MISTRAL.match(text, position):
        require_room(len(calls))
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.end())
            items = [{"name": start[1], "arguments": value}] if start[1] else value
            calls += [call_from(item) for item in (items if isinstance(items, list) else [items])]
        except (ValueError, RecursionError) as error:
            return "", [*calls, broken_call(error)]
    return text[position:], calls


_MISTRAL = re.compile(r"\s*\[TOOL_CALLS\]\s*(?:([\w.-]+)(?:\[CALL_ID\]\w*)?\[ARGS\]\s*)?")


def _read_bare_json(text: str, schemas: Schemas) -> tuple[str, list[Call]]:
    """Parses Llama 3's call, which is a JSON object alone. JSON of any other shape is returned as prose."""
    if not (start := _BARE.match(text)):
        return text, []
    with suppress(ValueError, RecursionError):
        value = json.loads(text[start.end() :])
        return ("", [call_from(value)]) if value.keys() & {"parameters", "arguments"} else (text, [])
    return "", [broken_call("it is not one JSON object")]


_BARE = re.compile(r'(?:<\|python_tag\|>\s*)?(?=\{\s*(?:"type":\s*"function",\s*)?"name":)')

TAGGED_JSON = Format(OPEN_TAG, lambda text, schemas: split_calls(text))
FORMATS = (
    (TAGGED_JSON,),
    (Format(OPEN_TAG, _read_functions),),
    (Format("[TOOL_CALLS]", _read_mistral),),
    (Format("{", _read_bare_json, only_at_start=True), Format("<|python_tag|>", _read_bare_json)),
)
"""These are the known call formats, in one tuple for each family of models."""
