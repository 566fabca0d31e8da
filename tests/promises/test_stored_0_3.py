"""These tests show that the journals of 0.3.0 open in full, with who made each change and what undos replaced."""

from pathlib import Path

import pytest

from support import samples
from support.editor import Editor


@pytest.fixture
def editor(sandbox):
    sandbox.project = sandbox.folder / "project"
    samples.unpack(Path(__file__).with_name("stored") / "0.3.0" / "files.json", sandbox.folder)
    (sandbox.project / "b.txt").chmod(0o755)  # a sample keeps no modes
    editor = Editor(sandbox)
    (editor.session,) = (
        each["sessionId"] for each in editor.request("orca/session/list")["sessions"] if each["title"] == "In place"
    )
    return editor


def test_an_uncertain_change_stays_until_it_is_asked_for(sandbox, editor):
    assert "unsure.txt" in [each["label"] for each in editor.orca("review/undo")["uncertain"]]
    assert (sandbox.project / "unsure.txt").exists()
    editor.orca("session/rewind", keepPrompts=0, undoFiles=True, includeUncertain=True)
    assert not (sandbox.project / "unsure.txt").exists()
    assert (sandbox.project / "a.txt").read_bytes() == b"one\r\ntwo\r\n"


def test_an_ignored_file_is_undone_by_name(sandbox, editor):
    (row,) = (each for each in editor.orca("review/list")["changes"] if each["uri"].endswith("app.db"))
    assert not row["undoneWithAll"]
    editor.orca("review/undo", changeIds=[row["changeId"]])
    assert (sandbox.project / "app.db").read_text() == "rows\n"


def test_what_an_undo_replaced_is_listed_and_can_be_redone(sandbox, editor):
    assert "undone.txt" in str(editor.orca("review/undone"))
    assert editor.orca("review/redo")["left"] == [] and (sandbox.project / "undone.txt").read_text() == "undone\n"
