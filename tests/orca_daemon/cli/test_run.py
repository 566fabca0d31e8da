import json
import os
import signal
import subprocess
import sys

import pytest

from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from support.daemon import errors, eventually, is_running, of_type, results
from support.model_server import END, delta, error, tool, usage

FIX = [tool("read_file", path="a.py"), tool("edit_file", path="a.py", old_text="1", new_text="2")]


@pytest.mark.own_processes
def test_events_are_numbered_and_in_order(sandbox):
    sandbox.write("a.py", "x = 1\n")
    events = sandbox.run(FIX[0], delta(content="Seen.") + delta("stop") + usage(12, 3) + END)
    kinds = [event["type"] for event in events if event["type"] != "context"]
    assert kinds == ["user", "assistant", "tool_call", "tool_result", "assistant_delta", "assistant", "usage", "result"]
    assert [event["seq"] for event in events] == sorted({event["seq"] for event in events})
    assert of_type(events, "usage")[0].items() >= {"inputTokens": 12, "cachedTokens": 0, "outputTokens": 3}.items()
    assert events[-1].items() >= {"status": "completed", "text": "Seen."}.items()


def test_a_person_gets_the_answer_on_stdout_and_the_work_on_stderr(sandbox):
    sandbox.write("a.py", "x = 1\n")
    sandbox.model.play(*FIX, "Done\x1b]0;owned\x07 \x1b[31mnow.")
    done = sandbox.command("run", "Fix it.", "--mode", "edit", *sandbox.flags)
    assert (done.returncode, done.stdout) == (0, "Done now.\n")
    assert "> edit_file a.py\n" in done.stderr and "  -x = 1\n  +x = 2\n" in done.stderr


def test_a_read_is_shown_as_the_number_of_lines_that_were_read(sandbox):
    sandbox.write("a.py", "".join(f"x = {number}\n" for number in range(300)))
    sandbox.model.play(*[tool("read_file", path="a.py", limit=250)] * 2, "Done.")
    shown = sandbox.command("run", "Read it.", *sandbox.flags).stderr
    assert "  250 lines\n" in shown and "Lines 1-250 of 300 are unchanged" in shown


def test_the_turn_limit_is_a_failure(sandbox):
    events = sandbox.run(*[tool("glob", pattern="*")] * 3, flags=["--max-turns", "2"], code=1)
    assert events[-1]["status"] == "max_turns" and len(sandbox.model.requests) == 2


@pytest.mark.own_processes
def test_a_model_failure_is_one_error_event(sandbox):
    end = sandbox.run(error(401, "bad key"), code=1)[-1]
    assert (end["type"], end["code"]) == ("error", "auth") and "bad key" in end["message"]


@pytest.mark.parametrize(("mode", "denied"), [(None, [1, 1]), ("plan", [1, 1]), ("edit", [0, 1]), ("auto", [0, 0])])
def test_with_nobody_to_ask_the_mode_decides(sandbox, mode, denied):
    steps = tool("write_file", path="b.txt", content="b"), tool("shell", command="touch c.txt")
    assert errors(sandbox.run(*steps, mode=mode)) == denied
    assert [not (sandbox.project / name).exists() for name in ("b.txt", "c.txt")] == denied


