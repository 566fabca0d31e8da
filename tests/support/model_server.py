"""This module has a chat-completions server on loopback that plays a script."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.systems import skip_if_for_bash

END = b"data: [DONE]\n\n"


@dataclass
class Http:
    """This is a raw HTTP reply. `body` may be an iterable of bytes, which is sent piece by piece. A piece that is None
    cuts the connection.
    """

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


def tool(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def sse(value):
    return b"data: " + json.dumps(value, ensure_ascii=False).encode() + b"\n\n"


def delta(finish=None, **fields):
    return sse({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def usage(sent, received=1, **more):
    return sse({"choices": [], "usage": {"prompt_tokens": sent, "completion_tokens": received, **more}})


def held(first, gate, *rest):
    """Returns a reply that sends `first`, waits for the event `gate`, and then sends `rest`."""

    def pieces():
        yield first
        gate.wait(60)
        yield from rest

    return Http(pieces())


def edit(path, old, new):
    return tool("edit_file", path=path, old_text=old, new_text=new)


def error(status, message, **headers):
    body = json.dumps({"error": {"message": message}}).encode()
    return Http(body, status, {"Content-Type": "application/json", **headers})


class ModelServer(ThreadingHTTPServer):
    """This server answers each request with the next step of a script. A step is text, one `tool(...)` or a list of
    them, raw SSE bytes, an `Http`, or a function of the request that returns one of these. When the steps run out, the
    server says "Finished." Call K of request N has the id cN_K.
    """

    daemon_threads = True

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.url = f"http://{host}:{self.server_port}/v1"
        self.steps = deque()
        self.requests = []
        self.headers = []
        self.pages = {}
        """A request for one of these paths gets the path's page in place of a step. A page is JSON, or a function that
        returns an `Http`.
        """
        self.paths = []
        """These are the paths of the requests in `requests`."""
        self.connections = 0
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def play(self, *steps):
        calls = (each for step in steps for each in (step if isinstance(step, list) else [step]))
        skip_if_for_bash(each.get("name") for each in calls if isinstance(each, dict))
        self.steps = deque(steps)

    def sent(self, number=-1):
        """Returns the messages of one request, as JSON text to search."""
        return json.dumps(self.requests[number]["messages"], ensure_ascii=False)

    def check_pairs(self):
        for request in self.requests:
            due = []
            for message in request["messages"]:
                if message["role"] == "tool":
                    assert message["tool_call_id"] == due.pop(0)
                else:
                    assert not due
                    due = [call["id"] for call in message.get("tool_calls", ())]
            assert not due

    def handle_error(self, request, client_address):
        """Ignores the error, because in many tests the client hangs up in the middle of a reply."""

    def reply_to(self, request, headers):
        with self._lock:
            number = len(self.requests)
            self.requests.append(request)
            self.headers.append(headers)
            step = self.steps.popleft() if self.steps else "Finished."
        step = step(request) if callable(step) else step
        if isinstance(step, str):
            step = delta(content=step) + delta("stop") + END
        elif isinstance(step, dict | list):
            functions = [step] if isinstance(step, dict) else step
            calls = [{"index": k, "id": f"c{number}_{k}", "function": f} for k, f in enumerate(functions)]
            step = delta(tool_calls=calls) + delta("tool_calls") + END
        return step if isinstance(step, Http) else Http(step)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections += 1

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path.split("?")[0])
        if callable(page):
            return self._send(page())
        return self._send(
            Http(json.dumps(page).encode(), 404 if page is None else 200, {"Content-Type": "application/json"})
        )

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in self.server.pages:
            return self.do_GET()
        self.server.paths.append(self.path)
        return self._send(self.server.reply_to(request, dict(self.headers)))

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [reply.body] if isinstance(reply.body, bytes) else reply.body:
            if piece is None:
                self.close_connection = True
                return
            if piece:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")
