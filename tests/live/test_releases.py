"""These tests run each earlier release itself, and show that today's code keeps both promises towards it."""

import re
import subprocess
import sys

import pytest

from support import daemon, release
from support.daemon import errors, eventually, of_type
from support.editor import PLUGIN, Editor
from support.git import commit_all, tree
from support.model_server import edit, tool

pytestmark = [pytest.mark.live, pytest.mark.parametrize("version", release.COMMITS)]


def blocks(language, folder):
    pages = sorted(folder.glob("*.md"))
    return [each for page in pages for each in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


def test_the_programs_and_settings_in_its_manual_work(sandbox, tmp_path, version):
    docs = release.unpack("docs", tmp_path / "release", version)
    env = {**sandbox.env, "ORCA_DAEMON_MODEL": "m", "ORCA_DAEMON_BASE_URL": sandbox.model.url}
    programs = blocks("python", docs)
    assert len(programs) == 4
    for code in programs:
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=sandbox.project, env=env, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "") and "'error'" not in done.stdout, code
    for text in blocks("toml", docs):
        sandbox.configure(text)
        assert sandbox.run()[-1]["status"] == "completed", text


def store_everything(sandbox, has_commands_and_copies):
    """Has a release store all that it can. Returns the ids of a session in the project, and of one in a copy."""
    sandbox.command("trust")
    editor, in_copy = Editor(sandbox, mode="edit", plugin=(*PLUGIN, "history", "state")), None
    editor.request("orca/config/set", model="chosen")
    editor.handlers["orca/approval"] = lambda _: {"decision": "workspace"}
    if has_commands_and_copies:
        editor.session = in_copy = editor.request("orca/session/new", isolated=True)["sessionId"]
        editor.prompt(tool("write_file", path="work.txt", content="work\n"))
        editor.orca("session/close")
        editor.session = None
    editor.orca("session/configure", mode="edit")
    note = tool("call_tool", name="memory", arguments={"action": "save", "text": "Tests are in t/."})
    steps = tool("read_file", path="a.txt"), edit("a.txt", "one", "1"), note, tool("shell", command="mkdir -p granted")
    assert not any(errors(editor.prompt(*steps, text="Remember 42.")))
    editor.prompt(tool("write_file", path="undone.txt", content="undone\n"))
    (made,) = (each for each in editor.orca("review/list")["changes"] if each["kind"] == "create")
    editor.orca("review/undo", changeIds=[made["changeId"]])
    if has_commands_and_copies:
        editor.prompt(tool("shell", command="sed -i s/one/1/ b.txt; rm c.txt"))
        editor.begin(tool("shell", command="touch ../begun; sleep 60"))
        eventually((sandbox.folder / "begun").exists)
        editor.orca("session/send", text="Queued.", queue=True), editor.orca("session/cancel")
    editor.process.stdin.close(), editor.process.wait(20)
    return editor.session, in_copy


def test_all_that_it_has_stored_opens(sandbox, tmp_path, monkeypatch, version):
    for name in "a.txt", "b.txt", "c.txt":
        sandbox.write(name, "one\r\ntwo\r\n")
    sandbox.write(".orca/config.toml", '[allow]\ncommands = ["touch by-rule"]\n')
    commit_all(sandbox.project)
    before = tree(sandbox.project)
    with monkeypatch.context() as patch:
        patch.setattr(daemon, "COMMAND", release.command(tmp_path / "release", version))
        assert version in sandbox.command("--version").stdout
        session, in_copy = store_everything(sandbox, has_commands_and_copies=version != "0.1.0")

    editor = Editor(sandbox, mode=None, flags=sandbox.flags[:2])
    editor.session, status = session, editor.request("orca/status")
    assert status["model"] == "chosen"
    assert status["trusted"] and not status["warnings"] and editor.orca("session/open")["mode"] == "edit"
    assert [each["text"] for each in editor.orca("memory/list")["items"]] == ["Tests are in t/."]
    if in_copy:  # the first release had no copies, queue or redo
        editor.orca("session/resume")
        eventually(lambda: of_type(editor.events(), "result"))
        assert [each["text"] for each in of_type(editor.events(), "user")] == ["Queued."]
        assert editor.request("orca/session/apply", sessionId=in_copy)["summary"] == "Applied work.txt."
        editor.request("orca/review/undo", sessionId=in_copy)
        assert editor.orca("review/redo")["left"] == [] and (sandbox.project / "undone.txt").read_text() == "undone\n"
    calls = [tool("shell", command=each) for each in ("mkdir -p granted", "touch by-rule")]
    assert errors(editor.prompt(calls)) == [False, False] and not editor.got("orca/approval")
    assert "Remember 42." in sandbox.model.sent()
    assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == []
    assert tree(sandbox.project) == before
