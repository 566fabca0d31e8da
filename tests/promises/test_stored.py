"""These tests show that everything that 0.1.0 stored can still be opened. A release wrote each folder of stored/, so
add folders there, and never change an existing folder.
"""

import json
import shutil
from pathlib import Path

import pytest

from orca_daemon.addons.memory.notes import Notebook
from orca_daemon.fleet.results import Results
from orca_daemon.fleet.tasks import read_tasks
from support.daemon import errors, results
from support.editor import Editor
from support.model_server import tool


@pytest.fixture
def stored(sandbox):
    """Copies the state that 0.1.0 stored into the sandbox, and returns an editor on the stored session. Only the path
    of the project is filled in.
    """
    sandbox.project = sandbox.folder / "project"
    shutil.copytree(Path(__file__).with_name("stored") / "0.1.0", sandbox.folder, dirs_exist_ok=True)
    for path in filter(Path.is_file, sandbox.folder.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"/PROJECT", bytes(sandbox.project)))
    notes = sandbox.home / "memory"
    (notes / "project.md").rename(
        notes / Notebook("workspace", str(sandbox.project), sandbox.launch().folders).path.name
    )
    editor = Editor(sandbox, mode=None)
    (listed,) = editor.request("orca/session/list")["sessions"]
    editor.session = listed["sessionId"]
    assert listed["title"] == "A stored session"
    return editor


def test_a_session_replays_and_goes_on_as_it_would_have(stored, sandbox):
    opened, then = stored.orca("session/open"), json.loads((sandbox.folder / "expected.json").read_bytes())
    assert opened["mode"] == "edit" and opened["usage"] == then["usage"]
    for now, before in zip(opened["events"], then["events"], strict=True):
        assert now | before == now
    steps = tool("write_file", path="seen.txt", content="Known.\n"), tool("read_tool_result", id="c1_3", offset=5000)
    events = stored.prompt(*steps)
    assert errors(events) == [False, False] and results(events)[1]["output"].startswith("5000\n")
    assert sandbox.model.requests[0]["messages"][1:][: len(then["messages"])] == then["messages"]


def test_its_changes_can_be_undone(stored, sandbox):
    assert sorted(each["kind"] for each in stored.orca("review/list")["changes"]) == [
        "create",
        "delete",
        "edit",
        "move",
    ]
    assert stored.orca("review/undo")["conflicts"] == []
    files = {path.name: path.read_bytes() for path in sandbox.project.glob("*.txt")}
    assert files == {"a.txt": b"one\r\ncaf\xe9\r\n", "gone.txt": b"\0\1", "here.txt": b"moved\n", "seen.txt": b"seen\n"}


def test_config_trust_grants_and_notes_still_hold(stored, sandbox):
    assert stored.request("orca/status")["trusted"] and not stored.request("orca/status")["warnings"]
    assert [each["scope"] for each in stored.orca("grant/list")["items"]].count("session") == 1
    assert [each["text"] for each in stored.orca("memory/list")["items"]] == ["Tests are in t/.", "Be brief."]
    calls = [tool("shell", command=each) for each in ("touch granted", "mkdir by-rule", "git push")]
    assert errors(stored.prompt(calls)) == [False, False, True] and not stored.got("orca/approval")
    assert sandbox.model.requests[0]["top_p"] == 0.9


def test_a_finished_task_is_still_finished(stored, sandbox):
    tasks = read_tasks(source := sandbox.folder / "tasks.jsonl")
    assert Results(sandbox.folder / "out", tasks, source).finished(tasks[0]).check_exit_code == 0
