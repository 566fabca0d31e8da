import sys
import threading
from pathlib import Path

import pytest

import support
from support.acp import AcpEditor
from support.daemon import eventually, is_running
from support.model_server import END, delta, edit, error, held, tool, usage

pytestmark = pytest.mark.editors

READ = tool("read_file", path="a.txt")


def test_a_prompt_an_approval_an_edit_a_cancel_and_a_resume(sandbox):
    file, editor = sandbox.write("a.txt", "one\r\ntwo\r\n"), AcpEditor(sandbox, mode="ask")
    editor.answer_with("Allow once")
    answer = delta(reasoning="Hm.") + delta(content="All ") + delta(content="done.", finish="stop") + usage(9) + END
    editor.prompt(READ, edit("a.txt", "two", "2"), answer, prompt="Make it a digit.")
    assert file.read_bytes() == b"one\r\n2\r\n" and editor.buffers[file] == "one\n2\n"
    assert (editor.said(), editor.said("agent_thought_chunk")) == ("All done.", "Hm.")
    (asked,) = editor.got("session/request_permission")
    assert [each["kind"] for each in asked["options"]] == ["allow_once", "allow_always", "allow_always", "reject_once"]
    assert asked["toolCall"]["content"][0]["newText"] == "one\r\n2\r\n"
    calls, done = editor.updates("tool_call"), editor.updates("tool_call_update")[-1]
    assert [(each["title"], each["kind"]) for each in calls] == [("Read a.txt", "read"), ("Edit a.txt", "edit")]
    assert calls[0]["locations"] == [{"path": str(file)}] and done["status"] == "completed"
    assert done["content"] == [{"type": "diff", "path": str(file), "oldText": "one\ntwo\n", "newText": "one\n2\n"}]
    assert editor.updates("usage_update")[-1]["size"] == 128_000

    gate = threading.Event()
    editor.handlers["session/request_permission"] = lambda params: (
        gate.wait(30) and {"outcome": {"outcome": "cancelled"}}
    )
    run = editor.begin(tool("shell", command="touch never"))
    eventually(lambda: len(editor.got("session/request_permission")) == 2)
    editor.notify("session/cancel", sessionId=editor.session)
    assert run.result(30)["result"] == {"stopReason": "cancelled"}
    eventually(lambda: editor.got("withdrawn"))
    gate.set()
    editor.close()

    again = AcpEditor(sandbox, mode="ask")
    (listed,) = again.request("session/list", cwd=str(sandbox.project))["sessions"]
    assert (listed["sessionId"], listed["title"]) == (editor.session, "Make it a digit.")
    assert again.request("session/load", sessionId=editor.session, **again.place)["modes"]["currentModeId"] == "ask"
    assert (again.said("user_message_chunk"), again.said()) == ("Make it a digit.Do it.", "All done.")
    assert [each["status"] for each in again.updates("tool_call_update")] == ["completed", "completed", "failed"]
    again.session = editor.session
    again.prompt()
    assert "Make it a digit." in sandbox.model.sent() and not (sandbox.project / "never").exists()
    again.close()


def test_unsaved_text_is_seen_and_the_guard_holds(sandbox):
    file, editor = sandbox.write("a.txt", "one\n"), AcpEditor(sandbox)
    editor.buffers[file] = "one\nunsaved\n"

    def typing(text, then):
        return lambda request: editor.buffers.update({file: editor.buffers[file] + text}) or then

    overwrite = tool("write_file", path="a.txt", content="lost\n")
    editor.prompt(
        READ, typing("typed\n", [tool("grep", pattern="typed"), overwrite, tool("delete_file", path="a.txt")])
    )
    for words in ("unsaved", "3|typed", "has changed since you read it", "has unsaved text"):
        assert words in sandbox.model.sent()
    assert not editor.got("fs/write_text_file") and file.read_text() == "one\n"

    looks = []

    def racing(params):  # keys come between the edit's own read and its last look
        looks.append(answer := editor.read(params))
        if len(looks) <= 2:
            editor.buffers[file] += "raced\n"
        return answer

    editor.handlers["fs/read_text_file"] = racing
    editor.prompt(edit("a.txt", "one", "1"))
    assert editor.buffers[file] == "1\nunsaved\ntyped\nraced\nraced\n"

    # A command changes the file, and the editor has not caught up: the disk is right.
    editor.prompt(tool("shell", command="echo new >a.txt"), READ, edit("a.txt", "new", "newer"))
    assert file.read_text() == "newer\n" and len(editor.got("fs/write_text_file")) == 1
    editor.buffers[file] += "typed on the old text\n"
    editor.prompt(READ, edit("a.txt", "unsaved", "x"))
    assert file.read_text() == editor.buffers[file] == "newer\ntyped on the old text\n"
    editor.close()


