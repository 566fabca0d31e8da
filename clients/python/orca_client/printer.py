"""This module prints events for a person. The model's words go to standard output, and all else to standard error. If
standard output is no terminal, it gets the final answer alone.
"""

import io
import os
import re
import sys
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, TextIO

_CONTROLS = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_NUMBERED = re.compile(r"\d+\|")
_NOTE = re.compile(r"\[[A-Z].* .*\.\]")
"""A page of a file begins with a numbered line, and may end with notes to the model, each a sentence in brackets."""
_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "31", "32", "33"
TODO_MARKS = {"pending": "☐", "in_progress": "▸", "completed": "☑"}
_MAX_LINES = 6
_MAX_DIFF_LINES = 40


def harmless(text: str) -> str:
    """Returns `text` without the escape sequences and control characters that a terminal would obey."""
    return _CONTROLS.sub("", text)


def retry_note(event: Mapping[str, Any]) -> str:
    delay = event["delaySeconds"]
    return f"{event['message'].rstrip('.')}. Trying again in {delay:g} s." if delay else event["message"]


def paint(text: str, colour: str, stream: TextIO) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m" if colour and stream.isatty() and not os.environ.get("NO_COLOR") else text


def diff_colour(line: str) -> str:
    return {"+": _GREEN, "-": _RED}.get(line[:1], _DIM)


class Printer:
    def __init__(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        self._open_line: TextIO | None = None
        self._titles: dict[str, str] = {}
        self._last_call = self._indent = ""
        self._indents: dict[str, str] = {}
        """This maps the id of each call to the indent of the lines of that call's subagent."""
        self._input = self._cached = self._output = 0
        self._cost = 0.0
        self._is_piped = not sys.stdout.isatty()
        self._held = ""
        """These words of the model's wait until it is known whether they are the final answer."""

    def show(self, event: Mapping[str, Any]) -> None:
        self._indent = self._indents.get(event.get("parentCallId", ""), "")
        if event["type"] in ("tool_call", "error", "user") or event.get("status", "completed") != "completed":
            self._narrate()
        match event["type"]:
            case "assistant" if self._is_piped and not self._indent:
                self._narrate()
                self._held = event["text"]
            case "assistant_delta" if not (self._indent or self._is_piped):
                self._stream(event["text"], sys.stdout, "")
            case "reasoning_delta" if not self._indent:
                self._stream(event["text"], sys.stderr, _DIM)
            case "assistant":
                self._end_line()
            case "tool_call":
                self._titles[event["callId"]] = title = f"{event['name']} {event['summary']}".strip()
                self._last_call, self._indents[event["callId"]] = event["callId"], f"{self._indent}    "
                self._line(f"> {title}" + (f"  [{how}]" if (how := event.get("accessLabel")) else ""), _BOLD)
            case "tool_result":
                self._result(event)
            case "retry":
                self._line(retry_note(event), _YELLOW)
            case "notice":
                self._line(event["message"], _DIM if event["level"] == "info" else _YELLOW)
            case "usage":
                self._count(event)
            case "error":
                self._line(f"Error: {event['message']}", _RED)
            case "result":
                if self._held:
                    self._stream(self._held, sys.stdout, "")
                    self._end_line()
                self._finish(event["status"])

    def _narrate(self) -> None:
        held, self._held = self._held, ""
        if held.strip():
            self._line(held.rstrip("\n"), "")

    def _result(self, event: Mapping[str, Any]) -> None:
        title = self._titles.pop(event["callId"], "")
        self._indents.pop(event["callId"], None)
        if event["callId"] != self._last_call:
            self._line(f"< {title}", _DIM)
        self._last_call = ""
        display, lines = event.get("display") or {}, event["output"].rstrip().split("\n")
        if display.get("kind") == "todo":
            for item in display["items"]:
                self._line(f"  {TODO_MARKS[item['status']]} {item['text']}", _DIM)
        elif display.get("diff"):
            for line in shortened(display["diff"].split("\n"), _MAX_DIFF_LINES, 0):
                self._line(f"  {line}", diff_colour(line))
        elif event["name"] == "read_file" and _NUMBERED.match(lines[0]):
            count = len(lines) - len(list(takewhile(_NOTE.fullmatch, reversed(lines))))
            self._line(f"  {count} line{'' if count == 1 else 's'}", _DIM)
        else:
            for line in shortened(lines, _MAX_LINES // 2, _MAX_LINES // 2):
                self._line(f"  {line[:300]}", _RED if event["isError"] else _DIM)

    def _count(self, event: Mapping[str, Any]) -> None:
        self._input += event["inputTokens"]
        self._cached += event["cachedTokens"]
        self._output += event["outputTokens"]
        self._cost += event.get("cost", 0)

    def _finish(self, status: str) -> None:
        if status != "completed":
            self._line("Cancelled." if status == "cancelled" else "Stopped at the turn limit (--max-turns).", _YELLOW)
        if self._input:
            cost = f", ${self._cost:.4f}" if self._cost else ""
            self._line(f"{self._input:,} tokens in ({self._cached:,} cached), {self._output:,} out{cost}", _DIM)

    def _stream(self, text: str, stream: TextIO, colour: str) -> None:
        if stream is not self._open_line:
            self._end_line()
        print(paint(harmless(text), colour, stream), end="", file=stream, flush=True)
        self._open_line = None if text.endswith("\n") else stream

    def _line(self, text: str, colour: str) -> None:
        self._end_line()
        print(self._indent + paint(harmless(text), colour, sys.stderr), file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._open_line:
            print(file=self._open_line, flush=True)
            self._open_line = None


def shortened(lines: list[str], head: int, tail: int) -> list[str]:
    if len(lines) <= head + tail + 1:
        return lines
    return [*lines[:head], f"... {len(lines) - head - tail} more lines", *lines[len(lines) - tail :]]
