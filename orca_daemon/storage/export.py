"""This module renders a session as Markdown."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from harness.kernel import Json, Message, Part, Text, UserMessage
from orca_daemon.storage.marks import Marks
from orca_daemon.storage.replay import replay
from orca_daemon.storage.store import SessionStore
from orca_daemon.wire.events import WireEvent

_END_LINES = 6  # the lines kept at each end of a call's output, since all of it would bury the conversation


def exported(store: SessionStore, session_id: str) -> tuple[str, list[int]]:
    """Returns a session as Markdown, and the numbers of its damaged lines. Raises `UsageError` or `RunError`."""
    history, is_running = store.read(session_id), Marks(store).is_running(session_id)
    events = replay(history, session_id, is_running)
    return markdown(store.title_of(session_id, history), events, history.messages()), history.damaged


def markdown(title: str, events: Sequence[WireEvent], messages: Sequence[Message] = ()) -> str:
    """Renders `events` as Markdown. What the user and the model wrote is kept as it is, and the rest is fenced. The
    attached texts are taken from `messages`.
    """
    attached = {each.prompt_id: each.parts[1:] for each in messages if isinstance(each, UserMessage)}
    return "\n\n".join([f"# {title}", *_blocks(events, attached)]) + "\n"


def _blocks(events: Sequence[WireEvent], attached: Mapping[str, Sequence[Part]]) -> Iterator[str]:
    results = {event["callId"]: event for event in events if event["type"] == "tool_result"}
    for event in events:
        if event.get("parentCallId") and event["type"] != "tool_call":
            continue
        match event["type"]:
            case "user":
                yield "## You (steering)" if event["steered"] else "## You"
                yield event["text"]
                yield from _attachments(event["attachments"], attached.get(event.get("promptId", ""), ()))
                yield "## Orca"
            case "assistant" if event["text"].strip():
                yield event["text"].strip()
            case "tool_call":
                yield from _call(event, results.get(event["callId"], {}))
            case "error":
                yield fenced(f"Error: {event.get('message')}")
            case "result" if event.get("status") != "completed":
                yield "*Cancelled.*" if event.get("status") == "cancelled" else "*Stopped at the turn limit.*"


def _attachments(attachments: Sequence[Json], parts: Sequence[Part]) -> Iterator[str]:
    """Yields the names of the attachments, and then pasted text and selected lines in full."""
    if names := [each.get("uri") or each.get("label") or each.get("mimeType", "text") for each in attachments]:
        yield fenced("\n".join(f"attached: {name}" for name in names))
    for each, part in zip(attachments, parts, strict=False):
        if isinstance(part, Text) and ("text" in each or each.get("range")):
            yield fenced(part.text)


def _call(call: WireEvent, result: WireEvent) -> Iterator[str]:
    diff = (result.get("display") or {}).get("diff")
    arguments = {"path": call["arguments"].get("path")} if diff else call["arguments"]
    marker = ">>" if "parentCallId" in call else ">"
    heading = f"{marker} {call['name']} {json.dumps(arguments, ensure_ascii=False)}"
    lines = str(result.get("output", "")).rstrip().split("\n")
    if len(lines) > 2 * _END_LINES + 1:
        lines[_END_LINES:-_END_LINES] = [f"[{len(lines) - 2 * _END_LINES:,} lines left out]"]
    yield fenced("\n".join([heading, *([str(diff)] if diff else lines)]), "diff" if diff else "text")


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
