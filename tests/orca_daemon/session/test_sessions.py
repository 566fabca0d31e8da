import os
import queue
import re
import sys
import threading

import pytest

from support.daemon import errors, eventually, of_type
from support.editor import Editor, reopened, span
from support.model_server import END, Http, ModelServer, delta, tool, usage

READ = tool("read_file", path="a.txt")
SLEEP = tool("shell", command="echo waiting; touch started; sleep 99")


def edit(old, new):
    return tool("edit_file", path="a.txt", old_text=old, new_text=new)


def shape(events):
    kept = [e for e in events if e["type"] not in ("assistant_delta", "tool_progress", "file_changed", "context")]
    return [{name: value for name, value in event.items() if name != "seq"} for event in kept]


def texts(events, kind):
    return [event["text"] for event in of_type(events, kind)]


def test_a_replay_is_what_was_sent_also_after_a_restart(sandbox):
    editor = Editor(sandbox)
    sandbox.write("a.txt", "one\n")
    answer = delta(reasoning_content="Hm.") + delta(content="Done.") + usage(10, 2, cost=0.5) + END
    live = editor.prompt(
        READ, edit("one", "two"), tool("call_tool", name="delete_file", arguments={"path": "a.txt"}), answer
    )
    live += editor.prompt(answer)
    assert live[-1]["usage"] == {"inputTokens": 10, "cachedTokens": 0, "outputTokens": 2, "cost": 0.5}
    assert live[-1]["sessionUsage"]["cost"] == 1.0
    opened = editor.orca("session/open")
    assert shape(opened["events"]) == shape(live) and opened["events"][-1]["seq"] == editor.events()[-1]["seq"]
    later = reopened(sandbox, editor)
    stored = {path: path.read_bytes() for path in sandbox.folder.rglob("*") if path.is_file()}
    opened = later.orca("session/open")
    assert shape(opened["events"]) == shape(live) and opened["usage"] == live[-1]["sessionUsage"]
    assert opened["events"][-2]["usedTokens"] == of_type(live, "context")[-1]["usedTokens"]
    assert (opened["mode"], opened["model"], opened["running"]) == ("auto", "test", False)
    assert [change["kind"] for change in later.orca("review/list")["changes"]] == ["delete"]
    assert stored == {path: path.read_bytes() for path in sandbox.folder.rglob("*") if path.is_file()}


def test_a_view_can_join_in_mid_answer(sandbox):
    editor, go_on = Editor(sandbox), threading.Event()

    def slowly():
        yield delta(content="Half ")
        go_on.wait(20)
        yield delta(content="done.") + END

    run = editor.begin(Http(slowly()))
    eventually(lambda: of_type(editor.events(), "assistant_delta"))
    opened = editor.orca("session/open")
    go_on.set()
    run.result(20)
    joined = opened["events"] + [event for event in editor.events() if event["seq"] > opened["events"][-1]["seq"]]
    assert opened["running"] and texts(joined, "assistant_delta") == ["Half ", "done."] and not of_type(joined, "error")


def test_an_open_question_is_asked_again(sandbox):
    editor, questions = Editor(sandbox, mode="ask"), queue.Queue()
    editor.handlers["orca/approval"] = lambda params: questions.put(params) or threading.Event().wait()
    run = editor.begin(tool("shell", command="touch x"))
    questions.get(timeout=20)
    editor.handlers["orca/approval"] = lambda params: {"decision": "once"}
    assert editor.orca("session/open")["events"][-1]["type"] == "tool_call"
    assert run.result(20)["result"]["status"] == "completed" and (sandbox.project / "x").exists()


@pytest.mark.own_processes
def test_a_run_that_was_killed_replays_with_an_end(sandbox):
    editor = Editor(sandbox)
    editor.begin(SLEEP)
    eventually(lambda: of_type(editor.events(), "tool_progress"))
    editor.process.kill()
    *_, result, end = reopened(sandbox, editor).orca("session/open")["events"]
    assert result["output"].endswith("waiting\n") and end["code"] == "interrupted"


