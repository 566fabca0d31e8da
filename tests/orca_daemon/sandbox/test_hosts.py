"""These tests have confined commands reach servers on loopback through the proxy, and be reached by a browser."""

import asyncio
import socket
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.workspace.sandbox import outbound
from support.confining import needs_sandbox
from support.daemon import eventually, of_type, results
from support.model_server import tool

pytestmark = needs_sandbox


class Handler(BaseHTTPRequestHandler):
    """This serves a page that repeats the request. As a proxy, it does so for any host, also within a tunnel."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        self.server.asked.append((self.requestline, self.headers))

    def do_GET(self):
        body = f"PAGE {self.path} ".encode() + self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200), self.send_header("Content-Length", len(body)), self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        self.send_response(200), self.end_headers()
        self.close_connection = False


@contextmanager
def site(address):
    with ThreadingHTTPServer((address, 0), Handler) as server:
        server.asked, server.url = [], f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Has each name lead to 127.0.0.2, which counts as another machine, but for `local.test`. Nothing is looked up."""
    real, is_local, looked_up = socket.getaddrinfo, outbound.is_local, []

    def getaddrinfo(host, *rest, **options):
        looked_up.append(host)
        address = "127.0.0.3" if host == "local.test" else "127.0.0.2" if str(host).endswith(".test") else host
        return real(address, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(outbound, "is_local", lambda address: address != "127.0.0.2" and is_local(address))
    return looked_up


@pytest.fixture
def page():
    with site("127.0.0.2") as server:
        yield server


def test_a_listed_host_is_reached_on_any_port_plainly_and_through_a_tunnel(sandbox, start, page):
    sandbox.configure('[sandbox]\nhosts = ["HTTPS://*.Files.test:8443/"]')
    editor, url = start(), f"http://a.files.test:{page.server_port}"
    assert editor.says(f"curl -s {url}/one?x -d body {url}/two") == "PAGE /one?x bodyPAGE /two body"
    assert editor.says(f"curl -s --proxytunnel {url}/three -H 'Host: x'").strip() == "PAGE /three"
    assert editor.says(f"curl -s {url}/four -H 'Host: other.test'") and "a.files.test" in page.asked[-1][1]["Host"]
    assert not editor.questions and "*.files.test" in sandbox.model.sent()


@pytest.mark.parametrize(("decision", "counts"), [("once", [1, 2]), ("session", [1, 1]), ("deny", [1, 2])])
def test_a_new_host_is_one_question_while_the_command_waits(start, page, names, decision, counts):
    editor, url = start(), f"http://new.test:{page.server_port}"
    editor.decision = decision
    for count in counts:
        said = editor.says(f"curl -s {url}/a & curl -s {url}/b; wait")
        assert len(editor.questions) == count and said.count("PAGE") == (0 if decision == "deny" else 2)
    assert editor.questions[0]["title"].endswith("connect to new.test") and "new.test" in editor.questions[0]["grant"]
    assert ("new.test is not allowed: the user said no" in said) == ("new.test" not in names) == (decision == "deny")


def test_a_command_that_has_given_up_waiting_is_told_of_the_yes(sandbox, start, page):
    editor, command = start(), f"curl -sm0.2 http://slow.test:{page.server_port}/; touch gave-up; false"
    editor.handlers["orca/approval"] = lambda _: (
        eventually((sandbox.project / "gave-up").exists) and (threading.Event().wait(0.3) or {"decision": "once"})
    )
    first, second = results(editor.prompt(tool("shell", command=command), tool("shell", command=command)))
    assert "Run it again." in first["output"] and "PAGE" in second["output"]


def test_a_command_that_does_without_a_host_is_not_held_up_by_the_question(start, page):
    editor, never = start(), threading.Event()
    editor.handlers["orca/approval"] = lambda _: never.wait(5)
    assert "did without stats.test" in editor.says(f"curl -sm0.3 http://stats.test:{page.server_port}/; true")
    eventually(lambda: editor.got("orca/approval/withdrawn"))


def test_with_nobody_to_ask_the_result_names_the_host_and_the_flag(sandbox, page):
    fetch = tool("shell", command=f"curl -sf http://new.test:{page.server_port}/")
    events = sandbox.run(fetch, mode="sandbox")
    assert "--allow-host new.test" in results(events)[0]["output"] and events[-1]["denied"] == 1 and not page.asked
    assert "--allow-host new.test" in of_type(events, "notice")[0]["message"]
    events = sandbox.run(fetch, mode="sandbox", flags=["--allow-host", "other.test", "--allow-host", "new.test"])
    assert "PAGE" in results(events)[0]["output"] and events[-1]["denied"] == 0


def test_a_denied_host_is_reported_although_its_name_is_part_of_another(sandbox, page):
    line = "; ".join(f"curl -sf http://{host}:{page.server_port}/" for host in ("api.new.test", "new.test", "new.test"))
    events = sandbox.run(tool("shell", command=line), mode="sandbox")
    assert events[-1]["denied"] == 2 and "--allow-host new.test" in of_type(events, "notice")[1]["message"]


def test_a_name_for_this_machine_passes_only_if_its_address_is_listed_and_a_deny_rule_wins(sandbox, start, page):
    with site("127.0.0.3") as local:
        sandbox.configure('[sandbox]\nhosts = ["*"]\n[deny]\nhosts = ["bad.test"]')
        editor = start()
        for host in "local.test", "127.0.0.3", "[::ffff:127.0.0.3]":
            assert "on this machine" in editor.says(f"curl -s http://{host}:{local.server_port}/")
        assert "deny rule" in editor.says(f"curl -s http://a.bad.test:{page.server_port}/")
        assert not (local.asked or page.asked or editor.questions)
        sandbox.configure('[sandbox]\nhosts = ["local.test", "127.0.0.3"]')
        assert "PAGE" in editor.says(f"curl -s http://local.test:{local.server_port}/")
        editor.orca("session/configure", mode="plan")
        assert "PAGE" not in editor.says(f"curl -s http://local.test:{local.server_port}/")


@pytest.mark.parametrize("address", ["169.254.0.7", "fe80::7", "0.0.0.0", "::1", "127.9.9.9"])
def test_link_local_and_own_addresses_count_as_local(address):
    assert outbound.is_local(address) and not outbound.is_local("192.0.2.1")


def test_the_users_proxy_is_used_and_its_password_stays_outside(sandbox, start):
    with site("127.0.0.1") as proxy:
        address = proxy.url.replace("//", "//me:p%40ss@")
        sandbox.env |= {"http_proxy": address, "HTTPS_PROXY": address, "no_proxy": "127.0.0.1"}
        sandbox.configure('[sandbox]\nhosts = ["far.test"]')
        said = start().says("curl -s http://far.test/plain; curl -s --proxytunnel http://far.test/inside; env")
    assert "PAGE http://far.test/plain" in said and "PAGE /inside" in said and "me:" not in said
    logins = [headers["Proxy-Authorization"] for _, headers in proxy.asked]
    assert logins == ["Basic bWU6cEBzcw==", "Basic bWU6cEBzcw==", None]


async def test_a_socks_proxy_is_used_too(sandbox):
    async def serve(reader, writer):
        for reply in b"\5\0", b"\5\0\0\1" + bytes(6):
            asked.append(await reader.read(100)), writer.write(reply)
        writer.close()

    class Open:
        async def admit(self, host):
            asked.append(host)

    asked = []
    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        sandbox.env["ALL_PROXY"] = f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        (await outbound.connect("far.test", 443, True, Open(), sandbox.launch().environment)).stream.writer.close()
    assert asked[0] == "far.test" and asked[2].endswith(b"far.test\1\xbb")


def test_a_request_that_is_not_for_a_proxy_is_refused(start):
    talk = r"exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf '%b\r\nHost: x\r\n\r\n' REQUEST >&3; head -1 <&3"
    editor = start()
    for request in "nonsense", "GET / HTTP/1.1", "CONNECT a.test:99999 HTTP/1.1", "CONNECT a%0a.test:1 HTTP/1.1":
        assert editor.says(talk.replace("REQUEST", f"'{request}'")).startswith("HTTP/1.1 400")


def test_a_dev_server_is_opened_with_one_request_and_gains_no_access(sandbox, start, page):
    editor = start()
    assert "No server" in editor.refusal("orca/process/open", sessionId=editor.session_id())["message"]
    editor.use(
        "process", action="start", command="echo Local: http://localhost:8123/a.txt; python3 -m http.server 8123"
    )
    (url,) = eventually(lambda: editor.start("orca/process/open", sessionId=editor.session).result(30).get("result"))[
        "urls"
    ]
    for _ in range(20):
        assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read() == b"one\n"
    assert "PAGE" not in editor.says(f"curl -s --noproxy '*' {page.url}")
    editor.orca("session/close")
    with pytest.raises(OSError, match="refused"):
        urllib.request.urlopen(url)
