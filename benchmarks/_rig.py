"""A scripted model on loopback, and a private home, for benchmarks that start the real command."""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

Batch = Sequence[tuple[str, Mapping[str, object]]]


class Rig(ThreadingHTTPServer):
    """Answers each request with the next of `batches`, and then with text."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.project = folder / "project"
        self.project.mkdir()
        self.home = folder / "home"
        self.env = {"PATH": os.environ["PATH"], "ORCA_DAEMON_HOME": str(self.home)}
        self.batches: list[Batch] = []
        self.script: Callable[[bytes], Batch] | None = None
        """Takes the place of `batches`, for runs that overlap."""
        self.bodies: list[bytes] = []
        self.asked_at: list[float] = []

    def argv(self, *arguments: str) -> list[str]:
        flags = ["--base-url", f"http://127.0.0.1:{self.server_port}/v1", "--model", "scripted", "--mode", "auto"]
        return [str(Path(sys.executable).with_name("orca-daemon")), *arguments, *flags]


@contextmanager
def rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder).resolve()) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def report(figures: Mapping[str, float]) -> None:
    """As JSON with `--json`."""
    rounded = {name: round(value, 3) for name, value in figures.items()}
    print(json.dumps(rounded) if "--json" in sys.argv else "\n".join(f"{k:32}{v:12,.2f}" for k, v in rounded.items()))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Rig

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        self._reply(404, b"")

    def do_POST(self) -> None:
        self.server.asked_at.append(time.perf_counter())
        self.server.bodies.append(body := self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.script:
            batch = self.server.script(body)
        else:
            is_summary = b'"tools":' not in body[:200]
            batch = self.server.batches.pop(0) if self.server.batches and not is_summary else ()
        calls = [{"index": k, "function": {"name": n, "arguments": json.dumps(a)}} for k, (n, a) in enumerate(batch)]
        chunk = {"choices": [{"delta": {"tool_calls": calls} if calls else {"content": "Done."}}]}
        self._reply(200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def _reply(self, status: int, body: bytes) -> None:
        head = f"HTTP/1.1 {status} -\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)
