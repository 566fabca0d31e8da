"""This module finds tool calls that a model wrote as text, in `<tool_call>` tags or as bare JSON. It does no I/O."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from harness.kernel import AssistantMessage, Call, NoticeEvent, StreamItem, Text, ToolSpec
from harness.providers.arguments import make_call, require_room

OPEN_TAG = "<tool_call>"
_CLOSE_TAG = "</tool_call>"
_NAME_AND_ARGUMENTS = re.compile(r'"name"\s*:\s*"([^"]{1,64})"\s*(?:,\s*"(?:arguments|parameters)"|\}\s*\Z)')


def with_text_calls(message: AssistantMessage) -> AssistantMessage:
    """Returns the message with the `<tool_call>` blocks in its text turned into calls."""
    prose, calls = split_calls(message.text)
    if not calls:
        return message
    rest = prose.strip()
    others = [part for part in message.parts if not isinstance(part, Text)]
    return replace(message, parts=(*([Text(rest)] if rest else []), *others, *calls))


def with_bare_calls(message: AssistantMessage, tools: Sequence[ToolSpec]) -> list[StreamItem]:
    """Turns an answer that holds only the JSON of calls to `tools` into calls. Returns any notice, then the message.

    JSON that stands among other words may be an example, so it is not run.
    """
    text, names = message.text.strip(), {spec.name for spec in tools}
    if message.calls or OPEN_TAG in text or not names.intersection(_NAME_AND_ARGUMENTS.findall(text)):
        return [message]
    with suppress(ValueError, RecursionError):
        value = json.loads(re.sub(r"\A```\w*|```\Z", "", text))
        calls = [call_from(item) for item in (value if isinstance(value, list) else [value])]
        require_room(len(calls) - 1)
        if all(call.name in names for call in calls):
            return [replace(message, parts=(*(part for part in message.parts if not isinstance(part, Text)), *calls))]
    warning = "The answer holds a tool call as text, which did not run. If it was meant to, tell the model to go on."
    return [NoticeEvent("warning", warning), message]


def split_calls(text: str) -> tuple[str, list[Call]]:
    """Returns the prose of `text`, and the calls in its `<tool_call>` tags. The last closing tag may be missing,
    because a server leaves it out when it is a stop string.
    """
    prose, calls, position = [], list[Call](), 0
    while (start := text.find(OPEN_TAG, position)) >= 0:
        require_room(len(calls))
        prose.append(text[position:start])
        found, position = _read_block(text, start + len(OPEN_TAG))
        calls += found
    return "".join([*prose, text[position:]]), calls


def broken_call(why: object) -> Call:
    return Call("", "", {}, f"The call did not run: it is not valid ({why}). Send it again.")


def _read_block(text: str, start: int) -> tuple[list[Call], int]:
    """Returns the calls in the block at `start`, and the index at which the block ends.

    The end is found by parsing the JSON, because a string inside the JSON may hold the closing tag.
    """
    while text[start : start + 1].isspace():
        start += 1
    try:
        value, end = json.JSONDecoder().raw_decode(text, start)
        calls = [call_from(item) for item in (value if isinstance(value, list) else [value])]
    except (ValueError, RecursionError) as error:
        # Nothing after a broken block runs: there is no telling where it ends.
        return [broken_call(error)], len(text)
    close = text.find(_CLOSE_TAG, end, end + 100)
    return calls, close + len(_CLOSE_TAG) if close >= 0 and not text[end:close].strip() else end


def call_from(item: object) -> Call:
    """Builds a call from an object with "name" and "arguments". Raises `ValueError` if it has no name."""
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        raise ValueError('it needs "name" and "arguments"')
    return make_call("", item["name"], json.dumps(item.get("arguments", item.get("parameters"))))
