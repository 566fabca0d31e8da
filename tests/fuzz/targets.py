"""This module asserts what must hold for each of our parsers, whatever the input. `run.py` looks for inputs that break
an assertion.
"""

import io
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from fuzz import outside_targets
from harness.kernel import AssistantDelta, AssistantMessage, ModelError, Request, RunError, Text, ToolError, ToolMessage
from harness.kernel.loop import _with_unique_ids
from harness.providers import (
    anthropic_reply,
    anthropic_request,
    chat_reply,
    chat_request,
    responses_reply,
    responses_request,
)
from harness.providers.bare.calls import FORMATS
from harness.providers.bare.reader import Reader
from harness.providers.think_tags import THINKING, ThinkTags
from harness.workspace import Workspace, guard
from harness.workspace.changes import lost_typing
from harness.workspace.files.history import TextVersion
from harness.workspace.text import matching, merge, notebook, passwords, patch
from harness.workspace.text.terminal import Screen
from orca_client.framing import BadFrame, frame
from orca_daemon.addons import front_matter as matter
from orca_daemon.common.errors import UnusableError
from orca_daemon.common.launch import Launch
from orca_daemon.config.schema import Hook
from orca_daemon.language import answers
from orca_daemon.policy import command_requirements
from orca_daemon.policy.shell import naming
from orca_daemon.session.checkout import claude_hooks
from orca_daemon.session.checkout.configured_command import CommandResult
from orca_daemon.session.events import usage_to_wire
from orca_daemon.storage import export, history, records
from orca_daemon.storage.log import line
from orca_daemon.storage.replay import replay
from orca_daemon.wire.connection import read_frames

SEEDS = Path(__file__).with_name("seeds")


def framing(data):
    bodies = [each for each in read_frames(io.BytesIO(data)) if not isinstance(each, BadFrame)]
    assert all(body in data for body in bodies)
    assert list(read_frames(io.BytesIO(b"".join(map(frame, [*bodies, data]))))) == [*bodies, data]


def streams(data):
    """Checks that any model reply that is accepted can be shown, stored, opened again and sent back. `data` has one
    stream event on each line.
    """
    events = [each for each in _values(data) if isinstance(each, dict)]
    for reply, finish in (
        (chat_reply.ChatReply(), lambda reply: reply.message("chat")),
        (anthropic_reply.AnthropicReply(), lambda reply: AssistantMessage(reply.parts(), reply.usage(), "anthropic")),
        (responses_reply.ResponsesReply(), lambda reply: AssistantMessage(reply.parts(), reply.usage, "responses")),
    ):
        with suppress(ModelError):
            assert all(isinstance(delta.text, str) for event in events for delta in reply.add(event))
            message = finish(reply)
            message = _with_unique_ids(message, set())
            assert not history.parse(line(records.to_record(message)), "").damaged
            json.dumps(message.usage and usage_to_wire(message.usage), allow_nan=False)
            _sendable([message])


def text_calls(data):
    """Checks that calls written as text are parsed in the same way wherever the stream is cut into pieces."""
    text, size = data[1:].decode("utf-8", "replace"), 1 + sum(data[:1]) % 9
    for formats in FORMATS:
        outcomes = []
        for pieces in ([text], [text[at : at + size] for at in range(0, len(text), size)]):
            reader = Reader(formats, "")
            for piece in pieces:
                reader.feed(piece)
            reader.feed("", is_last=True)
            with suppress(ModelError):
                outcomes.append(reader.parts({"read_file": {"properties": {"path": {"type": "string"}}}}))
        assert outcomes[:1] == outcomes[1:]


def edits(data):
    """Checks that an edit either is refused or changes the text, and that an exact match is replaced exactly. `data`
    has the file, `old_text` and `new_text`, with NUL between them.
    """
    text, old, new, *_ = (data + b"\0\0").decode("utf-8", "surrogateescape").split("\0")
    old, new = (each.encode("utf-8", "replace").decode() for each in (old, new))
    with suppress(ToolError):
        matching.overwritten(text, new)
    for replace_all in (False, True):
        with suppress(ToolError):
            result = matching.edited(text, old, new, replace_all)
            assert result != text
            if old in text and "\r" not in text + old + new and "\ufffd" not in old + new:
                assert result == text.replace(old, new)


def log(data):
    """Checks that whatever is left of a damaged session log can be replayed, exported and sent."""
    with suppress(RunError):
        read = history.parse(data, "")
        messages, due = read.messages(), []
        for message in messages:
            if isinstance(message, ToolMessage):
                assert message.call_id == due.pop(0)
            else:
                assert not due
                due = [call.id for call in message.calls] if isinstance(message, AssistantMessage) else []
        events = replay(read, "id", False)
        json.dumps([events, usage_to_wire(read.usage)], allow_nan=False)
        export.markdown("", events)
        guard.last_seen((r for m in messages if not isinstance(m, AssistantMessage) for r in m.receipts), 30)
        _sendable(messages)


def commands(data):
    """Checks that a command line that the policy cannot parse clearly never passes unasked, and cannot be granted
    permanently.
    """
    text = data.decode("utf-8", "replace")
    with suppress(ToolError):
        needs = command_requirements.of_command(
            text, command_requirements.Surroundings(_workspace(), Launch.of_process({}).folders, True, list)
        )
        naming.written_places(text, str(SEEDS / "commands"), _workspace().environment)
        if not command_requirements.wrappers.flattened(text, True).is_clear:
            assert any(need.passes == "never" and need.grant is None for need in needs)


