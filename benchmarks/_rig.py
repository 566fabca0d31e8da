"""This module gives a scripted model on loopback, and a private home, to benchmarks that start the real command."""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

Batch = Sequence[tuple[str, Mapping[str, object]]]


class Rig(ThreadingHTTPServer):
    """This model server answers each request with the next of `batches`, and with text once the batches run out."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.project = folder / "project"
        self.project.mkdir()
        self.home = folder / "home"
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "ORCA_DAEMON_HOME": str(self.home)}
        self.batches: list[Batch] = []
        self.script: Callable[[bytes], Batch] | None = None
        """If this function is set, it picks the batch for each request in place of `batches`. Runs that overlap need
        it.
        """
        self.says = ""
        """A chat completion has these words beside its calls. Without any, a final answer is "Done."."""
        self.writing_seconds = 0.0
        """This is how long the model takes to finish a batch after it has named the first tool."""
        self.reports_usage = False
        """If this is true, a chat completion reports how many tokens its request had, counting four bytes as a
        token.
        """
        self.bodies: list[bytes] = []
        self.asked_at: list[float] = []
        self.answered_at: list[float] = []

    def play(self, batches: Sequence[Batch]) -> None:
        self.batches, self.bodies, self.asked_at, self.answered_at = list(batches), [], [], []

    def waits(self) -> list[float]:
        """Returns the milliseconds from each answer to the last byte of the next request."""
        return [(asked - answered) * 1e3 for answered, asked in zip(self.answered_at, self.asked_at[1:], strict=False)]

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            raise

    def argv(self, *arguments: str) -> list[str]:
        flags = ["--base-url", self.url, "--model", "scripted", "--mode", "auto"]
        return [str(Path(sys.executable).with_name("orca-daemon")), *arguments, *flags]


@contextmanager
def rig(parent: Path | None = None) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(dir=parent) as folder, Rig(Path(folder).resolve()) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def asks_for_summary(body: bytes) -> bool:
    """Returns whether a request asks for a summary: it has no tools, or its last words say so."""
    return b'"tools":' not in body or b"Now summarise this conversation" in body[-1000:]


def report(figures: Mapping[str, float]) -> None:
    """Prints the figures as a table, or as JSON if the command line has `--json`."""
    rounded = {name: round(value, 3) for name, value in figures.items()}
    print(json.dumps(rounded) if "--json" in sys.argv else "\n".join(f"{k:40}{v:12,.3f}" for k, v in rounded.items()))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Rig

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        self._reply(404, b"")

    def do_POST(self) -> None:
        self.server.bodies.append(body := self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked_at.append(time.perf_counter())
        if self.server.script:
            batch = self.server.script(body)
        else:
            batch = self.server.batches.pop(0) if self.server.batches and not asks_for_summary(body) else ()
        stream = _responses if self.path.endswith("/responses") else partial(_chat_completion, self.server.says)
        answer, end = stream(batch, len(self.server.asked_at))
        if self.server.reports_usage:
            usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 50, "total_tokens": len(body) // 4 + 50}
            answer += f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n"
        self._reply(200, answer.encode(), end.encode(), self.server.writing_seconds if batch else 0)

    def _reply(self, status: int, body: bytes, end: bytes = b"", pause: float = 0) -> None:
        head = f"HTTP/1.1 {status} -\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body + end)}\r\n\r\n"
        data = head.encode() + body
        if pause:
            self.wfile.write(data)
            time.sleep(pause)
        if end:
            self.server.answered_at.append(time.perf_counter())
        self.wfile.write(end if pause else data + end)


def _chat_completion(says: str, batch: Batch, turn: int) -> tuple[str, str]:
    """Returns the body of a streamed chat completion for `batch`, and the event that ends the stream."""
    calls = [
        {"index": k, "id": f"c{turn}_{k}", "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
        for k, (n, a) in enumerate(batch)
    ]
    delta = {"content": says or None, "tool_calls": calls} if calls else {"content": says or "Done."}
    finish = "tool_calls" if calls else "stop"
    chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
    return f"data: {chunk}\n\n", "data: [DONE]\n\n"


def _responses(batch: Batch, turn: int) -> tuple[str, str]:
    """Returns the body of a stream in the Responses protocol for `batch`, and the event that ends the stream."""
    items: list[object] = [
        {"type": "function_call", "call_id": f"c{turn}_{k}", "name": name, "arguments": json.dumps(arguments)}
        for k, (name, arguments) in enumerate(batch)
    ]
    items = items or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}]
    events = [{"type": "response.output_item.done", "item": item} for item in items]
    events.append({"type": "response.completed", "response": {"id": f"r{turn}"}})
    *body, end = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return "".join(body), end
