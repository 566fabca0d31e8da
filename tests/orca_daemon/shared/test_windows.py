"""These tests have windows come and go on one daemon, and show one session together."""

import json
import sys
import threading
from pathlib import Path

import pytest

import support
from orca_daemon.session.running.runs import Runs
from support.daemon import eventually, is_running, of_type, results
from support.model_server import END, delta, error, held, tool
from support.windows import Window


def start_process(command):
    return tool("call_tool", name="process", arguments={"action": "start", "command": command})


def test_a_window_that_joins_in_mid_stream_gets_each_word_once(sandbox):
    first, gate = Window(sandbox), threading.Event()
    first.begin(held(delta(content="one ") + delta(content="two "), gate, delta(content="three") + delta("stop") + END))
    eventually(lambda: "two" in str(first.events()))
    assert f"orca-daemon stop {first.session}" in first.state()["leavingNote"]
    first.leave()
    second = Window(sandbox, showing=first)
    gate.set()
    assert second.opened["running"] and second.ending()["status"] == "completed"
    last = second.opened["events"][-1]["seq"]
    events = [*second.opened["events"], *(each for each in second.events() if each["seq"] > last)]
    assert "".join(each["text"] for each in of_type(events, "assistant_delta")) == "one two three"
    eventually(lambda: second.state()["leavingNote"] is None)


def test_a_question_goes_to_every_window_and_the_first_answer_wins(sandbox):
    first, late = Window(sandbox, mode="ask"), threading.Event()
    second = Window(sandbox, mode="ask", showing=first)
    first.handlers["orca/approval"] = lambda _: late.wait(30) and {"decision": "deny"}
    second.handlers["orca/approval"] = lambda _: eventually(lambda: first.got("orca/approval")) and {"decision": "once"}
    assert not results(first.prompt(tool("shell", command="touch made")))[0]["isError"]
    assert first.got("orca/approval/withdrawn") and (sandbox.project / "made").exists()
    late.set()


def test_a_frozen_window_holds_up_neither_the_run_nor_the_others(sandbox):
    class Frozen(Window):
        thaw = threading.Event()

        def messages(self):
            for message in super().messages():
                yield message
                if message.get("method") == "orca/event":
                    self.thaw.wait(30)

    first = Window(sandbox)
    frozen = Frozen(sandbox, showing=first)
    long = "word " * 100_000  # which is far more than a pipe holds
    assert first.prompt(long)[-1]["text"] == long and len(frozen.events()) < 2
    frozen.thaw.set()
    assert frozen.ending()["text"] == long


def test_a_prompt_runs_with_the_variables_and_the_key_of_the_window_that_sent_it(sandbox):
    sandbox.env |= {"WHOSE": "first", "OPENAI_API_KEY": "sk-first-000000000"}
    first = Window(sandbox)
    sandbox.env |= {"WHOSE": "second", "OPENAI_API_KEY": "sk-second-00000000"}
    second = Window(sandbox, showing=first)
    for window, name in (first, "first"), (second, "second"), (first, "first"):
        assert results(window.prompt(tool("shell", command="echo $WHOSE")))[0]["output"].strip() == name
        assert name in sandbox.model.headers[-1]["Authorization"]


def test_an_mcp_server_is_shared_only_by_windows_with_the_same_variables(sandbox):
    script, pids = Path(support.__file__).with_name("mcp_server.py"), sandbox.folder / "pids"
    server = {"command": "sh", "args": ["-c", 'echo $$ >> "$0"; exec "$@"', str(pids), sys.executable, str(script)]}
    (config := sandbox.home / "mcp.json").write_text(json.dumps({"mcpServers": {"one": server}}))
    sandbox.flags += ["--mcp-config", str(config)]
    windows = [Window(sandbox), Window(sandbox)]
    sandbox.env["PATH"] += ":/another"
    windows.append(Window(sandbox))
    for window, count in zip(windows, (1, 1, 2), strict=True):
        window.prompt(tool("call_tool", name="one__echoText", arguments={"text": "hi"}))
        assert len(pids.read_text().split()) == count
    first, other = map(int, pids.read_text().split())
    windows[0].leave(), windows[2].leave()
    eventually(lambda: not is_running(other))
    assert is_running(first)


@pytest.mark.parametrize(
    ("step", "standing", "message"),
    [("Done.", "finished", "Orca is done."), (error(401, "Bad key."), "failed", "Orca has met an error.")],
)
def test_a_run_that_ends_with_nobody_looking_stays_marked_until_it_is_seen(sandbox, step, standing, message):
    sandbox.configure('[[hooks]]\non = "notify"\ncommand = "echo $ORCA_MESSAGE >> ../told"\n')
    first, other = Window(sandbox), Window(sandbox)
    first.begin_waiting(step)
    assert other.standing(first.session) == "working"
    first.leave(), first.go_on()
    eventually(lambda: other.standing(first.session) == standing)
    eventually(lambda: (told := sandbox.folder / "told").exists() and told.read_text() == f"{message}\n")
    assert other.state(first.session)["activity"] == "idle" and not other.events(first.session)
    Window(sandbox, showing=first)
    assert other.standing(first.session) == "done"


