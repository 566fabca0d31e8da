"""This module serves a model on loopback that makes the calls which it is told to."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

ScriptedCall = tuple[str, Mapping[str, object]]
"""This has the name of a tool, and the arguments to call it with."""


@contextmanager
def serving(calls: deque[ScriptedCall]) -> Iterator[str]:
    """Yields the base URL of a Chat Completions server. It answers each request with the next of `calls`, and with
    plain text when there is none.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            is_prompt = self.path.endswith("/chat/completions")
            self.send_response(200 if is_prompt else 404)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            if is_prompt:
                self.wfile.write(_reply(calls.popleft() if calls else None))

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _reply(call: ScriptedCall | None) -> bytes:
    choice: dict[str, object] = {"delta": {"content": "Done."}, "finish_reason": "stop"}
    if call:
        made = {"index": 0, "type": "function", "function": {"name": call[0], "arguments": json.dumps(call[1])}}
        choice = {"delta": {"tool_calls": [made]}, "finish_reason": "tool_calls"}
    return f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode()
