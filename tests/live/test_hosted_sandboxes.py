"""These tests run the real SDKs of E2B and Daytona against a stand-in on loopback, which runs each command on this
machine.
"""

import base64
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.daemon import COMMAND, eventually
from support.fleet import batch_arguments, commit, summary, task
from support.model_server import tool

# These tests have no network, because an SDK that ignores the stand-in's address would call the real service.
pytestmark = [pytest.mark.live, pytest.mark.isolated]


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.folder = f"http://127.0.0.1:{self.server_port}", folder
        self.created, self.deleted, self.processes = [], [], {}
        self.may_create, self.failing_deletes = threading.Event(), 0
        self.path = f"{Path(COMMAND).parent}:{os.environ['PATH']}"
        self.may_create.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def start(self, name, argv, variables):
        env = {"PATH": self.path, "HOME": str(self.folder), "TMPDIR": str(self.folder), **variables}
        self.processes[name] = subprocess.Popen(["env", *argv], env=env, stderr=subprocess.PIPE, start_new_session=True)
        return self.processes[name]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a cancelled launcher hangs up
            raise


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        server, body = self.server, self._body()
        if self.path.split("?")[0].endswith("/sandboxes"):
            server.created.append(json.loads(body))
            name = f"box{len(server.created)}"
            server.may_create.wait(30)
            e2b = {"sandboxID": name, "templateID": "t", "clientID": "c", "envdVersion": "0.6.0"}
            return self._reply(201, {**e2b, "id": name, "status": "running", "toolbox_proxy_url": f"{server.url}/in"})
        if self.path.endswith("/access-token"):
            token = {"access_token": "t", "token_type": "Bearer", "operations": []}
            return self._reply(201, {**token, "expires_at": "2100-01-01T00:00:00Z"})
        if self.path == "/process.Process/Start":
            return self._e2b_command(json.loads(body[5:])["process"])
        asked = json.loads(body)
        process = server.start(self.path.split("/")[2], asked["argv"], asked["env"])
        frame = {"channel": "stderr", "cursor": "1", "timestamp": 0, "data": process.communicate()[1].decode()}
        logs = {"eof": True, "frames": [frame], "nextCursor": "2", "truncatedHead": False}
        facts = {"createdAt": "2026-01-01T00:00:00Z", "cwd": "/", "id": "p", "keepLogs": "on_exit_ttl", "kind": "exec"}
        end = {"state": "terminal", "reason": "exited", "exitCode": process.returncode, "logs": logs}
        return self._reply(201, {**facts, **end, "stdin": "closed", "truncatedHead": False})

    def do_DELETE(self):
        if self.server.failing_deletes:
            self.server.failing_deletes -= 1
            return self._reply(500, {"code": 500, "message": "Not now."})
        self.server.deleted.append(name := self.path.split("?")[0].rpartition("/")[2])
        if (process := self.server.processes.get(name)) and process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return self._reply(204, None)

    def do_GET(self):
        if "?" in self.path:
            return self._reply(200, {"items": [], "sandboxes": []})
        return self._reply(404, {"code": "NOT_FOUND", "message": "It is gone."})

    def _e2b_command(self, asked):
        process = self.server.start(self.headers["E2b-Sandbox-Id"], ["sh", "-c", asked["args"][-1]], asked["envs"])
        self.send_response(200)
        self.send_header("Content-Type", "application/connect+json")
        self.end_headers()
        self._envelope(0, {"event": {"start": {"pid": process.pid}}})
        self._envelope(0, {"event": {"data": {"stderr": base64.b64encode(process.communicate()[1]).decode()}}})
        self._envelope(0, {"event": {"end": {"exitCode": process.returncode, "exited": True, "status": "exit"}}})
        self._envelope(2, {})

    def _envelope(self, flags, value):
        data = json.dumps(value).encode()
        self.wfile.write(struct.pack(">BI", flags, len(data)) + data)

    def _body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _reply(self, status, value):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"" if value is None else json.dumps(value).encode())


@pytest.fixture(params=["e2b", "daytona"])
def hosted(request, sandbox):
    with StandIn(sandbox.folder) as service:
        sandbox.env |= {"E2B_API_KEY": "e2b_" + "0" * 40, "E2B_API_URL": service.url, "E2B_SANDBOX_URL": service.url}
        sandbox.env |= {"E2B_DOMAIN": "localhost", "DAYTONA_API_KEY": "dtn_0", "DAYTONA_V2_API_URL": service.url}
        with socket.create_server(("127.0.0.1", 0)) as free:
            place = f"127.0.0.1:{free.getsockname()[1]}"
        flags = "--launcher", request.param, "--image", "mine", "--listen", place, "--url", f"ws://{place}"
        commit(sandbox)
        yield service, lambda *tasks: batch_arguments(sandbox, tasks, *flags, "--mode", "auto", "--jobs", "1")
        service.shutdown()


def test_a_task_runs_in_a_sandbox_that_is_deleted_even_if_that_first_fails(sandbox, hosted):
    service, arguments = hosted
    service.failing_deletes = 1
    done = sandbox.command(*arguments(task("a", tool("shell", command="env >seen"))))
    assert done.returncode == 0, done.stderr
    patch, created = (sandbox.folder / "out/a.patch").read_text(), json.dumps(service.created)
    assert "+PATH=" in patch and "_API_KEY" not in patch and "TOKEN" not in patch + created
    assert service.deleted == ["box1"] and '"mine"' in created and "3600" in created and "Could not" not in done.stderr


def test_an_image_without_the_worker_is_reported_and_deleted(sandbox, hosted):
    service, arguments = hosted
    service.path = "/usr/bin:/bin"
    assert sandbox.command(*arguments(task("a"))).returncode == 1
    assert "exited with 127" in summary(sandbox)["a"]["message"] and service.deleted == ["box1", "box2", "box3"]


@pytest.mark.parametrize("moment", ["creation", "run"])
def test_ctrl_c_deletes_the_sandbox(sandbox, hosted, moment):
    service, arguments = hosted
    if moment == "creation":
        service.may_create.clear()
    runner = sandbox.spawn(*arguments(task("a", tool("shell", command="sleep 60"))))
    eventually(lambda: service.created if moment == "creation" else sandbox.model.requests, 60)
    runner.send_signal(signal.SIGINT)
    with pytest.raises(subprocess.TimeoutExpired) if moment == "creation" else suppress(subprocess.TimeoutExpired):
        runner.wait(1)
    service.may_create.set()
    assert runner.wait(30) == 130 and service.deleted == ["box1"]
