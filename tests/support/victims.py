"""This script runs an editor or a model server as a process of its own, so that a test can kill it. The first argument
is `editor` or `model`.
"""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TURNS = 6
LINES = 5000


def content(number):
    return f"version {number}\n" * LINES


def editor(*argv):
    """Starts the daemon with `argv`, and prints the daemon's process id and then each event of one prompt."""
    daemon = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    print(daemon.pid, flush=True)

    def request(method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        daemon.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        daemon.stdin.flush()
        while header := daemon.stdout.readline():
            size = int(header.split(b":")[1]) + 2
            if len(data := daemon.stdout.read(size)) < size:
                break
            if (message := json.loads(data)).get("id") == 1:
                return message["result"]
            if message["method"] == "orca/event":
                print(json.dumps(message["params"]["event"]), flush=True)
        sys.exit()

    request("initialize", capabilities={})
    request("orca/session/prompt", **request("orca/session/new"), text="Go.")
    daemon.stdin.close()
    daemon.wait()


class Model(BaseHTTPRequestHandler):
    """This model server keeps no state, so a new server can go on from where the previous server was killed."""

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        calls = [
            ("write_file", {"path": "file", "content": content(turn)}),
            ("shell", {"command": f"sleep 99 & echo out-{turn}"}),
        ]
        if "MCP" in request["messages"][0]["content"]:
            calls.append(("one__echoText", {"text": f"mcp-{turn}"}))
        listed = [{"index": k, "function": {"name": n, "arguments": json.dumps(a)}} for k, (n, a) in enumerate(calls)]
        deltas = [{"content": "said-"}, {"content": str(turn)}, *({"tool_calls": [c]} for c in listed if turn < TURNS)]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for delta in deltas:
            self.wfile.write(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode())
            time.sleep(0.003)
        self.wfile.write(b"data: [DONE]\n\n")


def model(port):
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Model)
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    {"editor": editor, "model": model}[sys.argv[1]](*sys.argv[2:])
