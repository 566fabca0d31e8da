"""These tests check that what the user types goes where it was meant, and that each dead end names its way out."""

import json
import sys
import threading
import time

import pytest

from harness.environment import Clock
from support.daemon import eventually, of_type, results
from support.editor import PLUGIN, Editor
from support.model_server import Http, edit, error, tool


def chat(sandbox, **options):
    """Returns an editor that carries out the commands of a chat, and leaves each question open."""
    offers = {**dict.fromkeys([*PLUGIN, "questions"], True), "commands": ["trust", "provider", "new"]}
    editor = Editor(sandbox, capabilities={"experimental": {"orca": offers}}, **options)
    editor.handlers["orca/approval"] = lambda params: threading.Event().wait(20)
    return editor


def state(editor):
    return editor.got("orca/session/state")[-1]


def test_an_answer_shows_in_the_transcript_and_its_attachment_reaches_the_model(sandbox):
    skipped = []
    sandbox.clock = Clock(monotonic=lambda: time.monotonic() + sum(skipped))
    editor = chat(sandbox)
    run = editor.begin(tool("ask_user", question="How many?\nThink of the tabs.", choices=["2", "4", "8"]))
    eventually(lambda: editor.got("orca/approval"))
    skipped.append(5)
    sent = editor.orca("session/send", text="2", attachments=[{"label": "Terminal", "text": "two it is"}])
    assert sent["outcome"] == "answered" and run.result(20)
    assert "The user answered: 2" in sandbox.model.sent(1) and "two it is" in sandbox.model.sent(1)
    for events in editor.events(), editor.orca("session/open")["events"]:
        assert results(events)[0]["display"] == {"kind": "answer", "text": "You answered: 2"}
        assert of_type(events, "tool_call")[0]["inputText"] == "How many?\nThink of the tabs."


@pytest.mark.parametrize("method", ["rewind", "fork"])
def test_a_prompt_comes_back_with_its_steering(sandbox, method):
    editor = chat(sandbox)
    steer = lambda _: editor.orca("session/send", text="Use tabs.") and tool("glob", pattern="*")  # noqa: E731
    editor.prompt(steer, text="Format it."), editor.prompt(text="Later.")
    assert editor.orca(f"session/{method}", keepPrompts=0)["prompt"]["text"] == "Format it.\nUse tabs."


def test_a_command_that_takes_no_text_gives_it_back(sandbox):
    editor = chat(sandbox)
    editor.prompt()
    sent = editor.orca("session/send", text="/retry and use tabs")
    assert (sent["outcome"], sent["message"]) == ("unsent", "/retry takes no text, so nothing was done.")
    editor.prompt(lambda _: editor.orca("session/send", text="/compact the names")["message"])
    assert "A run is under way" in of_type(editor.events(), "result")[-1]["text"]
    assert editor.orca("session/send", text="/new Use tabs.")["argument"] == "Use tabs."


def test_only_a_prompt_that_reached_the_model_can_be_retried_and_the_retry_is_no_history(sandbox):
    editor = chat(sandbox)
    assert "canRetry" not in editor.begin(Http(b"No credit.", 402), text="Mine.").result(20)["result"]
    gone = [{"uri": (sandbox.project / "gone.txt").as_uri()}]
    assert editor.begin(attachments=gone).result(20)["result"]["canRetry"] is False
    editor.orca("session/send", text="/retry")
    eventually(lambda: of_type(editor.events(), "result"))
    assert [each.get("isStock") for each in of_type(editor.events(), "user")] == [None, True]
    assert editor.request("orca/prompt/list")["prompts"] == ["Mine."]