def test_modes_commands_attachments_and_the_clients_mcp_servers(sandbox):
    file = sandbox.write("a.txt", "on disk\n")
    sandbox.write(".agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ship it.\n---\nTag the release.")
    editor, script = AcpEditor(sandbox), str(Path(support.__file__).with_name("mcp_server.py"))
    variables = [{"name": "TOKEN", "value": "given-by-the-client"}]
    editor.place["mcpServers"] = [{"name": "one", "command": sys.executable, "args": [script], "env": variables}]
    editor.buffers[file] = "in the buffer\n"
    blocks = [
        {"type": "text", "text": "/ship with "},
        {"type": "resource_link", "name": "a.txt", "uri": file.as_uri()},
        {"type": "resource", "resource": {"uri": "https://docs.example/x", "text": "Quoted words."}},
    ]
    editor.prompt(
        tool("one__echoText", text="hello"), tool("subagent", task="Look."), READ, "Child.", "Parent.", prompt=blocks
    )
    for words in ("Tag the release.", "in the buffer", "Quoted words.", "hello"):
        assert words in sandbox.model.sent()
    assert editor.said() == "Parent." and editor.updates("tool_call")[-1]["title"] == "↳ Read a.txt"
    assert [each["status"] for each in editor.updates("tool_call_update")] == ["completed"] * 3
    names = {each["name"] for each in editor.updates("available_commands_update")[-1]["availableCommands"]}
    assert names >= {"ship", "compact", "model"}
    editor.request("session/set_mode", sessionId=editor.session, modeId="plan")
    editor.prompt(prompt="/model other")
    editor.prompt(tool("write_file", path="b.txt", content=""))
    assert "plan mode allows only reading" in sandbox.model.sent() and sandbox.model.requests[-1]["model"] == "other"
    editor.prompt("A summary.", prompt="/compact")
    assert "Compacted the context" in editor.said()
    assert "given-by-the-client" not in "".join(path.read_text() for path in sandbox.home.glob("sessions/*.jsonl"))
    editor.close()


def test_a_plain_client_failures_and_the_end(sandbox):
    file, editor = (
        sandbox.write("a.txt", "one\n"),
        AcpEditor(sandbox, mode="edit", capabilities={"session": {"notices": {}}}),
    )
    editor.answer_with("no such option")
    editor.prompt(
        error(503, "Busy.", **{"Retry-After": "0"}), READ, edit("a.txt", "one", "1"), tool("shell", command="rm a.txt")
    )
    assert (
        file.read_text() == "1\n"
        and "Busy." in editor.updates("notice")[0]["title"]
        and not editor.got("fs/read_text_file")
    )
    assert "No credit" in editor.begin(error(402, "No credit")).result(30)["error"]["message"]
    assert editor.refusal("session/new", cwd="relative", mcpServers=[])["code"] == -32602
    assert editor.refusal("session/load", sessionId="0" * 16, **editor.place)["code"] == -32602
    assert editor.refusal("session/set_mode", sessionId=editor.session, modeId="yolo")["code"] == -32602
    editor.answer_with("Allow once")
    editor.begin(tool("process", action="start", command="echo $$ >pid; exec sleep 60"), held(b"", threading.Event()))
    eventually(lambda: "Process 1: running" in sandbox.model.sent())
    editor.close()
    eventually(lambda: not is_running(int((sandbox.project / "pid").read_text())))


def test_the_pickers_list_and_change_the_mode_and_the_model(sandbox):
    sandbox.model.pages["/v1/models"] = {"data": [{"id": "test"}, {"id": "other"}]}
    editor = AcpEditor(sandbox)
    made = editor.request("session/new", **editor.place)
    editor.session = made["sessionId"]
    assert [(each["category"], each["currentValue"]) for each in made["configOptions"]] == [
        ("mode", "auto"),
        ("model", "test"),
        ("thought_level", "default"),
    ]
    listed = eventually(lambda: editor.updates("config_option_update"))[-1]["configOptions"]
    assert [each["value"] for each in listed[1]["options"]] == ["test", "other"]
    for name, value in ("model", "other"), ("mode", "plan"):
        now = editor.request("session/set_config_option", sessionId=editor.session, configId=name, value=value)
    assert [each["currentValue"] for each in now["configOptions"]] == ["plan", "other", "default"]
    wrong = editor.start("session/set_config_option", sessionId=editor.session, configId="mode", value="yolo")
    assert wrong.result(30)["error"]["code"] == -32602
    editor.prompt("The plan.")
    editor.prompt(tool("write_file", path="made.txt", content=""), prompt="/approve")
    assert (sandbox.project / "made.txt").exists() and sandbox.model.requests[-1]["model"] == "other"
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "auto"
    editor.close()


def test_with_nothing_set_up_it_asks_for_a_login(sandbox):
    url, sandbox.flags = sandbox.model.url, []
    del sandbox.env["OPENAI_API_KEY"]
    editor = AcpEditor(sandbox, capabilities={"auth": {"terminal": True}})
    in_terminal, again = editor.greeting["authMethods"]
    assert (in_terminal["type"], in_terminal["args"]) == ("terminal", ["--set-up"])
    assert editor.begin().result(30)["error"]["code"] == -32000
    assert editor.start("authenticate", methodId=again["id"]).result(30)["error"]["code"] == -32000
    sandbox.configure(f'model = "test"\nbase_url = "{url}"\n')
    editor.request("authenticate", methodId=again["id"])
    editor.prompt()
    assert editor.begin(error(401, "no entry")).result(30)["error"]["code"] == -32000
    editor.close()


def test_a_refusal_drops_its_prompt_and_a_cut_answer_says_so(sandbox):
    editor = AcpEditor(sandbox)
    for finish, reason in ("content_filter", "refusal"), ("length", "max_tokens"), ("stop", "end_turn"):
        run = editor.begin(delta(content="Well", finish=finish) + END, prompt=f"Ends in {finish}.")
        assert run.result(30)["result"] == {"stopReason": reason}
    assert "content_filter" not in sandbox.model.sent() and "Ends in length" in sandbox.model.sent()
    editor.close()


def test_the_effort_is_an_option_and_reasoning_is_a_thought(sandbox):
    editor = AcpEditor(sandbox)
    editor.session = editor.request("session/new", **editor.place)["sessionId"]
    now = editor.request("session/set_config_option", sessionId=editor.session, configId="effort", value="high")
    editor.prompt("<think>Two and two.</think>It is 4.")
    assert now["configOptions"][2]["currentValue"] == sandbox.model.requests[-1]["reasoning_effort"] == "high"
    assert "".join(each["content"]["text"] for each in editor.updates("agent_thought_chunk")) == "Two and two."