def test_a_question_with_nobody_there_waits_and_is_marked(sandbox):
    first, other = Window(sandbox, mode="ask"), Window(sandbox)
    first.handlers["orca/approval"] = lambda _: first.leave()
    first.begin(tool("shell", command="touch made"))
    eventually(lambda: first.process.poll() is not None and other.standing(first.session) == "waiting")
    other.handlers["orca/approval"], other.session = lambda _: {"decision": "once"}, first.session
    other.orca("session/open")
    assert other.ending()["status"] == "completed" and (sandbox.project / "made").exists()


def test_a_draft_and_withdrawn_prompts_outlast_the_window_and_the_daemon(sandbox):
    first = Window(sandbox)
    running = first.begin_waiting()
    first.orca("session/send", text="Queued.", queue=True)
    first.orca("session/draft", text="Half a", attachments=[{"text": "pasted", "label": "note"}])
    first.orca("session/draft", text="Half a thought")
    first.orca("session/withdraw")
    assert Window(sandbox, showing=first).opened["draft"] is None  # the first window is writing it
    first.go_on(), running.result(30), sandbox.close()
    draft = Window(sandbox, showing=first).opened["draft"]
    assert draft == {"text": "Queued.\nHalf a thought", "attachments": [{"text": "pasted", "label": "note"}]}


def test_the_drafts_of_two_windows_both_come_back(sandbox):
    first = Window(sandbox)
    first.prompt()
    for window, text in (first, "One."), (Window(sandbox, showing=first), "Two."):
        window.orca("session/draft", text=text)
    sandbox.close()
    assert sorted(Window(sandbox, showing=first).opened["draft"]["text"].split("\n")) == ["One.", "Two."]


def test_the_draft_of_a_chat_with_no_prompt_goes_to_the_next_new_one_in_its_folder(sandbox):
    first = Window(sandbox)
    first.orca("session/draft", text="Never sent.")
    first.leave()
    eventually(lambda: not sandbox.shared.sharing.daemon.projects)
    second = Window(sandbox)
    assert second.orca("session/open")["draft"]["text"] == "Never sent."
    second.orca("session/send", text="Never sent.")
    second.ending(), second.leave()
    assert Window(sandbox, showing=second).opened["draft"] is None


def test_a_draft_that_is_cleared_after_its_empty_chat_has_closed_does_not_return(sandbox):
    first = Window(sandbox)
    first.orca("session/draft", text="Moved on.")
    first.orca("session/close", whenIdle=True)
    first.orca("session/draft", text="", attachments=[])
    assert Window(sandbox).orca("session/open")["draft"] is None


def test_a_rewind_tells_the_other_windows_to_draw_the_session_again(sandbox):
    first = Window(sandbox)
    first.prompt()
    second = Window(sandbox, showing=first)
    first.orca("session/rewind", keepPrompts=0)
    assert eventually(lambda: second.got("orca/session/rebuilt")) == [{"sessionId": first.session}]
    assert not first.got("orca/session/rebuilt")


def test_a_process_outlives_the_switch_to_another_chat_and_its_crash_is_shown(sandbox):
    first = Window(sandbox)
    first.prompt(start_process("echo up; until [ -e ../go ]; do sleep 0.01; done; echo Out of memory.; exit 3"))
    first.orca("session/close", whenIdle=True)
    assert first.standing(first.session) == "serving"
    early = first.orca("process/output", processId=1, wait=True)
    assert (early["text"], early["ending"]) == ("up\n", None)
    later = first.start("orca/process/output", sessionId=first.session, processId=1, after=early["end"], wait=True)
    first.go_on()
    assert later.result(30)["result"]["text"] == "Out of memory.\n"
    eventually(lambda: first.standing(first.session) == "failed")
    (notice,) = of_type(first.orca("session/open")["events"], "notice")
    assert "3" in notice["message"] and notice["message"].endswith("up\nOut of memory.")


def test_an_exception_in_one_session_touches_no_other(sandbox, monkeypatch):
    first, second = Window(sandbox), Window(sandbox)
    running = first.begin_waiting("Fine.")
    with monkeypatch.context() as patch:
        patch.setattr(Runs, "send", lambda *arguments, **options: 1 / 0)
        assert second.refusal("orca/session/send", sessionId=second.session_id(), text="Go.")["code"] == -32603
    first.go_on()
    assert running.result(30)["result"]["text"] == "Fine." and second.prompt("Again.")
