"""This module has a proxy between an agent and a chat-completions server. The proxy gives every agent the same sampling
settings, and counts turns, calls, tokens and cost.
"""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx2


@dataclass(slots=True)
class Tally:
    turns: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    answer: str = ""
    """This is the text of the last reply, or empty if that reply had tool calls."""
    last_request: Mapping[str, Any] = field(default_factory=dict)
    out_of_turns: bool = False


class Proxy(ThreadingHTTPServer):
    """A proxy serves one run of one agent. It passes on only the messages and the tools of a request, and takes the
    other fields from `settings`.
    """

    def __init__(self, upstream: httpx2.Client, settings: Mapping[str, object], max_turns: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.tally = f"http://127.0.0.1:{self.server_port}/v1", Tally()
        self._upstream, self._settings, self._max_turns = upstream, settings, max_turns
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Ignores the error, because an agent that runs out of time hangs up."""

    def answer(self, request: Mapping[str, Any]) -> tuple[int, bytes]:
        tally = self.tally
        tally.answer, tally.last_request = "", request
        if tally.turns == self._max_turns:
            tally.out_of_turns = True
            return 400, b'{"error": {"message": "The turn limit is reached."}}'
        tally.turns += 1
        kept = {key: request[key] for key in ("messages", "tools") if key in request}
        body = {**kept, **self._settings, "stream": True, "stream_options": {"include_usage": True}}
        reply = self._upstream.post("chat/completions", json=body)
        self._count([json.loads(line[5:]) for line in reply.content.split(b"\n") if line.startswith(b"data: {")])
        return reply.status_code, reply.content

    def _count(self, chunks: list[Any]) -> None:
        tally = self.tally
        deltas = [choice.get("delta") or {} for chunk in chunks for choice in chunk.get("choices") or ()]
        calls = {call.get("index") for delta in deltas for call in delta.get("tool_calls") or ()}
        usage: Any = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), {})
        tally.calls += len(calls)
        tally.answer = "" if calls else "".join(delta.get("content") or "" for delta in deltas)
        tally.input_tokens += usage.get("prompt_tokens", 0)
        tally.output_tokens += usage.get("completion_tokens", 0)
        if "cost" in usage:
            tally.cost = (tally.cost or 0) + usage["cost"]


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        status, body = self.server.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
