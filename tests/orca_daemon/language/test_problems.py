"""These tests cover which problems are attributed to the agent, and what happens when a language server misbehaves."""

import sys

import pytest

from orca_daemon.language.comparing import FileState, broken_names, new_problems
from orca_daemon.language.source import Problem
from support.daemon import errors, eventually, is_running, of_type, results
from support.editor import Editor
from support.languages import problems_told
from support.model_server import edit, tool

READ = tool("read_file", path="a.x")
# This language server publishes a problem for each line that has "bad". It does not offer pull diagnostics.
PUBLISHING = r"""
import json, os, sys
open(sys.argv[1], "w").write(str(os.getpid()))
def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body)); sys.stdout.flush()
while line := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(line.split()[1])))
    params = message.get("params", {})
    if message["method"] == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    elif message["method"] in ("textDocument/didOpen", "textDocument/didChange"):
        text = params.get("contentChanges", [params["textDocument"]])[0]["text"]
        if "crash" in text:
            sys.exit("it is too much")
        if "flood" in text:
            if "framed" in text:
                sys.stdout.buffer.write(b"Content-Length: 999999999999\r\n\r\n")
            while True:
                sys.stdout.buffer.write(b"x" * 65536)
        places = [{"line": n, "character": 0} for n, row in enumerate(text.split("\n")) if "bad" in row]
        found = [{"range": {"start": each, "end": each}, "message": "bad"} for each in places]
        report = {"uri": params["textDocument"]["uri"], "diagnostics": found}
        send(method="textDocument/publishDiagnostics", params=report)
"""


@pytest.fixture
def pid_file(sandbox):
    (script := sandbox.folder / "server.py").write_text(PUBLISHING)
    command = f"{sys.executable} {script} {sandbox.folder / 'pid'}"
    sandbox.configure(f'[language_servers.x]\ncommand = "{command}"\nextensions = "*.X"\n')
    sandbox.write("a.x", "bad old\nfine\n")
    return sandbox.folder / "pid"


def test_a_server_starts_on_first_need_only_with_trust_and_ends_with_the_daemon(sandbox, pid_file):
    sandbox.run(READ, edit("a.x", "fine", "good"))
    sandbox.command("trust")
    sandbox.run(READ)
    assert not pid_file.exists()
    sandbox.run(READ, tool("diagnostics"), edit("a.x", "bad old", "one\nbad new\nbad old"))
    assert problems_told(sandbox.model.requests[-1]) == ["a.x:2: error: bad"]
    eventually(lambda: not is_running(int(pid_file.read_text())))


@pytest.mark.parametrize(
    ("text", "reason"), [("crash", "it is too much"), ("flood", "is not LSP"), ("framed flood", "over 64 MB")]
)
def test_a_crash_or_a_flood_is_reported_once_and_the_run_goes_on(sandbox, pid_file, text, reason):
    sandbox.command("trust")
    events = sandbox.run(
        READ, tool("diagnostics"), edit("a.x", "fine", text), edit("a.x", text, "x"), tool("symbols", name="old")
    )
    (notice,) = of_type(events, "notice")
    assert reason in notice["message"] and errors(events) == [False] * 4 + [True]
    assert "Use grep instead" in results(events)[-1]["output"]


def test_a_server_that_never_answers_holds_up_no_run(sandbox):
    sandbox.configure('[language_servers.x]\ncommand = ["sleep", "600"]\nextensions = [".x"]\n')
    sandbox.write("a.x", "a\n"), sandbox.command("trust")
    assert errors(sandbox.run(READ, edit("a.x", "a", "b"))) == [False, False]


def test_a_server_without_its_files_is_an_error_of_the_config(sandbox):
    sandbox.configure('[language_servers.x]\ncommand = "x"\n')
    assert "x needs a command and extensions" in sandbox.run(code=2)[-1]["message"]


def test_an_editors_late_report_reaches_the_next_turn_and_its_servers_come_first(sandbox, pid_file):
    sandbox.command("trust")
    editor, uri, looks = Editor(sandbox, plugin=("approval", "language")), (sandbox.project / "b.x").as_uri(), []
    place = {"line": 0, "character": 0}

    def answer(params):
        looks.append(params["uris"])
        late = [{"range": {"start": place, "end": place}, "message": "late"}] if len(looks) > 2 else []
        return {"files": [{"uri": uri, "diagnostics": late}]}

    editor.handlers["orca/editor/problems"] = answer
    editor.prompt(READ, edit("a.x", "fine", "bad"), tool("glob", pattern="*"), tool("glob", pattern="*.x"))
    assert list(map(problems_told, sandbox.model.requests[-3:])) == [[], ["b.x:1: error: late"], []]
    assert not pid_file.exists()


def lines(found):
    return [each.line for each in found]


def test_a_problem_that_only_moved_is_not_new():
    file = FileState(["new", "old"], frozenset({"old"}))
    after = [Problem(1, True, "x"), Problem(2, True, "x"), Problem(2, False, "as on line 2")]
    assert lines(new_problems([Problem(1, True, "x"), Problem(1, False, "as on line 1")], after, file, ())) == [1]


def test_the_users_typing_is_not_the_models_but_its_own_line_beside_that_is():
    file = FileState(["mine", "half(", "next", "", "", "far"], frozenset({"half", "next", "", "far"}), ["half("])
    after = [Problem(n, True, f"p{n}") for n in (1, 2, 3, 6)]
    assert lines(new_problems([], after, file, ())) == [1, 6]
    untouched = FileState(["half(", "", "", "", "total()", "other()"], None, ["half("])
    assert lines(new_problems([], [Problem(n, True, f"p{n}") for n in (1, 5, 6)], untouched, {"total"})) == [5]


def test_the_names_that_a_change_may_have_broken():
    old = "LIMIT = 1\ndef total(a):\n    return a\ndef same():\n    pass\n  count(): number {\n"
    assert broken_names({"a": old}, {"a": "def total(a, b):\n    return a\ndef same():\n    pass\n"}) == {
        "LIMIT",
        "total",
        "count",
    }
