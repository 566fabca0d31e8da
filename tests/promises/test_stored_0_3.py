"""These tests show that the journals and sessions of 0.3.0 open in full, with who made each change, what undos
replaced, and what a trim kept.
"""

from hashlib import sha256
from pathlib import Path

import pytest

from support import samples
from support.editor import Editor
from support.model_server import tool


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


def test_a_trimmed_session_goes_on_with_the_users_words_and_its_files(sandbox):
    sandbox.project = sandbox.folder / "project"
    samples.unpack(Path(__file__).with_name("stored") / "0.3.0" / "trimmed.json", sandbox.folder)
    sandbox.run(tool("write_file", path="a.txt", content="Known.\n"), flags=["--continue"])
    assert all(each in sandbox.model.sent(0) for each in ("Keep the tabs.", "And the spaces.", "The notes.", "2|two"))
    assert (sandbox.project / "a.txt").read_text() == "Known.\n"


def test_comments_open_with_their_replies_and_reasons(sandbox):
    sandbox.project = sandbox.folder / "project"
    samples.unpack(Path(__file__).with_name("stored") / "0.3.0" / "comments.json", sandbox.folder)
    (folder := sandbox.home / "comments/ROOT").rename(folder.with_name(sha256(bytes(sandbox.project)).hexdigest()[:16]))
    editor = Editor(sandbox)
    (editor.session,) = (each["sessionId"] for each in editor.request("orca/session/list")["sessions"])
    assert [(each["place"], each["shownText"], each["reply"]) for each in editor.orca("comment/list")["comments"]] == [
        ("a.txt:1", "Sent.", "A reply."),
        ("a.txt:2", "Undone, because: Words.", None),
        ("a.txt:3", "A finding.", None),
    ]
