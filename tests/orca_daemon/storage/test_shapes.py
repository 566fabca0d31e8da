"""These tests cover lines of a session log that are valid JSON, but do not have the shape that their type requires."""

import json

from harness import Agent, Transcript
from harness.context import ContextBudget
from harness.kernel import Usage
from harness.providers import ScriptedModel
from harness.providers.chat_request import encode_request
from orca_daemon.storage import export, history
from orca_daemon.storage.replay import replay

TEXT = {"type": "text", "text": "words", "extra": {}}
CALL = {"type": "call", "id": "c", "name": "call_tool", "arguments": {}, "problem": "why", "extra": {}}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
RECORDS = [
    {"type": "session", "format": 1, "root": "/", "title": "t"},
    {"type": "settings", "settings": {"mode": "plan"}},
    {"type": "resumed", "epoch": 1},
    {"type": "user", "kind": "prompt", "parts": [TEXT, IMAGE], "promptId": "p", "attachments": [{"uri": "u"}]},
    {"type": "assistant", "parts": [TEXT, CALL], "usage": [3, 2, 1, 0.5], "origin": "o", "extra": {}},
    {"type": "event", "event": {"type": "usage", "inputTokens": 3, "cachedTokens": 2, "outputTokens": 1, "cost": 0.5}},
    {"type": "resolved", "callId": "c", "name": "n", "arguments": {}},
    {"type": "progress", "callId": "c", "text": "so far"},
    {"type": "result", "callId": "c", "name": "n", "text": "", "display": {"diff": "+"}, "images": [IMAGE]},
    {"type": "user", "kind": "compaction", "parts": [TEXT], "extra": {"kept": 3, "whole": 2, "clip": 9}},
    {"type": "assistant", "parts": [TEXT], "usage": [3, 2, 1, None]},
    {"type": "event", "event": {"type": "result", "sessionId": "s", "status": "completed", "text": ""}},
    {"type": "event", "event": {"type": "notice", "level": "info", "message": "m"}},
    {"type": "user", "kind": "prompt", "parts": [TEXT], "promptId": "q"},
    {"type": "rewind", "keepPrompts": 1, "promptId": "q"},
]


def variants(value):
    """Yields variants of `value`, each with one part missing or replaced."""
    yield from (None, -1, 1.5, "user", "tool_call", [1], {"a": 1}, CALL, TEXT)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from ({**value, key: other} for other in variants(inner))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from ([*value[:index], other, *value[index + 1 :]] for other in variants(inner))


async def use(records):
    read = history.parse("\n".join(map(json.dumps, records)).encode(), "")
    export.markdown("", replay(read, "s", False))
    assert isinstance(read.epoch, int) and read.usage + Usage(1, 1, 1, 1.0)
    model = ScriptedModel("Fine.")
    await Agent(model, extensions=[ContextBudget()]).run("Go.", Transcript(read.messages()))
    json.loads(encode_request(model.requests[0], {"model": "m"}, "o")[0])
    return read


async def test_no_record_keeps_a_session_from_being_replayed_exported_or_sent():
    assert not (await use(RECORDS)).damaged
    failures = []
    for index in range(1, len(RECORDS)):
        for record in variants(RECORDS[index]):
            try:
                await use([*RECORDS[:index], record, *RECORDS[index + 1 :]])
            except Exception as error:
                failures.append((record, error))
    assert not failures, "\n".join(map(repr, failures))
