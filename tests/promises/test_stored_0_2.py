"""These tests show that the formats that 0.2.0 added can be opened in full, and that 0.1.0 refuses them without
harm.
"""

import subprocess
from pathlib import Path

import pytest

from orca_daemon.mcp.choices import Choices, Chosen
from support import release, samples
from support.daemon import eventually, of_type
from support.editor import Editor, Wire
from support.git import tree


@pytest.fixture
def project(sandbox):
    sandbox.project = sandbox.folder / "project"
    samples.unpack(Path(__file__).with_name("stored") / "0.2.0" / "files.json", sandbox.folder)
    (sandbox.project / "b.txt").chmod(0o755)  # a sample keeps no modes
    return sandbox.project


def ids(wire):
    return {each["title"]: each["sessionId"] for each in wire.request("orca/session/list")["sessions"]}


def opened(sandbox, title):
    editor = Editor(sandbox)
    editor.session = ids(editor)[title]
    return editor


def test_what_commands_did_can_be_redone_and_rewound(sandbox, project):
    editor = opened(sandbox, "In place")
    assert editor.orca("review/redo")["left"] == [] and (project / "undone.txt").read_text() == "undone\n"
    rewound = editor.orca("session/rewind", keepPrompts=0, undoFiles=True)
    assert rewound["conflicts"] == [] and "later" in rewound["notUndone"][0]
    assert tree(project) == {
        "a.txt": (b"one\r\ntwo\r\n", False),
        "b.txt": (b"one\r\ntwo\r\n", False),
        "c.txt": (b"applied\r\ntwo\r\n", False),
        "large.txt": (b"x" * 65_000 + b"\n", False),
    }


def test_a_queued_prompt_still_waits(sandbox, project):
    editor = opened(sandbox, "In place")
    editor.orca("session/open"), editor.orca("session/resume")
    eventually(lambda: [each["text"] for each in of_type(editor.events(), "user")] == ["Queued."])


def test_the_rest_of_a_copys_work_can_be_applied_and_all_of_it_undone(sandbox, project):
    editor = opened(sandbox, "In a copy")
    assert editor.orca("session/apply")["summary"] == "Applied work.txt."
    assert (project / "work.txt").read_text() == "waiting\n"
    assert editor.orca("review/undo")["conflicts"] == [] and (project / "c.txt").read_bytes() == b"one\r\ntwo\r\n"


def test_choices_about_mcp_servers_still_hold(sandbox, project, monkeypatch):
    assert Choices(str(project), sandbox.launch().folders).read(pytest.fail) == Chosen(
        ["unwanted"], {"region": "north"}
    )


def test_the_release_before_says_that_they_are_newer_and_changes_nothing(sandbox, project, tmp_path):
    before, env = (tree(sandbox.home), tree(project)), sandbox.env
    argv = [release.command(tmp_path / "release"), "serve", *sandbox.flags]
    with subprocess.Popen(argv, cwd=project, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        wire = Wire(sandbox, process=process)
        assert wire.request("initialize", rootUri=project.as_uri(), capabilities={})["serverInfo"]["version"] == "0.1.0"
        wire.notify("initialized")
        sessions = ids(wire)
        assert "format 2" in wire.refusal("orca/session/open", sessionId=sessions["In a copy"])["message"]
        assert "format 2" in wire.refusal("orca/review/undo", sessionId=sessions["In place"])["message"]
        process.stdin.close()
        process.wait(20)
    assert (tree(sandbox.home), tree(project)) == before
