"""This module turns a session's events into ACP's session updates. It does no I/O."""

import os
import re
from collections.abc import Iterator
from typing import Any

from harness.workspace.files.files import Files
from orca_daemon.common.showing import visible
from orca_daemon.storage import export
from orca_daemon.wire.events import WireEvent

Update = dict[str, Any]

_LIVE_CHARS = 4000
_HUNK = re.compile(r"^@@ -\d+,\d+ \+(\d+),\d+ @@$", re.MULTILINE)


class Updates:
    """This class converts one session's events to ACP updates. It shows a subagent's calls, but not a subagent's
    streamed text.
    """

    def __init__(self, files: Files, has_notices: bool) -> None:
        self.end: WireEvent | None = None
        """This is the `result` or `error` event that ended the latest run."""
        self._files = files
        self._has_notices = has_notices
        self._has_streamed = False
        self._output: dict[str, str] = {}
        self._cost = 0.0

    def of(self, event: WireEvent, *, is_replay: bool = False) -> Iterator[Update]:
        is_own = "parentCallId" not in event
        if is_own and event["type"] in ("result", "error"):
            self.end = event
        match event["type"]:
            case "user" if is_replay:
                yield chunk(event["text"], "user_message_chunk")
            case "assistant_delta" if is_own:
                self._has_streamed = True
                yield chunk(event["text"])
            case "reasoning_delta" if is_own:
                yield chunk(event["text"], "agent_thought_chunk")
            case "assistant" if is_own:
                if event["text"] and not self._has_streamed:
                    yield chunk(event["text"])
                self._has_streamed = False
            case "tool_call":
                yield self._call(event)
            case "tool_progress":
                text = (self._output.get(event["callId"], "") + event["text"])[-_LIVE_CHARS:]
                self._output[event["callId"]] = text
                yield progress(event["callId"]) | {"content": [fenced(text)]}
            case "tool_result":
                self._output.pop(event["callId"], None)
                yield _result(event)
                if is_own and (display := event.get("display") or {}).get("kind") == "todo":
                    entries = [
                        {"content": e["text"], "status": e["status"], "priority": "medium"} for e in display["items"]
                    ]
                    yield {"sessionUpdate": "plan", "entries": entries}
            case "retry":
                self._has_streamed &= not is_own
                yield self._notice("warning", f"{event['message']} Starting this answer again.")
            case "notice":
                yield self._notice(event["level"], event["message"])
            case "error" if is_replay:
                yield self._notice("error", event["message"])
            case "usage":
                self._cost += event.get("cost", 0)
            case "context":
                cost = {"cost": {"amount": self._cost, "currency": "USD"}} if self._cost else {}
                yield {
                    "sessionUpdate": "usage_update",
                    "used": event["usedTokens"],
                    "size": event["windowTokens"],
                    **cost,
                }

    def _call(self, event: WireEvent) -> Update:
        kind, verb = event["kind"], "" if event["name"] == "shell" else event["verb"]
        title = visible(f"{verb} {event['summary']}".strip())
        if "parentCallId" in event:
            title = f"↳ {title}"
        update = {"sessionUpdate": "tool_call", "toolCallId": event["callId"], "title": title, "kind": kind}
        path, line = event["arguments"].get("path"), event["arguments"].get("offset")
        if isinstance(path, str) and kind != "other":
            place = {
                "path": os.path.normpath(os.path.join(self._files.root, self._files.environment.expand_home(path)))
            }
            update["locations"] = [place | ({"line": line} if type(line) is int and 0 < line < 2**31 else {})]
        return update | {"status": "pending", "rawInput": event["arguments"]}

    def _notice(self, level: str, message: str) -> Update:
        if self._has_notices:
            return {"sessionUpdate": "notice", "severity": level, "title": message}
        return chunk(f"\n\n{export.fenced(message)}\n\n")


def chunk(text: str, kind: str = "agent_message_chunk") -> Update:
    return {"sessionUpdate": kind, "content": {"type": "text", "text": text}}


def progress(call_id: str) -> Update:
    return {"sessionUpdate": "tool_call_update", "toolCallId": call_id, "status": "in_progress"}


def fenced(text: str) -> Update:
    """Returns tool-call content that shows `text` in a code fence, since clients render text as Markdown."""
    return {"type": "content", "content": {"type": "text", "text": export.fenced(text)}}


def _result(event: WireEvent) -> Update:
    update = progress(event["callId"]) | {"status": "failed" if event["isError"] else "completed"}
    display = event.get("display") or {}
    if display.get("kind") != "diff" or len(parts := _HUNK.split(display["diff"])) < 3:
        return update | {"content": [fenced(event.get("denial") or event["output"])]}
    is_new = event["output"].startswith("Created ")
    diffs = [
        {
            "type": "diff",
            "path": display["path"],
            "oldText": None if is_new else _side(hunk, "-"),
            "newText": _side(hunk, "+"),
        }
        for hunk in parts[2::2]
    ]
    return update | {"content": diffs, "locations": [{"path": display["path"], "line": int(n)} for n in parts[1::2]]}


def _side(hunk: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n") if line[:1] in (" ", sign))
