import io
import subprocess
import sys
import threading

import pytest

from orca_client import framing
from orca_daemon.wire import connection
from support.daemon import eventually, is_running, of_type
from support.editor import Editor, Wire
from support.git import commit_all
from support.model_server import tool

pytestmark = pytest.mark.own_processes

SLEEP = tool("shell", command="sleep 99 & echo $! > pid.new; mv pid.new pid; wait")


def sleeper(sandbox):
    eventually((sandbox.project / "pid").exists)
    return int((sandbox.project / "pid").read_text())


def test_the_reply_to_a_prompt_is_its_last_event(sandbox):
    editor = Editor(sandbox)
    reply = editor.begin("Hello \u2028 😀.").result(30)["result"]
    assert reply == editor.events()[-1] and reply["text"] == "Hello \u2028 😀."
    assert editor.greeting["capabilities"]["experimental"]["orca"] == {"version": 1}


def test_status_says_what_is_missing_and_a_fix_needs_no_restart(sandbox):
    sandbox.configure("mode = 3")
    editor = Editor(sandbox, flags=[], mode=None)
    status = editor.request("orca/status")
    assert not status["ready"] and "config.toml: mode" in status["problems"][0]
    assert editor.begin().result(30)["result"]["code"] == "config"
    sandbox.configure(f'model = "m"\nbase_url = "{sandbox.model.url}"')
    assert editor.request("orca/status").items() >= {"ready": True, "provider": "openai", "model": "m"}.items()
    assert editor.prompt("Now.")[-1]["text"] == "Now."


def test_sessions_run_side_by_side(sandbox):
    editor, both = Editor(sandbox), threading.Barrier(2, timeout=20)

    def echo(request):
        both.wait()
        return request["messages"][-1]["content"].split()[0]

    sandbox.model.play(echo, echo)
    ids = [editor.request("orca/session/new")["sessionId"] for _ in range(2)]
    runs = [editor.start("orca/session/prompt", sessionId=id, text=id) for id in ids]
    assert [run.result(30)["result"]["text"] for run in runs] == ids
    assert [of_type(editor.events(id), "user")[0]["text"] for id in ids] == ids


def test_cancel_ends_the_run_and_those_that_wait(sandbox):
    editor = Editor(sandbox)
    first = editor.begin(SLEEP)
    pid = sleeper(sandbox)
    second = editor.start("orca/session/prompt", sessionId=editor.session, text="Next.")
    editor.orca("session/cancel")
    assert [run.result(30)["result"]["status"] for run in (first, second)] == ["cancelled"] * 2
    assert len(of_type(editor.events(), "result")) == 2
    eventually(lambda: not is_running(pid))
    assert editor.prompt("Again.")[-1]["text"] == "Again." and "Interrupted" in sandbox.model.sent()


def test_cancelling_the_request_cancels_the_run(sandbox):
    editor = Editor(sandbox)
    run = editor.begin(SLEEP)
    pid = sleeper(sandbox)
    editor.notify("$/cancelRequest", id=run.number)
    assert run.result(30)["result"]["status"] == "cancelled"
    eventually(lambda: not is_running(pid))


def test_every_message_gets_its_answer(sandbox):
    editor = Editor(sandbox)
    for body, number, code in [
        (b"{nope", None, -32700),
        (b"\xff\xfe\xfd", None, -32700),
        (b"[" * 100_000, None, -32700),
        (b"[]", None, -32600),
        (b'{"id": {}, "method": "x"}', None, -32600),
        (b'{"id": "a"}', "a", -32600),
        (b'{"id": "b", "method": "orca/none"}', "b", -32601),
        (b'{"id": "c", "method": "orca/session/prompt"}', "c", -32602),
        (b'{"id": "d", "method": "orca/session/cancel", "params": {"sessionId": "../x"}}', "d", -32602),
        (b'{"id": "e", "method": "orca/session/new", "params": {"mode": {"jsonrpc": "2.0"}}}', "e", -32602),
        (b'{"id": "f", "method": "orca/session/new", "params": {"cwd": "/no/such/folder"}}', "f", -32602),
        (b'{"id": "g", "method": "initialize", "params": {}}', "g", -32600),
    ]:
        editor.send(body)
        reply = editor.strays.get(timeout=20)
        assert (reply["id"], reply["error"]["code"]) == (number, code)
    editor.send({"method": "$/cancelRequest"})
    editor.send({"method": "textDocument/didChange", "params": 7})
    editor.send({"id": "h", "method": "orca/status", "params": []})
    assert editor.strays.get(timeout=20)["result"]["ready"]