def test_rewind_undoes_the_agent_and_keeps_the_user_across_a_restart(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.txt", "one\ntwo\nthree\n")
    editor.prompt(READ, edit("one", "1"), text="first")
    editor.prompt(edit("1", "I"), edit("three", "3"), text="second")
    editor.orca("review/keep")
    editor = reopened(sandbox, editor)
    file.write_text("I\nmine\ntwo\nIII\n")
    log = next((sandbox.home / "sessions").glob("*.jsonl"))
    before = log.read_bytes()
    assert editor.refusal("orca/session/rewind", sessionId=editor.session, keepPrompts=3)["code"] == -32602
    assert len(editor.orca("session/rewind", keepPrompts=1, undoFiles=True)["conflicts"]) == 1
    assert file.read_text() == "1\nmine\ntwo\nIII\n" and log.read_bytes().startswith(before)
    editor = reopened(sandbox, editor)
    editor.prompt(text="third")
    assert texts(editor.orca("session/open")["events"], "user") == ["first", "third"]
    assert "second" not in sandbox.model.sent()


def test_rewind_stops_the_run_and_without_undo_leaves_the_files(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.txt", "one\n")
    run = editor.begin(READ, edit("one", "two"), SLEEP)
    eventually((sandbox.project / "started").exists)
    editor.orca("session/rewind", keepPrompts=0)
    assert run.result(20)["result"]["status"] == "cancelled" and editor.orca("session/open")["events"] == []
    assert errors(editor.prompt(edit("two", "three"))) == [True] and file.read_text() == "two\n"


def test_a_fork_goes_its_own_way_with_the_outputs(sandbox):
    editor = Editor(sandbox)
    editor.prompt(tool("shell", command="seq 50000"), text="first")
    editor.prompt(text="second")
    original, editor.session = editor.session, editor.orca("session/fork", keepPrompts=1)["sessionId"]
    editor.request("orca/session/delete", sessionId=original)
    assert errors(editor.prompt(tool("read_tool_result", id="c0_0", offset=30_000))) == [False]
    assert "30000" in sandbox.model.sent() and "second" not in sandbox.model.sent()
    assert [each["title"] for each in editor.request("orca/session/list")["sessions"]] == ["Fork of first"]
    assert {e["sessionId"] for e in of_type(editor.orca("session/open")["events"], "result")} == {editor.session}


def test_two_windows_take_turns_with_a_session(sandbox):
    first, second = Editor(sandbox), Editor(sandbox)
    first.prompt(text="first")
    first.orca("session/rename", title="Mine")
    assert [each["title"] for each in second.request("orca/session/list")["sessions"]] == ["Mine"]
    refusal = second.refusal("orca/session/open", sessionId=first.session)
    assert refusal["data"] == {"code": "locked"} and "fork" in refusal["message"]
    assert second.request("orca/session/fork", sessionId=first.session)["sessionId"] != first.session
    first.orca("session/close")
    assert texts(second.request("orca/session/open", sessionId=first.session)["events"], "user") == ["first"]


def test_a_prompt_during_a_run_waits_for_it(sandbox):
    editor, later = Editor(sandbox), []

    def first(request):
        later.append(editor.start("orca/session/prompt", sessionId=editor.session, text="second"))
        editor.request("orca/status")
        return "One."

    editor.begin(first, "Two.", text="first").result(20)
    assert later[0].result(20)["result"]["text"] == "Two." and "second" not in sandbox.model.sent(0)
    assert [e["text"] for e in editor.events() if e["type"] in ("user", "result")] == [
        "first",
        "One.",
        "second",
        "Two.",
    ]


def test_a_steer_is_never_dropped(sandbox):
    editor = Editor(sandbox)
    events = editor.prompt(lambda request: editor.orca("session/steer", text="during the answer") or "One.", "Two.")
    assert events[-1]["text"] == "Two." and [event["steered"] for event in of_type(events, "user")] == [False, True]

    run = editor.begin(SLEEP)
    eventually((sandbox.project / "started").exists)
    editor.orca("session/steer", text="before the stop")
    editor.orca("session/cancel")
    assert run.result(20)["result"]["status"] == "cancelled" and len(sandbox.model.requests) == 3

    editor.orca("session/steer", text="after the end")
    eventually(lambda: len(of_type(editor.events(), "result")) == 3)
    assert "before the stop" in sandbox.model.sent() and "after the end" in sandbox.model.sent()
    editor.orca("session/rewind", keepPrompts=1)
    assert texts(editor.orca("session/open")["events"], "user") == ["Do it.", "during the answer"]


def test_the_model_and_its_server_can_change_in_mid_run_and_stay_changed(sandbox):
    editor = Editor(sandbox)
    with ModelServer() as other:

        def switch(request):
            editor.orca("session/configure", model="other", baseUrl=other.url, mode="plan")
            return (
                delta(reasoning_content="private") + delta(tool_calls=[{"function": tool("glob", pattern="*")}]) + END
            )

        editor.prompt(switch)
        assert other.requests[0]["model"] == "other" and "private" not in other.sent()
        assert (
            editor.refusal("orca/session/configure", sessionId=editor.session, provider="nobody")["data"]["code"]
            == "config"
        )
        opened = reopened(sandbox, editor).orca("session/open")
        assert (opened["model"], opened["mode"]) == ("other", "plan")
    other.check_pairs()


def test_a_client_can_ask_for_a_compaction_and_it_is_stored(sandbox):
    editor = Editor(sandbox, mode="plan")
    editor.prompt("One.", text="first")
    editor.prompt("Two.", text="second")
    sandbox.model.play("The notes.")
    editor.orca("session/compact")
    earlier, asking = sandbox.model.requests[-2:]
    assert asking["tools"] == earlier["tools"] and asking["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert editor.events()[-1]["type"] == "context"
    editor.prompt(text="third")
    assert "[Plan mode" in sandbox.model.sent() and "[Project folder" in sandbox.model.sent()
    reopened(sandbox, editor).prompt(text="fourth")
    assert "The notes." in sandbox.model.sent() and "One." not in sandbox.model.sent()


def test_a_prompt_that_cannot_fit_stays_out_of_the_session(sandbox):
    editor = Editor(sandbox, flags=[*sandbox.flags, "--context-window", "4000"])
    end = editor.begin(text="huge " * 9000).result(20)["result"]
    assert end["code"] == "context_overflow" and "4,000" in end["message"]
    editor.prompt()
    assert "huge" not in sandbox.model.sent()


def together(editor, *requests):
    """Sends `requests` in one write, and returns their replies. The daemon thus receives each request before the
    previous request has made any progress.
    """
    editor.session_id()
    pieces = []
    editor.write = pieces.append
    replies = [editor.start(f"orca/session/{name}", sessionId=editor.session, **params) for name, params in requests]
    del editor.write
    editor.write(b"".join(pieces))
    return [reply.result(20) for reply in replies]


def test_a_cancel_stops_the_run_that_a_steer_has_just_started(sandbox):
    editor = Editor(sandbox)
    together(editor, ("steer", {"text": "go"}), ("cancel", {}))
    assert eventually(lambda: of_type(editor.events(), "result"))[0]["status"] == "cancelled"
    editor.prompt(text="next")
    assert texts(editor.orca("session/open")["events"], "user") == ["go", "next"]


def test_a_cancel_does_not_stop_a_rewind(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.txt", "one\n")
    editor.prompt(READ, edit("one", "two"))
    together(editor, ("rewind", {"keepPrompts": 0, "undoFiles": True}), ("cancel", {}))
    assert editor.orca("session/open")["events"] == [] and file.read_text() == "one\n"


def test_a_waiting_prompt_ends_after_the_run_before_it(sandbox):
    editor = Editor(sandbox)
    run = editor.begin(delta(tool_calls=[{"function": SLEEP}]) + usage(10) + END)
    eventually((sandbox.project / "started").exists)
    gone = [{"uri": (sandbox.project / "gone.txt").as_uri()}]
    waiting = [
        editor.start("orca/session/prompt", sessionId=editor.session, text="x", attachments=a) for a in (gone, [])
    ]
    editor.request("orca/session/list")
    editor.orca("session/cancel")
    first, *later = (each.result(20)["result"] for each in (run, *waiting))
    assert first["usage"]["inputTokens"] == 10 and all(end["seq"] > first["seq"] for end in later)


def test_a_cancelled_compaction_changes_nothing(sandbox):
    editor = Editor(sandbox)
    editor.prompt("One.", text="first")
    editor.prompt("Two.", text="second")
    sandbox.model.play(lambda request: editor.orca("session/cancel") or "The notes.")
    editor.orca("session/compact")
    editor.prompt()
    assert "One." in sandbox.model.sent() and "The notes." not in sandbox.model.sent()


def test_a_compaction_on_request_counts_for_the_session_and_not_for_the_next_run(sandbox):
    editor = Editor(sandbox)
    editor.prompt(text="first")
    editor.prompt(text="second")
    sandbox.model.play(delta(content="The notes.") + usage(70) + END)
    editor.orca("session/compact")
    end = editor.prompt(delta(content="Done.") + usage(10) + END)[-1]
    assert (end["usage"]["inputTokens"], end["sessionUsage"]["inputTokens"]) == (10, 80)


def test_a_fork_takes_no_output_of_the_prompts_that_it_drops(sandbox):
    editor = Editor(sandbox)
    editor.prompt(tool("shell", command="seq 50000"))
    fork = editor.orca("session/fork", keepPrompts=0)["sessionId"]
    assert not list((sandbox.home / "sessions" / fork).rglob("*.txt"))


@pytest.mark.skipif(sys.platform != "linux", reason="changes the limits of another process")
@pytest.mark.own_processes
def test_what_waited_for_room_on_the_disk_is_stored_when_the_session_closes(sandbox):
    resource = pytest.importorskip("resource")
    editor, unlimited = Editor(sandbox), resource.RLIM_INFINITY
    editor.prompt()
    room = next((sandbox.home / "sessions").glob("*.jsonl")).stat().st_size + 2000
    resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE, (room, unlimited))
    assert editor.begin(tool("shell", command="seq 3000")).result(20)["result"]["code"] == "storage"
    resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    *_, result, end = shape(reopened(sandbox, editor).orca("session/open")["events"])
    assert not result["isError"] and end["code"] == "storage"


def test_a_cancelled_request_and_a_close_both_store_the_end_of_their_run(sandbox):
    editor, started = Editor(sandbox), sandbox.project / "started"
    run = editor.begin(SLEEP)
    eventually(started.exists)
    started.unlink()
    editor.notify("$/cancelRequest", id=run.number)
    run.result(20)
    editor.begin(SLEEP)
    eventually(started.exists)
    together(editor, ("steer", {"text": "late"}), ("close", {}))
    events = editor.orca("session/open")["events"]
    assert [end["status"] for end in of_type(events, "result")] == ["cancelled"] * 2 and "late" in texts(events, "user")


def test_the_changes_of_other_sessions_are_listed_without_locking_them(sandbox):
    sandbox.write("a.txt", "total = sum(a, b)\n")
    stored = sandbox.run(READ, edit("total = sum(a, b)", "whole = sum(a, c)"))[-1]
    editor = Editor(sandbox)
    (change,) = editor.orca("review/list", all=True, diffs=True)["changes"]
    assert change["sessionId"] == stored["sessionId"] and not editor.orca("review/list")["changes"]
    assert [(each["oldText"], each["range"]["start"]["character"]) for each in change["words"]] == [
        ("total", 0),
        ("b", 15),
    ]
    sandbox.run(tool("write_file", path="b.txt", content="b"), flags=["--continue"])
    assert len(editor.orca("review/list", all=True)["changes"]) == 2
    assert len(editor.orca("review/list", all=True, uri=change["uri"])["changes"]) == 1
    editor.request("orca/review/keep", sessionId=stored["sessionId"])
    assert not editor.orca("review/list", all=True)["changes"]


def test_a_buffer_that_was_thrown_away_leaves_the_review(sandbox):
    editor = Editor(sandbox)
    editor.open("untitled:Untitled-1", "old\n")
    editor.prompt(
        tool("read_file", path="untitled:Untitled-1"),
        tool("edit_file", path="untitled:Untitled-1", old_text="old", new_text="new"),
    )
    assert editor.orca("review/list")["changes"]
    editor.close("untitled:Untitled-1")
    assert not editor.orca("review/list")["changes"]


def test_cost_says_what_was_spent_and_what_fills_the_context_also_after_a_restart(sandbox):
    editor = Editor(sandbox)
    editor.prompt(delta("stop", content="One.") + usage(2000, 50, prompt_tokens_details={"cached_tokens": 1500}) + END)
    (editor := reopened(sandbox, editor)).orca("session/send", text="/cost")
    said = editor.events()[-1]["message"]
    assert "2,000 tokens in, 75% of them from the cache, and 50 out" in said
    assert re.search(r"context has 2,0\d\d of 128,000 tokens: instructions and tools 1,9\d\d, ", said)


def test_a_session_that_is_taken_up_after_its_cache_has_expired_is_trimmed_at_once(sandbox):
    sandbox.home.mkdir(exist_ok=True)
    (sandbox.home / "config.toml").write_text("working_set = 4000")
    looks = (tool("glob", pattern=f"*{number}") for number in range(5))
    sandbox.run(tool("shell", command="seq 100000 104000"), *looks)
    sandbox.run(flags=["--continue"])
    assert "103000" in sandbox.model.sent()
    os.utime(next(sandbox.home.glob("sessions/*.jsonl")), (0, 0))
    sandbox.run(flags=["--continue"])
    assert "103000" not in sandbox.model.sent() and "shell seq 100000 104000" in sandbox.model.sent()


def test_a_session_is_listed_while_its_first_prompt_is_being_prepared(sandbox):
    sandbox.configure("[[hooks]]\non = 'prompt'\ncommand = 'touch began; until [ -e go ]; do sleep 0.01; done'\n")
    editor = Editor(sandbox)
    running = editor.begin(text="Slow to start.")
    eventually((sandbox.project / "began").exists)
    (listed,) = editor.request("orca/session/list")["sessions"]
    assert (listed["title"], listed["standing"]) == ("Slow to start.", "working")
    sandbox.write("go", ""), running.result(30)


def test_an_export_has_pasted_text_and_the_lines_of_a_selection(sandbox):
    editor, uri = Editor(sandbox), sandbox.write("a.txt", "one\ntwo\nthree\n").as_uri()
    selection = {"uri": uri, "range": span("one\ntwo\n", 4, 7)}
    editor.prompt(attachments=[{"label": "Pasted", "text": "A long paste."}, selection, {"uri": uri}])
    exported = editor.orca("session/export")["text"]
    assert all(each in exported for each in ("A long paste.", "2|two", f"attached: {uri}")) and "three" not in exported
