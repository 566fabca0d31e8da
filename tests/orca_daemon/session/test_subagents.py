"""These tests cover subagents and background processes, as a client sees them."""

import threading

import pytest

from support.daemon import eventually, is_running, of_type
from support.editor import Editor
from support.model_server import END, delta, edit, held, tool, usage


def outline(events):
    kinds = "assistant", "tool_call", "tool_result", "result", "error"
    return [(e["type"], e.get("callId"), e.get("parentCallId"), e.get("isError")) for e in events if e["type"] in kinds]


def test_a_childs_edit_is_the_agents_and_its_work_is_replayed(sandbox):
    sandbox.configure('cheap_model = "small"')
    file, editor = sandbox.write("a.txt", "one\n"), Editor(sandbox)
    read, done = tool("read_file", path="a.txt"), delta(content="Child done.", finish="stop") + usage(70) + END
    events = editor.prompt(read, tool("subagent", task="Edit it.", cheap=True), read, edit("a.txt", "one", "two"), done)
    assert [request["model"] for request in sandbox.model.requests] == ["test"] * 2 + ["small"] * 3 + ["test"]
    assert "+two" in sandbox.model.sent() and "old_text" not in sandbox.model.sent()
    assert [event["by"] for event in of_type(events, "file_changed")] == ["agent"]
    assert events[-1]["usage"]["inputTokens"] == 70
    editor.orca("session/close")
    opened = editor.orca("session/open")
    assert outline(opened["events"]) == outline(events) and opened["usage"]["inputTokens"] == 70
    editor.orca("session/rewind", keepPrompts=0, undoFiles=True)
    assert file.read_text() == "one\n" and outline(editor.orca("session/open")["events"]) == []


def test_steering_goes_to_the_parent_and_a_cancel_withdraws_a_childs_question(sandbox):
    editor, gate = Editor(sandbox, mode="ask"), threading.Event()

    def cancel_without_answering(params):
        editor.orca("session/cancel")
        eventually(lambda: editor.got("orca/approval/withdrawn"))

    editor.handlers["orca/approval"] = cancel_without_answering
    pause = held(
        delta(content="Hm."), gate, delta(tool_calls=[{"index": 0, "function": tool("glob", pattern="*")}]) + END
    )
    run = editor.begin(tool("subagent", task="Work."), pause, tool("shell", command="touch never"))
    eventually(lambda: of_type(editor.events(), "assistant_delta"))
    editor.orca("session/steer", text="Also the docs.")
    gate.set()
    assert run.result(30)["result"]["status"] == "cancelled" and "Also the docs." not in sandbox.model.sent()
    eventually(lambda: editor.got("orca/approval/withdrawn"))
    editor.prompt()
    assert "Also the docs." in sandbox.model.sent() and not (sandbox.project / "never").exists()


@pytest.mark.own_processes
def test_after_a_kill_every_nested_call_has_a_result(sandbox):
    editor = Editor(sandbox)
    editor.begin(tool("subagent", task="a"), tool("subagent", task="b"), tool("shell", command="touch up; sleep 60"))
    eventually((sandbox.project / "up").exists)
    editor.process.kill()
    editor.process.wait()
    events = Editor(sandbox).request("orca/session/open", sessionId=editor.session)["events"]
    assert outline(events)[-4:] == [
        ("tool_result", "c2_0", "c1_0", True),
        ("tool_result", "c1_0", "c0_0", True),
        ("tool_result", "c0_0", None, True),
        ("error", None, None, None),
    ]


def test_the_user_stops_a_process_and_the_rest_end_with_the_session(sandbox):
    editor, start = Editor(sandbox), tool("process", action="start", command="echo $$; exec sleep 60", pattern=r"\d\n")
    pids = [int(event["output"].split()[0]) for event in of_type(editor.prompt([start, start]), "tool_result")]
    editor.orca("process/stop", processId=1)
    assert [each["running"] for each in editor.orca("process/list")["processes"]] == [False, True]
    assert len(editor.got("orca/process/changed")) == 3 and list(map(is_running, pids)) == [False, True]
    assert editor.refusal("orca/process/stop", sessionId=editor.session, processId=9)["code"] == -32602
    editor.prompt(tool("process", action="read", id=1))
    assert "stopped by the user" in sandbox.model.sent()
    editor.orca("session/close")
    eventually(lambda: not is_running(pids[1]))


def test_run_prints_only_the_parents_words_as_its_answer(sandbox):
    sandbox.model.play(tool("subagent", task="Look."), tool("glob", pattern="*.py"), "Child.", "Parent.")
    done = sandbox.command("run", "Go.", *sandbox.flags)
    assert done.stdout == "Parent.\n" and done.stderr.startswith("> subagent Look.\n    > glob *.py\n")
