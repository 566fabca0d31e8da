"""These tests cover which problems are attributed to the agent, and what happens when a language server misbehaves."""

import json
import sys

import pytest

from orca_daemon.language.comparing import FileState, broken_names, changed_lines, new_problems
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
    sandbox.configure(f'[language_servers.x]\ncommand = {json.dumps(command)}\nextensions = "*.X"\n')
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
    file = FileState(["new", "old"], {1})
    after = [Problem(1, True, "x"), Problem(2, True, "x"), Problem(2, False, "as on line 2")]
    assert lines(new_problems([Problem(1, True, "x"), Problem(1, False, "as on line 1")], after, file, ())) == [1]


def test_the_users_typing_is_not_the_models_but_its_own_line_beside_that_is():
    file = FileState(["mine", "half(", "next", "", "", "far"], {1, 2}, ["half("])
    after = [Problem(n, True, f"p{n}") for n in (1, 2, 3, 6)]
    assert lines(new_problems([], after, file, ())) == [1]
    assert lines(new_problems([], after, file, {"far"})) == [1, 6]
    untouched = FileState(["half(", "", "", "", "total()", "other()"], (), ["half("])
    assert lines(new_problems([], [Problem(n, True, f"p{n}") for n in (1, 5, 6)], untouched, {"total"})) == [5]


def test_the_names_that_a_change_may_have_broken():
    old = "LIMIT = 1\ndef total(a):\n    return a\ndef same():\n    pass\n  count(): number {\n"
    assert broken_names({"a": old}, {"a": "def total(a, b):\n    return a\ndef same():\n    pass\n"}) == {
        "LIMIT",
        "total",
        "count",
    }


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("def total(\n    a,\n):\n    pass\n", "def total(\n    a,\n    b,\n):\n    pass\n", {"total"}),
        ("interface Item {\n  a: 1;\n}\n", "interface Item {\n  a: 1;\n  b: 2;\n}\n", {"Item"}),
        ("def total(a):\n    f(\n    a,\n)\n", "def total(a):\n    f(\n    a,\n    b,\n)\n", set()),
    ],
)
def test_a_new_parameter_or_member_may_break_callers_too(old, new, names):
    assert broken_names({"a": old}, {"a": new}) == names


def test_a_problem_on_a_copied_line_is_reported_at_the_copy():
    now = ["def new():", "    bad()", "def old():", "    bad()"]
    file = FileState(now, changed_lines("def old():\r\n    bad()\r\n", now))
    assert lines(new_problems([Problem(2, True, "x")], [Problem(2, True, "x"), Problem(4, True, "x")], file, ())) == [2]


def with_checker(sandbox, check):
    """Returns an editor whose server checks only open files and those it is asked about. `check` takes a file's name
    and the texts of all files by name, and returns the numbers and messages of its problems.
    """
    editor = Editor(sandbox, plugin=("approval", "language"))

    def answer(params):
        texts = {each.name: editor.texts.get(each.as_uri(), each.read_text()) for each in sandbox.project.glob("*.ts")}
        uris = {uri: uri.rpartition("/")[2] for uri in (*params["uris"], *editor.texts)}
        places = ({"line": line - 1, "character": 0} for line in range(1, 99))
        spans = dict(enumerate(({"start": each, "end": each} for each in places), 1))
        found = {
            uri: [{"range": spans[n], "message": text} for n, text in check(name, texts)] for uri, name in uris.items()
        }
        return {"files": [{"uri": uri, "diagnostics": each} for uri, each in found.items()]}

    editor.handlers["orca/editor/problems"] = answer
    return editor


@pytest.mark.parametrize(
    "breaking",
    [
        edit("shop.ts", "total", "amount"),
        tool("shell", command="sed -i s/total/amount/ shop.ts"),
        tool("move_file", path="shop.ts", to="store.ts"),
    ],
)
def test_a_caller_that_is_not_open_is_reported_in_the_same_turn(sandbox, breaking):
    def check(name, texts):
        is_broken = "total" not in texts.get("shop.ts", "")
        return (
            [(2, "unrelated"), *([(1, "no total in ./shop")] if is_broken else [])]
            if name in ("cart.ts", "twin.ts")
            else []
        )

    sandbox.write("shop.ts", "export function total() {}\n"), sandbox.write("notes.md", "total of the shop\n")
    sandbox.write("cart.ts", 'import { total } from "./shop";\nwrong;\n')
    sandbox.write("twin.ts", "const total = 1;\n")
    with_checker(sandbox, check).prompt(tool("read_file", path="shop.ts"), breaking)
    told = problems_told(sandbox.model.requests[-1])
    assert told == ["cart.ts:1: error: no total in ./shop [not checked before, so it may be older]"]


@pytest.mark.parametrize("is_typed_in_the_run", [False, True])
def test_what_the_users_open_brace_causes_is_not_the_models_but_its_own_error_follows(sandbox, is_typed_in_the_run):
    def check(name, texts):
        rows = list(enumerate(texts[name].split("\n"), 1))
        opened = next((n for n, row in rows if row.endswith("{")), 99)
        return [(n, f"cannot read {row}") for n, row in rows if "bad" in row or (n >= opened and row)]

    editor = with_checker(sandbox, check)
    file = editor.open(sandbox.write("a.ts", "top\n\n\n\n\none\ntwo\nthree\n"))

    def typing(old, new, step):
        return lambda request: (editor.type(file, old, new), editor.orca("review/list"), step)[-1]

    steps = [edit("a.ts", "one", "uno"), edit("a.ts", "two", "bad"), edit("a.ts", "three", "tres")]
    if is_typed_in_the_run:
        steps[1] = typing("top", "top {", steps[1])
    else:
        editor.type(file, "top", "top {")
    editor.prompt(tool("read_file", path="a.ts"), *steps[:2], typing("top {", "top {}", steps[2]))
    assert "[New problems" not in sandbox.model.sent(-2)
    assert "a.ts:7: error: cannot read bad" in sandbox.model.sent()
    editor.type(file, "tres", "tres {")
    editor.prompt(edit("a.ts", "uno", "bad one"))
    assert problems_told(sandbox.model.requests[-1]) == ["a.ts:6: error: cannot read bad one"]
