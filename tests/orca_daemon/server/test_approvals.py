import json
import queue
import threading
import time

import pytest

from harness.environment import Clock
from support.daemon import errors, eventually, of_type, results
from support.editor import Editor, reopened
from support.model_server import tool

CREATE = tool("write_file", path="b.txt", content="b\n")


@pytest.fixture
def skip(sandbox):
    """Returns a function that moves the daemon's clock on by some seconds."""
    skipped = []
    sandbox.clock = Clock(monotonic=lambda: time.monotonic() + sum(skipped))
    return skipped.append


def shell(command):
    return tool("shell", command=command)


def asking(sandbox, *answers, **options):
    """Returns an editor that gives `answers` to approval questions in order, and then denies."""
    editor, answers = Editor(sandbox, mode="ask", **options), list(answers)
    editor.handlers["orca/approval"] = lambda params: {"decision": answers.pop(0) if answers else "deny"}
    return editor


def silent(sandbox, method="orca/approval", **options):
    """Returns an editor that never answers questions, and the queue in which the questions arrive."""
    editor, questions = Editor(sandbox, mode="ask", **options), queue.Queue()
    editor.handlers[method] = lambda params: questions.put(params) or threading.Event().wait()
    return editor, questions


def test_previews_show_the_change_the_command_and_the_grant(sandbox):
    editor, file = asking(sandbox, "once", "once"), sandbox.write("a.txt", "old\n")
    edit = tool("edit_file", path="a.txt", old_text="old", new_text="new")
    assert errors(editor.prompt(tool("read_file", path="a.txt"), edit, shell("git --version"), CREATE)) == [0, 0, 0, 1]
    write, command, _ = editor.got("orca/approval")
    assert (write["name"], write["callId"], write["arguments"]["new_text"]) == ("edit_file", "c1_0", "new")
    change = {"uri": file.as_uri(), "oldText": "old\n", "newText": "new\n", "diff": "@@ -1,1 +1,1 @@\n-old\n+new"}
    write["preview"].pop("offersSandbox", None)  # only where bubblewrap works
    assert write["preview"] == {"title": "Edit a.txt", "changes": [change], "grant": "edits in this workspace"}
    assert command["preview"].items() >= {"command": "git --version", "cwd": str(sandbox.project)}.items()


def test_the_model_reads_the_reason_for_a_denial(sandbox):
    editor = asking(sandbox)
    editor.handlers["orca/approval"] = lambda params: {"decision": "deny", "message": "use c.txt"}
    assert results(editor.prompt(CREATE))[0]["output"] == "Denied: the user said no: use c.txt"
    outside = tool("read_file", path=str(sandbox.folder / "elsewhere.txt"))
    assert results(editor.prompt(outside))[0]["output"] == "Denied: the user said no: use c.txt"


@pytest.mark.parametrize("answer", [lambda p: None, lambda p: True, lambda p: {"decision": "yes"}, lambda p: {}[0]])
def test_nonsense_is_a_denial(sandbox, answer):
    editor = asking(sandbox)
    editor.handlers["orca/approval"] = answer
    assert errors(editor.prompt(CREATE)) == [True] and not list(sandbox.project.iterdir())


def test_a_new_grant_settles_the_rest_of_its_batch_and_ends_with_its_session(sandbox):
    editor = asking(sandbox, "session")
    assert errors(editor.prompt([shell(f"mkdir d{n}") for n in range(5)] + [shell("touch x")])) == [0] * 5 + [1]
    assert len(editor.got("orca/approval")) == 2
    editor.session = None
    assert errors(editor.prompt(shell("mkdir later"))) == [True]


def test_workspace_grants_are_listed_and_revoked_while_the_daemon_runs(sandbox):
    asking(sandbox, "workspace").prompt(shell("mkdir a"))
    editor = asking(sandbox)
    assert errors(editor.prompt(shell("mkdir b"))) == [False]
    folder, row = sandbox.command("grants").stdout.splitlines()
    assert folder == str(sandbox.project) and row.endswith("`mkdir` with any arguments")
    assert (sandbox.home / "grants.json").stat().st_mode & 0o077 == 0
    assert sandbox.command("grants", "--revoke", "nothing").returncode == 2
    assert sandbox.command("grants", "--revoke", row.split()[0]).stdout == "Revoked 1.\n"
    assert errors(editor.prompt(shell("mkdir c"))) == [True]