def test_nothing_works_before_initialize_or_after_shutdown(sandbox):
    wire = Wire(sandbox, "--stdio")
    assert wire.refusal("orca/status")["code"] == -32002
    wire.request("initialize")
    assert wire.request("shutdown") is None
    assert wire.refusal("orca/status")["code"] == -32600
    wire.notify("exit")
    assert wire.process.wait(20) == 0


@pytest.mark.parametrize("how", ["close", "exit", "terminate", "kill"])
def test_children_end_with_the_daemon(sandbox, how):
    editor = Editor(sandbox)
    editor.begin(SLEEP)
    pid = sleeper(sandbox)
    ends = {"close": editor.process.stdin.close, "exit": lambda: editor.notify("exit")}
    (ends.get(how) or getattr(editor.process, how))()
    assert editor.process.wait(20) == {"exit": 1, "kill": -9}.get(how, 0)
    eventually(lambda: not is_running(pid))


@pytest.mark.parametrize("how", ["close", "exit", "terminate"])
def test_a_running_command_is_recorded_when_the_editor_does_not_wait_for_its_shutdown(sandbox, how):
    file = sandbox.write("a.txt", "committed\n")
    commit_all(sandbox.project)
    file.write_text("committed\nmine\n")
    editor = Editor(sandbox)
    editor.begin(tool("shell", command="git checkout -- a.txt; sleep 99"))
    eventually(lambda: file.exists() and file.read_text() == "committed\n")
    editor.start("shutdown")
    ends = {"close": editor.process.stdin.close, "exit": lambda: editor.notify("exit")}
    (ends.get(how) or getattr(editor.process, how))()
    assert editor.process.wait(20) == 0
    assert not list(sandbox.home.glob("snapshots/*"))
    assert (
        Editor(sandbox).request("orca/review/undo", sessionId=editor.session, includeUncertain=True)["conflicts"] == []
    )
    assert file.read_text() == "committed\nmine\n"


def test_the_daemon_ends_with_its_editor_while_the_pipe_stays_open(sandbox):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as editor:
        wire = Wire(sandbox)
        wire.request("initialize", processId=editor.pid, capabilities={})
        wire.request("orca/status")
        editor.kill()
    assert wire.process.wait(20) == 0


def test_a_client_that_does_not_read_does_not_stall_the_run(sandbox):
    process = sandbox.spawn("serve", "--mode", "auto", *sandbox.flags, stdin=subprocess.PIPE)

    def send(number, method, params):
        process.stdin.write(framing.frame(b'{"id": %d, "method": "%b", "params": %b}' % (number, method, params)))
        process.stdin.flush()

    send(1, b"initialize", b"{}")
    send(2, b"orca/session/new", b"{}")
    replies = connection.read_frames(process.stdout)
    session = next(body for body in replies if b"sessionId" in body).split(b'"')[-2]
    sandbox.model.play(*[tool("shell", command="seq 7000")] * 10, tool("shell", command="touch reached"))
    send(3, b"orca/session/prompt", b'{"sessionId": "%b", "text": "Go."}' % session)
    assert eventually((sandbox.project / "reached").exists)


def test_framing_takes_any_header_spelling_and_recovers(monkeypatch):
    monkeypatch.setattr(connection, "MAX_MESSAGE_BYTES", 5)
    stream = (
        b"Content-Type: x\r\ncontent-length:2\r\n\r\n{}"
        b"Content-Length: 9\n\n123456789"
        b"Nonsense\r\n\r\n"
        b"left overContent-Length: 1\r\n\r\n7"
        b"Content-Length: 4\r\n\r\ncut"
    )
    frames = list(connection.read_frames(io.BytesIO(stream)))
    assert [None if isinstance(each, framing.BadFrame) else each for each in frames] == [b"{}", None, None, b"7"]