def test_policy_and_events_see_the_tool_behind_call_tool(sandbox):
    path = sandbox.write("a.txt", "a")
    (result,) = results(sandbox.run(tool("call_tool", name="delete_file", arguments={"path": "a.txt"}), mode="plan"))
    assert (result["name"], result["isError"], path.exists()) == ("delete_file", True, True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_run_and_its_children(sandbox, how):
    sandbox.model.play(tool("shell", command="echo early; sleep 99 & echo $! > pid.new; mv pid.new pid; wait"))
    process = sandbox.spawn("run", "Go.", "--json", "--mode", "auto", *sandbox.flags)
    eventually((sandbox.project / "pid").exists)
    process.send_signal(how)
    events = [json.loads(line) for line in process.communicate(timeout=20)[0].splitlines()]
    assert (process.returncode, events[-1]["status"]) == (130, "cancelled")
    assert results(events)[0]["output"].startswith("Interrupted")
    eventually(lambda: not is_running(int((sandbox.project / "pid").read_text())))


def test_a_reader_that_leaves_ends_the_run_quietly(sandbox):
    sandbox.model.play(tool("shell", command="sleep 99"))
    process = sandbox.spawn("run", "Go.", "--json", "--mode", "auto", *sandbox.flags, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.wait(20), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize(("name", "count"), [("test", 9), ("openai/gpt-5.1-codex", 10)], ids=["any", "with patches"])
def test_the_first_request_is_small(sandbox, name, count):
    sandbox.run(flags=["--model", name])
    request = sandbox.model.requests[0]
    assert len(json.dumps([request["messages"][0], request["tools"]], separators=(",", ":"))) <= 4200
    assert (
        len(request["tools"]) == count and "move_file(path, to) delete_file(path)" in request["messages"][0]["content"]
    )


@pytest.mark.own_processes
def test_run_imports_no_server_and_no_terminal_library(sandbox):
    argv = [sys.executable, "-I", "-X", "importtime", "-m", "orca_daemon", "run", "Go.", *sandbox.flags]
    done = subprocess.run(argv, cwd=sandbox.project, env=sandbox.env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "httpx2" in imported and not imported & {"pygls", "lsprotocol", "rich", "click", "mcp", "keyring"}


@pytest.mark.parametrize("arguments", [["run"], ["run", " "], ["run", "x", "--nope"], ["nope"]])
def test_bad_usage_exits_with_2(sandbox, arguments):
    done = sandbox.command(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr


def test_without_a_model_it_says_what_to_set(sandbox):
    done = sandbox.command("run", "Go.")
    assert done.returncode == 2 and "--model" in done.stderr and "--provider local" in done.stderr


def test_a_terminal_is_asked(sandbox):
    ours, theirs = os.openpty()
    sandbox.model.play(tool("write_file", path="b.txt", content="b\n"), tool("shell", command="touch \x1b[8mc"))
    sandbox.env["NO_COLOR"] = "1"
    process = sandbox.spawn("run", "Go.", *sandbox.flags, stdin=theirs, stderr=theirs)
    screen = ""
    for count, answer in enumerate([b"Y\n", b"n not that name\n"], 1):
        while screen.count("Allow?") < count:
            screen += os.read(ours, 4096).decode(errors="replace")
        os.write(ours, answer)
    assert process.wait(20) == 0 and "the user said no: not that name" in sandbox.model.sent()
    assert [path.name for path in sandbox.project.iterdir()] == ["b.txt"]
    assert "Create b.txt" in screen and "  +b" in screen and "Run `touch \\x1b[8mc`" in screen and "\x1b" not in screen
    os.close(ours), os.close(theirs)


def test_piped_input_is_attached_or_is_the_prompt(sandbox):
    def sent(*arguments, input):
        assert sandbox.command("run", *arguments, *sandbox.flags, input=input).returncode == 0
        return sandbox.model.sent()

    assert "[Attached: standard input]\\n+ü" in sent("Review this.", input="\ufeff+ü\n")
    assert "Fix it." in sent(input="Fix it.") and "unread" not in sent("Go.", "--no-input", input="unread")
    for data, words in [("x" * 1_000_001, "over 1,000,000 bytes"), ("a\0", "not UTF-8")]:
        done = sandbox.command("run", "Go.", input=data)
        assert done.returncode == 2 and words in done.stderr


def test_a_denied_tool_is_not_offered_and_is_still_refused(sandbox):
    sandbox.configure('[deny]\ntools = ["shell", "fetch"]')
    (result,) = results(sandbox.run(tool("shell", command="touch made")))
    first = sandbox.model.requests[0]
    assert "shell" not in str(first["tools"]) and "fetch" not in str(first) and "subagent" in str(first)
    assert result["isError"] and "forbids" in result["output"] and not (sandbox.project / "made").exists()


def test_a_refused_read_outside_the_project_points_back_into_it(sandbox):
    calls = [tool("read_file", path="/path/to/file"), tool("write_file", path="a", content="")]
    read, write = results(sandbox.run(calls, mode="ask"))
    assert "outside the project" in read["output"] and write["isError"] and "outside" not in write["output"]


@pytest.mark.own_processes
def test_a_listing_survives_an_output_that_lacks_its_characters(sandbox):
    sandbox.run(prompt="Make it ✓")
    sandbox.env["PYTHONIOENCODING"] = "cp1252"
    assert sandbox.command("sessions").stdout.endswith("Make it ?\n")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["fix the test"], "put `run` before it"),
        (["--model", "x", "run", "hi"], "A command goes first"),
        (["--continue"], "needs a terminal"),
        ([], "needs a terminal"),
    ],
)
def test_a_likely_slip_on_the_command_line_gets_advice(sandbox, words, advice):
    done = sandbox.command(*words)
    assert done.returncode == 2 and advice in done.stderr


def test_with_no_home_folder_it_says_so(monkeypatch):
    monkeypatch.delenv("ORCA_DAEMON_HOME", raising=False)
    for name in "HOME", "XDG_DATA_HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", lambda uid: {}[uid])
    with pytest.raises(UsageError, match="There is no home folder"):
        Launch.of_process({})