@pytest.mark.parametrize("stored", ['{"version": 1, "grants": [', json.dumps({"version": 2, "grants": []}), "[]"])
def test_an_unreadable_grants_file_grants_nothing_and_stays(sandbox, stored):
    (sandbox.home / "grants.json").write_text(stored)
    editor = asking(sandbox, "workspace")
    events = editor.prompt(shell("mkdir a"), shell("mkdir b"), shell("touch c"))
    assert errors(events) == [0, 0, 1] and "grants.json" in of_type(events, "notice")[0]["message"]
    assert sandbox.command("grants", "--clear").returncode == 1
    assert (sandbox.home / "grants.json").read_text() == stored


def test_cancelling_withdraws_the_question(sandbox):
    editor, questions = silent(sandbox)
    run = editor.begin([CREATE, shell("touch c")])
    questions.get(timeout=20)
    editor.orca("session/cancel")
    assert run.result(20)["result"]["status"] == "cancelled" and eventually(lambda: editor.got("$/cancelRequest"))
    assert eventually(lambda: editor.got("orca/approval/withdrawn"))
    assert [result["output"][:11] for result in results(editor.events())] == ["Not started"] * 2
    assert not list(sandbox.project.iterdir())


def test_a_client_that_leaves_has_not_said_yes(sandbox):
    editor, questions = silent(sandbox)
    editor.begin(CREATE)
    questions.get(timeout=20)
    editor.process.stdin.close()
    assert editor.process.wait(20) == 0 and not list(sandbox.project.iterdir())


@pytest.mark.parametrize(("mode", "denied"), [("edit", False), ("plan", True)])
def test_a_new_mode_settles_an_open_question(sandbox, mode, denied):
    editor, questions = silent(sandbox)
    run = editor.begin(CREATE)
    questions.get(timeout=20)
    editor.orca("session/configure", mode=mode)
    run.result(20)
    assert errors(editor.events()) == [denied] and editor.got("$/cancelRequest")


def test_a_plan_is_carried_out_after_a_switch(sandbox):
    editor = Editor(sandbox, mode="plan")
    assert errors(editor.prompt(tool("glob", pattern="*"), CREATE, shell("touch b"), "The plan.")) == [0, 1, 1]
    assert "[Plan mode: you can only read" in sandbox.model.sent(0)
    editor.orca("session/configure", mode="edit")
    assert errors(editor.prompt(CREATE)) == [False] and "Plan mode is over" in sandbox.model.sent()
    assert sandbox.model.requests[0]["tools"] == sandbox.model.requests[-1]["tools"]


@pytest.mark.parametrize(("choice", "denied"), [(0, False), (-1, True), (None, True)])
def test_without_the_plugin_a_message_asks(sandbox, choice, denied):
    editor = Editor(sandbox, mode="ask", plugin=())
    editor.handlers["window/showMessageRequest"] = lambda params: None if choice is None else params["actions"][choice]
    assert errors(editor.prompt(tool("write_file", path="b.txt", content="b\x1b[8m\n"))) == [denied]
    message = editor.got("window/showMessageRequest")[0]["message"]
    assert message == "Orca: Create b.txt?\n+b\\x1b[8m\nA lasting yes covers edits in this workspace."


def test_an_open_question_is_also_a_code_action(sandbox):
    editor, questions = silent(sandbox, "window/showMessageRequest", plugin=())
    run = editor.begin(CREATE)
    questions.get(timeout=20)
    place = {"line": 0, "character": 0}
    document = {"uri": (sandbox.project / "any.txt").as_uri()}
    first = editor.request("textDocument/codeAction", textDocument=document, range={"start": place, "end": place})[0]
    assert first["title"] == "Orca: Allow once: Create b.txt"
    editor.request("workspace/executeCommand", **first["command"])
    run.result(20)
    assert errors(editor.events()) == [False] and editor.got("$/cancelRequest")