def patches(data):
    """Checks, by counting lines, that a patch keeps the lines that it does not name. `data` has the file and the patch,
    with NUL between them.
    """
    text, given, *_ = (data + b"\0").decode("utf-8", "replace").split("\0")
    with suppress(ToolError):
        for each in patch.parse(given):
            signs = [sign for chunk in each.chunks for sign, _ in chunk.rows]
            if each.action == "Update" and text.endswith("\n") and "\r" not in text + given:
                assert each.applied_to(text).count("\n") == text.count("\n") + signs.count("+") - signs.count("-")
            elif each.action == "Update":
                each.applied_to(text)


def notebooks(data):
    """Checks that a cell can be added to any notebook that can be shown, and that the result is a notebook that still
    has the earlier cells.
    """
    raw = data.decode("utf-8", "replace")
    notebook.as_text(raw), notebook.has_outputs(raw)
    if shown := notebook.as_text(raw, with_outputs=False):
        new = notebook.changed(raw, lambda text: f"{text}<<raw>>\nadded\n")
        assert json.dumps(json.loads(new)["cells"][:-1]) == json.dumps(json.loads(raw)["cells"])
        assert notebook.as_text(new, with_outputs=False).startswith(shown)


def screen(data):
    """Checks that no escape character gets through `Screen`, and that output without control characters passes
    unchanged.
    """
    output, size, shown = data[1:], 1 + sum(data[:1]) % 64, Screen()
    seen = b"".join(shown.add(output[at : at + size]) for at in range(0, len(output), size)) + shown.finish()
    assert b"\x1b" not in seen and (seen == output or {*output} & {*b"\r\b\x1b\a"})


def merges(data):
    """Checks that a merge keeps a change that only one side made. `data` has the base, our text and their text, with
    NUL between them.
    """
    base, ours, theirs, *_ = (data + b"\0\0").decode("utf-8", "replace").split("\0")
    assert merge.merged(base, ours, base) == (ours, None)
    text, _ = merge.merged(base, ours, theirs)
    assert {*ours} - {*base} <= {*text} <= {*base, *ours, *theirs}
    merge.restored(base, ours, theirs)


def front_matter(data):
    """Checks that any front matter that can be parsed can be put into a request."""
    with suppress(UnusableError):
        for name in (fields := matter.parse(data.decode("utf-8", "replace"))):
            json.dumps([matter.text_of(fields, name), matter.list_of(fields, name)], ensure_ascii=False).encode()


def language(data):
    """Checks that a language server's result either can be read or raises `ToolError`, and that an edit stays inside
    its file. `data` has one result on each line.
    """
    text = "one \U0001f642 two\r\nthree\n"
    for result in _values(data):
        for read in answers.places, answers.outline, answers.hover_text:
            with suppress(ToolError):
                read(result)
        with suppress(ToolError):
            for listed in answers.edits(result).values():
                assert all(0 <= each.start <= each.end <= len(text) for each in answers.splices(text, listed, "utf-16"))


def think_tags(data):
    """Checks that reasoning in tags is told from the answer in the same way wherever the stream is cut into pieces."""
    text, size = data[1:].decode("utf-8", "replace"), 1 + sum(data[:1]) % 9
    for likelihood in "no", "maybe", "likely":
        messages = []
        for pieces in ([text], [text[at : at + size] for at in range(0, len(text), size)]):
            tags = ThinkTags(THINKING, likelihood)
            for piece in pieces:
                tags.feed(AssistantDelta(piece))
            message = tags.finish(AssistantMessage((Text(text),)), is_cut=False)[1]
            messages.append([(type(part), part.text.strip()) for part in message.parts if part.text.strip()])
        assert messages[0] == messages[1]


def secrets(data):
    """Checks that each password that is recognised in a settings file or a variable is masked by other text."""
    text = data.decode("utf-8", "replace")
    assert len(passwords.without_passwords(text)) <= len(text)
    for secret, mask in (passwords.masks_for_settings(text) | passwords.masks_for_variables({"A": text})).items():
        assert secret in text and passwords.HIDDEN in mask


def hook_answers(data):
    """Checks that whatever a hook in Claude Code's dialect prints means either yes or no."""
    for point in "before_tool", "after_tool", "before_end":
        said = CommandResult(0, "", data.decode("utf-8", "replace"))
        assert claude_hooks.verdict(Hook(on=point, command="a"), said).code in (0, claude_hooks.REFUSES)


def histories(data):
    """Checks that settling a file's history invents no character. `data` has the versions with NUL between them, each
    after a letter that says whether a command wrote it.
    """
    first, *later = data.decode("utf-8", "replace").replace("\r", "").split("\0")
    versions = [TextVersion("loaded", first)]
    for each in later:
        command = TextVersion("command", each[1:], versions[-1].text, "session", is_certain=True)
        versions.append(command if each.startswith("c") else TextVersion("typed", each[1:]))
    assert {*lost_typing.settled(versions, "session").text} <= {"\n", *"".join(each.text for each in versions)}


_ALL = framing, streams, text_calls, edits, log, commands, patches, notebooks, screen, merges, front_matter, language
TARGETS = {each.__name__: each for each in (*_ALL, think_tags, secrets, hook_answers, histories, *outside_targets.ALL)}


def _sendable(messages):
    request = Request("", tuple(messages))
    json.loads(chat_request.encode_request(request, {"model": "m"}, "chat")[0])
    json.loads(anthropic_request.encode_request(request, {"model": "m"}, "anthropic")[0])
    json.loads(responses_request.encode_request(request, {"model": "m"}, "responses"))


def _values(data):
    for row in data.decode("utf-8", "replace").split("\n"):
        with suppress(ValueError, RecursionError):
            yield json.loads(row)


@cache
def _workspace():
    """Returns a workspace on a small fixed folder, so that a glob finds the same files on every machine."""
    return Workspace(str(SEEDS / "commands"))