def test_subagents_have_names_and_states_and_one_stops_alone(sandbox):
    def answer(request):
        said = json.dumps(request["messages"])
        if "You are a subagent" not in said or '"tool"' in said:
            return "Done."
        return tool("shell", command="touch a") if "Mend" in said else threading.Event().wait(20)

    editor = chat(sandbox, mode="ask")
    long_task = "Read every file in the project, and then list those that have no tests."
    run = editor.begin(
        [tool("subagent", task="Mend it.", name="Mender"), *[tool("subagent", task=long_task)] * 2], *[answer] * 5
    )
    [question] = eventually(lambda: editor.got("orca/approval"))
    assert question["preview"]["title"] == "Subagent “Mender”: Run `touch a`"
    expected = [
        ("Mender", "waiting"),
        (name := "Read every file in…that have no tests.", "working"),
        (f"{name} (2)", "working"),
    ]
    eventually(lambda: [(each["name"], each["status"]) for each in state(editor)["subagents"]] == expected)
    mender = state(editor)["subagents"][0]["callId"]
    assert state(editor)["waitingCallIds"] == [question["callId"], mender]
    editor.orca("subagent/stop", callId=mender)
    eventually(lambda: len(state(editor)["subagents"]) == 2 and state(editor)["activity"] == "working")
    assert editor.orca("session/send", text="/subagents stop mender")["outcome"] == "unsent"
    for wanted, outcome in ("read", "unsent"), (name, "done"), (f"{name} (2)", "done"):
        assert editor.orca("session/send", text=f"/subagents stop {wanted}")["outcome"] == outcome
    assert run.result(20)["result"]["status"] == "completed"
    assert sandbox.model.sent().count("The user stopped this subagent") == 3
    sandbox.model.check_pairs()


def test_new_settings_are_applied_only_as_they_were_shown(sandbox):
    editor, trust = chat(sandbox), {"uri": sandbox.project.as_uri(), "trusted": True}
    editor.request("orca/workspace/trust", **trust, onlyIfNew=True)
    sandbox.write(".vscode/mcp.json", '{"servers": {"one": {"command": "absent-one"}}}')
    [notice] = of_type(editor.prompt(), "notice")
    assert notice["remedy"]["command"] == "/trust" and "orca-daemon" not in notice["remedy"]["text"].split(": ")[-1]
    status = editor.request("orca/status")
    assert status["ignoredSettings"] == [".vscode/mcp.json"] and status["warnings"] == []
    assert "absent-one" in status["trustQuestion"]
    sandbox.write(".vscode/mcp.json", '{"servers": {"one": {"command": "absent-two"}}}')
    refusal = editor.refusal("orca/workspace/trust", **trust, question=status["trustQuestion"])
    assert "changed while" in refusal["message"]
    editor.request("orca/workspace/trust", **trust, question=editor.request("orca/status")["trustQuestion"])
    [server] = editor.request("orca/status")["mcpServers"]
    assert server["file"] == (sandbox.project / ".vscode/mcp.json").as_uri()


def test_a_restart_that_fails_says_so_with_the_cause_of_a_long_traceback(sandbox):
    program = sandbox.write("server.py", "import sys\nprint('noise\\n' * 300, file=sys.stderr)\nimport absent_module\n")
    servers = {"servers": {"broken": {"command": sys.executable, "args": [str(program)]}}}
    sandbox.write(".vscode/mcp.json", json.dumps(servers))
    editor = chat(sandbox)
    editor.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=True)
    message = editor.orca("mcp/control", name="broken", action="restart")["message"]
    assert (
        message == "broken did not start: it exited with code 1: ModuleNotFoundError: No module named 'absent_module'"
    )
    assert "Traceback" in editor.request("orca/status")["mcpServers"][0]["lastOutput"]


def test_a_client_that_can_set_up_a_model_is_sent_to_no_shell(sandbox):
    del sandbox.env["OPENAI_API_KEY"]
    problems = chat(sandbox, flags=["--provider", "openai"]).request("orca/status")["problems"]
    assert problems == ["No model is set for openai.", "No API key is set."]


