"""These tests show that the daemon owns a session's state, its queue and the built-in commands."""

import json
import threading

import pytest

from support.daemon import eventually, of_type
from support.editor import Editor
from support.model_server import END, delta, held, tool


def start(sandbox, **orca):
    return Editor(sandbox, capabilities={"experimental": {"orca": {"approval": True, **orca}}})


def state(editor):
    return eventually(lambda: editor.got("orca/session/state"))[-1]


def queue(editor):
    return [(each["text"], each["status"]) for each in editor.orca("session/open")["state"]["queue"]]


def idle(editor, runs):
    eventually(lambda: len(of_type(editor.events(), "result")) == runs and state(editor)["activity"] == "idle")


@pytest.fixture
def busy(sandbox):
    """Yields an editor whose first run lasts until the editor's `go_on` event is set."""
    editor = start(sandbox, commands=["new", "mode"])
    editor.go_on = threading.Event()
    sandbox.model.play(held(delta(content="Working"), editor.go_on, delta("stop") + END))
    assert editor.orca("session/send", text="First.")["outcome"] == "started"
    eventually(lambda: sandbox.model.requests)
    yield editor
    editor.go_on.set()


def test_queued_prompts_run_in_order_and_one_can_be_taken_back_whole(busy, sandbox):
    attachment = {"uri": sandbox.write("a.txt", "MARKER").as_uri()}
    ids = [busy.orca("session/send", text="Same.", queue=True, attachments=a)["promptId"] for a in ([], [attachment])]
    assert busy.orca("session/send", text="Last.", queue=True)["outcome"] == "queued"
    assert busy.orca("session/send", text="Mind the tests.")["outcome"] == "steering"
    eventually(lambda: len(state(busy)["queue"]) == 4 and state(busy)["activity"] == "working")
    taken = busy.orca("session/withdraw", promptIds=ids[1:])["prompts"]
    assert taken == [{"promptId": ids[1], "text": "Same.", "attachments": [attachment]}]
    busy.go_on.set()
    idle(busy, 3)
    users = of_type(busy.events(), "user")
    assert [each["text"] for each in users] == ["First.", "Mind the tests.", "Same.", "Last."]
    assert users[2]["promptId"] == ids[0] and "MARKER" not in sandbox.model.sent(-1)
    assert (state(busy)["queue"], state(busy)["promptCount"]) == ([], 3)


def test_a_mention_that_is_withdrawn_was_never_read(busy, sandbox):
    file = sandbox.write("a.txt", "one\n")
    busy.orca("session/send", text="See @a.txt", mentions=True, queue=True)
    busy.orca("session/withdraw")
    busy.go_on.set()
    idle(busy, 1)
    file.write_text("two\n")
    busy.prompt("Fine.")
    assert "a.txt" not in sandbox.model.sent(-1)


@pytest.mark.own_processes
def test_the_queue_outlives_the_daemon_and_waits_for_the_user(busy, sandbox):
    busy.orca("session/send", text="Second.", queue=True)
    busy.orca("session/send", text="Third.", queue=True)
    busy.process.kill()
    busy.process.wait()
    later = start(sandbox)
    later.session = busy.session
    assert queue(later) == [("Second.", "held"), ("Third.", "held")]
    later.orca("session/resume")
    idle(later, 2)
    assert [each["text"] for each in of_type(later.events(), "user")] == ["Second.", "Third."]
    assert not list(sandbox.home.rglob("queue.json"))


def test_a_stop_holds_what_was_queued(busy):
    busy.orca("session/send", text="Second.", queue=True)
    busy.orca("session/cancel")
    idle(busy, 1)
    assert queue(busy) == [("Second.", "held")]


def test_a_prompt_that_cannot_begin_is_handed_back(sandbox):
    editor = start(sandbox)
    gone = {"uri": (sandbox.project / "gone.txt").as_uri()}
    assert editor.orca("session/send", text="Look.", attachments=[gone])["outcome"] == "unsent"
    assert "gone.txt" in of_type(editor.events(), "error")[0]["message"] and queue(editor) == []


def test_a_session_that_is_left_closes_when_its_run_ends(busy, sandbox):
    busy.orca("session/close", whenIdle=True)
    other = start(sandbox)
    assert other.refusal("orca/session/open", sessionId=busy.session)["data"]["code"] == "locked"
    busy.go_on.set()
    eventually(lambda: "result" in other.start("orca/session/open", sessionId=busy.session).result(30))
    assert eventually(lambda: of_type(busy.events(), "result"))[0]["status"] == "completed"


@pytest.mark.parametrize("method", ["review/list", "process/list", "grant/list", "command/list", "session/cancel"])
def test_a_look_at_a_closed_session_does_not_lock_it(sandbox, method):
    editor, other = start(sandbox), start(sandbox)
    editor.prompt(tool("write_file", path="a.txt", content="a"))
    editor.orca("session/close")
    editor.orca(method)
    assert other.request("orca/session/open", sessionId=editor.session)["state"]["changeCount"] == 1


def test_the_state_follows_a_question_a_change_and_a_rewind(sandbox):
    editor, answered = start(sandbox), threading.Event()
    editor.handlers["orca/approval"] = lambda _: answered.wait(30) and {"decision": "once"}
    editor.orca("session/configure", mode="ask")
    eventually(lambda: state(editor)["mode"] == "ask")
    editor.begin(tool("write_file", path="a.txt", content="a"))
    eventually(lambda: state(editor)["activity"] == "waiting")
    answered.set()
    eventually(lambda: (state(editor)["changeCount"], state(editor)["activity"]) == (1, "idle"))
    editor.orca("session/rewind", keepPrompts=0, undoFiles=True)
    eventually(lambda: (state(editor)["changeCount"], state(editor)["promptCount"]) == (0, 0))


def test_built_in_commands_are_carried_out_or_handed_to_the_client(busy, sandbox):
    def send(text):
        sent = busy.orca("session/send", text=text)
        return sent["outcome"], sent["command"] or sent["message"]

    assert send("/Mode  PLAN\r\n") == ("done", "mode") and send("/model other") == ("done", "model")
    eventually(lambda: (state(busy)["mode"], state(busy)["model"]) == ("plan", "other"))
    assert send("/mode") == ("command", "mode") and send("/clear") == ("command", "new")
    assert send("/mode fast")[1].startswith("The modes are ask")
    assert send("/udno 3") == (
        "unsent",
        "There is no command /udno. /help lists them. To send it as text, put it in quotes.",
    )
    assert send("/quit")[0] == "unsent" and send("/help") == ("done", "help")
    listed = [each["name"] for each in busy.orca("command/list")["commands"]]
    assert "new" in listed and "quit" not in listed
    assert all(f"/{name}" in of_type(busy.events(), "notice")[-1]["message"] for name in listed)
    assert send("/etc/hosts is odd")[0] == "steering" and len(sandbox.model.requests) == 1


def test_compact_passes_the_users_words_to_the_summary(sandbox):
    editor = start(sandbox)
    editor.prompt(tool("glob", pattern="*"), "Found.")
    editor.prompt("Again.")
    sandbox.model.play("Notes.")
    assert editor.orca("session/send", text="/compact keep the API names")["outcome"] == "done"
    assert "The user adds: keep the API names" in json.dumps(sandbox.model.requests[-1])
