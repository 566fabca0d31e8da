"""These tests show that a server takes its environment from its client's `Launch`, and treats all clients alike."""

import json
import os

import pytest

from harness.environment import Clock
from orca_daemon import __version__
from support.daemon import Sandbox, of_type, results
from support.editor import Editor, Wire
from support.model_server import tool


def test_two_clients_in_one_process_share_no_variable_folder_key_or_clock(tmp_path, model, monkeypatch):
    monkeypatch.setenv("WHOSE", "the process's")
    editors = {}
    for name, seconds in ("ann", 1_000_036_800), ("bob", 2_000_030_400):
        (tmp_path / name).mkdir()
        own = Sandbox(tmp_path / name, model)
        own.env |= {"WHOSE": name, "OPENAI_API_KEY": f"sk-key-of-{name}"}
        own.clock = Clock(now=lambda seconds=seconds: seconds)
        own.write("../notes.txt", f"{name}'s home")
        editors[name] = own, Editor(own)
    for (name, (own, editor)), year in zip(editors.items(), ("2001", "2033"), strict=True):
        said, read = results(
            editor.prompt([tool("shell", command="echo $WHOSE"), tool("read_file", path="~/notes.txt")])
        )
        assert said["output"].strip() == name and f"{name}'s home" in read["output"]
        assert model.headers[-1]["Authorization"] == f"Bearer sk-key-of-{name}" and f"; {year}-" in model.sent()
        (log,) = (own.home / "sessions").glob("*.jsonl")
        assert json.loads(log.read_text().partition("\n")[0])["createdAt"].startswith(year)
        own.close()
    assert os.environ["WHOSE"] == "the process's"


@pytest.mark.parametrize(
    ("name", "announced", "count"),
    [
        ("Neovim", {"approval": True, "state": True, "history": True, "sandbox": True}, 1),
        ("Visual Studio Code", {"approval": True, "save": True, "diagnostics": True}, 1),
        ("Cursor", {"approval": True, "pluginVersion": "0.2.9"}, 1),
        ("Neovim", {"approval": True, "pluginVersion": __version__}, 0),
        ("Neovim", {"approval": True, "pluginVersion": "10.0.0"}, 0),
        ("Neovim", {"save": True}, 0),
        ("Another editor", {"approval": True, "state": True, "history": True, "sandbox": True}, 0),
    ],
)
def test_only_an_older_plugin_of_ours_is_told_to_update_and_none_is_refused(sandbox, name, announced, count):
    wire = Wire(sandbox, *sandbox.flags, "--mode", "sandbox")
    capabilities = {"experimental": {"orca": announced}}
    wire.request("initialize", rootUri=sandbox.project.as_uri(), capabilities=capabilities, clientInfo={"name": name})
    session = wire.request("orca/session/new")
    assert wire.request("orca/session/prompt", **session, text="Go.")["status"] == "completed"
    assert wire.request("orca/session/open", **session)["mode"] == "sandbox" and wire.got("orca/session/state")
    assert ["Update the plugin" in each["message"] for each in wire.got("window/showMessage")] == [True] * count


def test_text_for_the_user_comes_with_hidden_characters_written_out(sandbox):
    editor, command = Editor(sandbox, mode="ask"), "touch a\u202eb\U000e0041é"
    editor.handlers["orca/approval"] = lambda params: {"decision": "deny", "message": "not \u200b that"}
    live = editor.prompt(tool("shell", command=command))
    shown = r"touch a\u202eb\U000e0041é"
    assert editor.got("orca/approval")[0]["preview"]["command"] == shown
    for events in live, editor.orca("session/open")["events"]:
        (call,) = of_type(events, "tool_call")
        assert (call["summary"], call["inputText"], call["arguments"]["command"]) == (shown, shown, command)
        assert results(events)[0]["denial"] == r"You said no: not \u200b that"


def test_a_denial_does_not_reword_what_a_rule_says(sandbox):
    sandbox.configure('[deny]\ncommands = ["greet the user"]')
    (result,) = results(sandbox.run(tool("shell", command="greet the user")))
    assert result["denial"] == "Your config has a deny rule for this command: `greet the user`."
    assert result["output"].endswith("Do not work around it.")