def test_a_session_lists_and_revokes_only_the_grants_that_hold_for_it(sandbox):
    editor = Editor(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda params: {"decision": "session"}
    assert "no prompt yet" in editor.refusal("orca/session/export", sessionId=editor.session_id())["message"]
    editor.prompt(tool("shell", command="touch a"))
    (grant,), other = editor.orca("grant/list")["items"], editor.request("orca/session/new")
    assert grant["scope"] == "session" and editor.request("orca/grant/list", **other)["items"] == []
    editor.request("orca/grant/revoke", **other, ids=[grant["id"]])
    editor.prompt(tool("shell", command="touch a"))
    editor.orca("grant/revoke", ids=[grant["id"]])
    editor.prompt(tool("shell", command="touch a"))
    assert len(editor.got("orca/approval")) == 2


@pytest.mark.parametrize(
    ("typed", "denial"),
    [
        ("No", "You said no."),
        ("no, use make", "You said no: use make"),
        ("n not now", "You said no: not now"),
        ("yes please", None),
        ("Yes!", None),
    ],
)
def test_a_yes_or_no_in_the_input_answers_the_question(sandbox, skip, typed, denial):
    editor = Editor(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda params: threading.Event().wait(20)
    run = editor.begin(tool("shell", command="touch a"))
    eventually(lambda: editor.got("orca/approval"))
    assert editor.orca("session/send", text="Note this too")["outcome"] == "steering"
    assert "still open" in editor.events()[-1]["message"]
    skip(5)
    for text, seconds in ("no problem, go ahead", 0), ("yes, but not there", 0), (typed, 60):
        assert editor.orca("session/send", text=text, typingSeconds=seconds)["outcome"] == "steering"
    assert editor.orca("session/send", text=typed)["outcome"] == "answered"
    run.result(30)
    assert results(editor.events())[0].get("denial") == denial and (sandbox.project / "a").exists() == (not denial)
    replayed = editor.orca("session/open")["events"]
    assert results(replayed)[0].get("denial") == denial and "still open" not in str(replayed)


def test_words_that_go_with_a_yes_reach_the_model(sandbox):
    editor = Editor(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda params: {"decision": "once", "message": "But only this once."}
    editor.prompt(tool("shell", command="touch a"))
    assert "But only this once." in sandbox.model.sent(1)


def test_a_plan_is_approved_in_one_step_in_the_mode_from_before(sandbox):
    editor = Editor(sandbox, mode="edit", plugin=("approval",))
    editor.orca("session/open"), editor.orca("session/configure", mode="plan")
    assert "No plan" in editor.orca("session/send", text="/approve")["message"]
    editor.prompt("First, write a.")
    eventually(lambda: editor.got("orca/session/state")[-1]["planMode"] == "edit")
    sandbox.model.play(tool("write_file", path="a", content=""))
    editor.orca("session/send", text="/approve")
    eventually((sandbox.project / "a").exists)


def test_only_an_answer_in_plan_mode_is_a_plan_and_its_mode_outlasts_a_restart(sandbox):
    editor = Editor(sandbox, mode=None)
    (
        editor.orca("session/configure", mode="edit"),
        editor.prompt("No plan."),
        editor.orca("session/configure", mode="plan"),
    )
    assert editor.orca("session/open")["state"]["planMode"] is None
    editor.prompt("A plan.")
    assert reopened(sandbox, editor).orca("session/open")["state"]["planMode"] == "edit"


def test_the_mode_before_a_first_prompt_that_asks_for_a_plan_outlasts_a_restart_and_a_fork(sandbox):
    editor = Editor(sandbox, mode=None)
    editor.orca("session/configure", mode="edit"), editor.orca("session/configure", mode="plan")
    editor.prompt("A plan.")
    editor = reopened(sandbox, editor)
    assert editor.orca("session/open")["state"]["planMode"] == "edit"
    fork = editor.orca("session/fork")["sessionId"]
    assert editor.request("orca/session/open", sessionId=fork)["state"]["planMode"] == "edit"


@pytest.mark.parametrize(
    ("choices", "typed", "meant"),
    [
        ("2 4 8", "2", "2"),
        ("2 4 8", "3", "3"),
        ("Red Blue", "2", "Blue"),
        ("Red", "red", "Red"),
        ("", "/tmp/o.txt", "/tmp/o.txt"),
    ],
)
def test_an_exact_choice_beats_a_position(sandbox, skip, choices, typed, meant):
    editor = Editor(sandbox, plugin=("approval", "questions"))
    editor.handlers["orca/approval"] = lambda params: threading.Event().wait(20)
    run = editor.begin(tool("ask_user", question="Which?", choices=choices.split()))
    eventually(lambda: editor.got("orca/approval"))
    skip(5)
    assert editor.orca("session/send", text=typed)["outcome"] == "answered"
    run.result(30)
    assert results(editor.events())[0]["output"] == f"The user answered: {meant}"
