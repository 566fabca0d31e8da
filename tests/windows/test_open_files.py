"""These tests cover files that another program holds open, which Windows lets nobody replace, move or delete."""

import os
import threading

from harness import atomic
from support.daemon import errors, results
from support.editor import Editor
from support.model_server import edit, tool

READ = tool("read_file", path="a.txt")


def test_a_file_that_is_held_open_is_edited_in_place_and_undone(sandbox):
    file, editor = sandbox.write("a.txt", "old\n"), Editor(sandbox)
    with file.open("rb", buffering=0) as held:
        assert errors(editor.prompt(READ, edit("a.txt", "old", "newer"))) == [False, False]
        assert held.read() == b"newer\n"
        assert editor.orca("review/undo")["conflicts"] == []
    assert file.read_bytes() == b"old\n" and os.listdir(sandbox.project) == ["a.txt"]


def test_a_file_that_is_held_open_is_neither_moved_nor_deleted(sandbox):
    file, editor = sandbox.write("a.txt", "old\n"), Editor(sandbox)
    with file.open("rb"):
        events = editor.prompt(READ, tool("move_file", path="a.txt", to="b.txt"), tool("delete_file", path="a.txt"))
    assert errors(events) == [False, True, True]
    for refusal in results(events)[1:]:
        assert "Nothing changed" in refusal["output"]
    assert os.listdir(sandbox.project) == ["a.txt"] and editor.orca("review/list")["changes"] == []


def test_a_move_replaces_nothing(sandbox):
    first, second = sandbox.write("a.txt", "a"), sandbox.write("b.txt", "b")
    assert errors(sandbox.run(READ, tool("move_file", path="a.txt", to="B.TXT"))) == [False, True]
    assert (first.read_text(), second.read_text()) == ("a", "b")


def test_our_own_file_is_replaced_once_its_reader_lets_go(tmp_path):
    (file := tmp_path / "state.json").write_bytes(b"old")
    threading.Timer(0.2, file.open("rb").close).start()
    atomic.write(file, b"new")
    assert file.read_bytes() == b"new"


def test_a_session_is_locked_while_it_is_open_and_can_be_read_and_deleted(sandbox):
    editor = Editor(sandbox)
    editor.prompt("Remembered.")
    assert "Remembered." in sandbox.command("sessions", "--export", editor.session).stdout
    assert "open" in Editor(sandbox).refusal("orca/session/open", sessionId=editor.session)["message"]
    editor.orca("session/delete")
    assert list(sandbox.home.rglob(f"*{editor.session}*")) == []