def test_a_closed_chat_has_changes_to_review_only_while_they_are_in_the_files(sandbox):
    file, editor = sandbox.write("a.txt", "old\n"), Editor(sandbox)
    editor.prompt(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"))
    editor.orca("session/close")
    for text, standing in ("new\n", "unreviewed"), ("old\n", "done"), ("new\n", "unreviewed"):
        file.write_text(text)
        assert editor.request("orca/session/list")["sessions"][0]["standing"] == standing


def test_the_user_is_not_told_to_call_the_tools_of_the_model(sandbox):
    (sandbox.project / "src").mkdir()
    (sandbox.project / "wide.txt").write_text("Wide.", "utf-16")
    with (sandbox.project / "big.txt").open("wb") as file:
        file.truncate(30_000_000)
    editor = chat(sandbox)
    editor.prompt(tool("call_tool", name="comment", arguments={"path": "src", "line": 1, "text": "Why?"}))
    assert "Use glob" in sandbox.model.sent()
    for name, fault in (
        ("absent.py", "does not exist."),
        ("src", "is a folder."),
        ("wide.txt", "starts with a UTF-16 mark."),
        ("big.txt", "is 30 MB, over the limit of 20 MB."),
    ):
        assert editor.orca("session/send", text=f"/comment {name}:1 Why?")["message"] == f"{name} {fault}"
        if name != "src":  # a folder can be attached
            end = editor.begin(attachments=[{"uri": (sandbox.project / name).as_uri()}]).result(20)["result"]
            assert end["message"] == f"Cannot attach: {name} {fault}"


def test_a_compaction_that_finds_only_the_newest_turns_says_so(sandbox):
    editor = chat(sandbox)
    editor.prompt()
    editor.begin(Http(b"No credit.", 402)).result(20)
    editor.orca("session/compact")
    assert of_type(editor.events(), "notice")[-1]["message"].startswith("There is nothing to compact")


def test_a_compaction_that_fails_gives_its_words_back_and_cuts_nothing(sandbox):
    editor = Editor(sandbox)
    for number in range(3):
        editor.prompt(f"Answer {number}. " + "word " * 300)
    sandbox.model.play(*[error(401, "bad key")] * 3)
    assert editor.orca("session/send", text="/compact keep the numbers")["outcome"] == "unsent"
    editor.prompt("Done.")
    assert "Answer 0. " + "word " * 299 in sandbox.model.sent()


def test_a_command_that_would_act_at_once_is_not_queued(sandbox):
    editor, sent = Editor(sandbox), []
    editor.prompt(lambda _: sent.append(editor.orca("session/send", text="/mode plan", queue=True)) or "Done.")
    assert sent[0]["outcome"] == "unsent" and "cannot be queued" in sent[0]["message"]
    assert editor.orca("session/open")["mode"] != "plan"


def test_a_compaction_that_is_stopped_says_so(sandbox):
    editor = Editor(sandbox)
    for number in range(3):
        editor.prompt(f"Answer {number}. " + "word " * 300)
    sandbox.model.play(lambda _: editor.orca("session/cancel") or "A summary.")
    editor.orca("session/send", text="/compact")
    eventually(lambda: "Nothing was summarised" in str(editor.events()))


def test_a_review_that_cannot_begin_gives_its_words_back(sandbox):
    assert Editor(sandbox).orca("session/send", text="/code-review my changes")["outcome"] == "unsent"


def test_a_choice_that_starts_with_a_slash_can_be_typed(sandbox):
    editor, answered = Editor(sandbox, plugin=("approval", "questions")), threading.Event()
    editor.handlers["orca/approval"] = lambda params: answered.wait(20) and {"decision": "deny"}
    run = editor.begin(tool("ask_user", question="Which path?", choices=["/health", "/help"]))
    eventually(lambda: editor.got("orca/approval"))
    time.sleep(1.1)  # nobody can have read the question sooner
    assert editor.orca("session/send", text="/help")["outcome"] == "answered"
    answered.set(), run.result(20)
    assert "The user answered: /help" in sandbox.model.sent()


def test_a_fork_of_a_running_chat_reports_no_crash(sandbox):
    editor, gate = Editor(sandbox), threading.Event()
    run = editor.begin(lambda _: gate.wait(20) and "Done.")
    eventually(lambda: sandbox.model.requests)
    events = editor.request("orca/session/open", sessionId=editor.orca("session/fork")["sessionId"])["events"]
    gate.set(), run.result(20)
    assert [each["type"] for each in events[:3]] == ["user", "notice", "result"] and "daemon ended" not in str(events)
