"""Finds calls that a model wrote as `<tool_call>` text. No I/O."""

import json
from dataclasses import replace

from harness.kernel import AssistantMessage, Call, Text
from harness.providers.arguments import make_call, require_room

OPEN_TAG = "<tool_call>"
_CLOSE_TAG = "</tool_call>"


def with_text_calls(message: AssistantMessage) -> AssistantMessage:
    """Moves the calls out of the text."""
    prose, calls = split_calls(message.text)
    if not calls:
        return message
    rest = prose.strip()
    others = [part for part in message.parts if not isinstance(part, Text)]
    return replace(message, parts=(*([Text(rest)] if rest else []), *others, *calls))


def split_calls(text: str) -> tuple[str, list[Call]]:
    """The last closing tag may be missing, as it is when it was a stop string."""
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
    """The JSON decides where a block ends, because a string inside it may hold the closing tag."""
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
    """Raises `ValueError`."""
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        raise ValueError('it needs "name" and "arguments"')
    return make_call("", item["name"], json.dumps(item.get("arguments", item.get("parameters"))))
