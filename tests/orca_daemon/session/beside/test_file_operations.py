"""These tests cover files that the user and commands make, rename and delete."""

import os

import pytest

from support.beside import READ, TEXT, TYPED, edit, listed, replacing
from support.commands import notices, paused, rows, shell
from support.daemon import errors, of_type, results
from support.editor import Editor
from support.model_server import tool


@pytest.mark.parametrize(
    ("command", "told"), [("mv a.py b.py", "a.py was moved to b.py"), ("rm a.py", "a.py was deleted")]
)
def test_both_hear_of_unsaved_typing_whose_file_a_command_took_away(editor, file, command, told):
    editor.type(file, "import sys", "import os, sys")
    events = editor.prompt(shell(command))
    assert f"{told}. Unsaved typing" in of_type(events, "notice")[0]["message"] in results(events)[0]["output"]
    assert editor.text(file) == TYPED


def test_both_hear_of_a_file_that_was_saved_again_after_a_command_moved_it(editor, file, sandbox):
    editor.type(file, "import sys", "import os, sys")
    with paused(editor, sandbox, "mv a.py b.py"):
        editor.request("orca/editor/willSave", uri=file.as_uri())
        editor.save(file)
        editor.orca("status")
    assert "a.py was deleted. Unsaved typing" in of_type(editor.events(), "notice")[0]["message"]
    assert (file.read_text(), file.with_name("b.py").read_text()) == (TYPED, TEXT)


def test_undoing_every_row_takes_back_an_edit_of_a_file_that_was_then_deleted(editor, file):
    editor.close(file)
    editor.prompt(READ, edit(), shell("rm a.py"))
    (row,) = editor.orca("review/list")["changes"]
    assert editor.orca("review/undo", changeIds=[row["changeId"]])["conflicts"] == []
    assert file.read_text() == TEXT and listed(editor) == []


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(("old", "new", "then"), [("in/a.py", "in/b.py", "in/b.py"), ("in", "out", "out/a.py")])
def test_changes_go_with_a_file_or_folder_that_the_user_renames(sandbox, old, new, then, is_stored):
    sandbox.write("in/a.py", TEXT)
    sandbox.write("inner.py", TEXT)
    editor, project = Editor(sandbox), sandbox.project
    editor.prompt(shell("perl -pi -e s/check/verify/ in/a.py inner.py"))
    author = editor.session_id()
    if is_stored:
        editor.orca("session/close")
    looking = {"sessionId": editor.request("orca/session/new")["sessionId"], "all": True}
    assert len(editor.request("orca/review/list", **looking)["changes"]) == 2
    (project / old).rename(project / new)
    editor.notify(
        "workspace/didRenameFiles", files=[{"oldUri": (project / old).as_uri(), "newUri": (project / new).as_uri()}]
    )
    rows = editor.request("orca/review/list", **looking)["changes"]
    assert {(each["uri"], each["conflict"]) for each in rows} == {
        ((project / name).as_uri(), False) for name in (then, "inner.py")
    }
    assert editor.request("orca/review/undo", sessionId=author, includeUncertain=True)["conflicts"] == []
    assert (project / then).read_text() == (project / "inner.py").read_text() == TEXT


def test_a_save_that_is_reported_after_its_close_is_the_users(editor, file, sandbox):
    with paused(editor, sandbox, "true"):
        editor.type(file, "import sys", "import os, sys")
        editor.orca("status")
        file.write_text(TYPED)
        editor.close(file)
        editor.notify("textDocument/didSave", textDocument={"uri": file.as_uri()})
        editor.orca("status")
    assert listed(editor) == []


def test_what_the_user_does_to_files_in_the_editor_during_a_command_is_never_undone(editor, file, sandbox):
    replaced, old, gone = (sandbox.write(name, f"{name}\n") for name in ("replaced.txt", "old/b.txt", "gone.txt"))
    with paused(editor, sandbox, "touch made"):
        replaced.write_text("new text\n")  # the editor is quicker than its messages
        editor.open(replaced, "replaced.txt\n")
        editor.type(replaced, "replaced.txt", "new text")
        editor.notify("textDocument/didSave", textDocument={"uri": replaced.as_uri()})
        editor.close(replaced)
        new = old.parent.rename(sandbox.project / "new")
        editor.notify("workspace/didRenameFiles", files=[{"oldUri": old.parent.as_uri(), "newUri": new.as_uri()}])
        editor.notify("workspace/didCreateFiles", files=[{"uri": sandbox.write("mine.txt", "mine\n").as_uri()}])
        gone.unlink()
        editor.notify("workspace/didDeleteFiles", files=[{"uri": gone.as_uri()}])
        editor.orca("status")
    assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == []
    assert sorted(os.listdir(sandbox.project)) == [".git", "a.py", "mine.txt", "new", "replaced.txt"]
    assert replaced.read_text() == "new text\n"
    editor.prompt(shell("echo more >> mine.txt"))
    assert editor.orca("review/undo")["conflicts"] == [] and (sandbox.project / "mine.txt").read_text() == "mine\n"


@pytest.mark.parametrize(("old", "new"), [("a.py", "b.py"), ("in", "out")])
def test_a_file_that_the_user_renames_and_types_in_during_a_command_stays_theirs(editor, file, sandbox, old, new):
    inner, project = sandbox.write("in/a.py", TEXT), sandbox.project
    editor.close(file)
    with paused(editor, sandbox, replacing("save", "store")):
        (project / old).rename(project / new)
        renamed = project / new if old == "a.py" else project / new / inner.name
        editor.notify(
            "workspace/didRenameFiles", files=[{"oldUri": (project / old).as_uri(), "newUri": (project / new).as_uri()}]
        )
        editor.orca("status"), editor.open(renamed), editor.orca("status")
        editor.type(renamed, "    pass\n", "    pass\n# appended\n"), editor.save(renamed), editor.orca("status")
    assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == []
    assert editor.text(renamed) == renamed.read_text() == f"{TEXT}# appended\n" and not (project / old).exists()


def test_a_file_that_the_user_made_during_a_run_is_not_cleaned_away_for_good(editor, sandbox):
    with paused(editor, sandbox, "true", "git clean -fdq"):
        editor.notify("workspace/didCreateFiles", files=[{"uri": (made := sandbox.write("fresh.py", "")).as_uri()}])
        editor.open(made), editor.orca("status"), editor.type(made, "", "mine = 1\n"), editor.save(made)
        editor.close(made), editor.orca("status")
    assert "Typing in fresh.py was changed or removed" in notices(editor) and rows(editor) == [
        ("delete", "fresh.py"),
        ("typing", "fresh.py"),
    ]
    editor.orca("review/undo", includeUncertain=True)
    assert made.read_text() == "mine = 1\n" and rows(editor) == []


@pytest.mark.parametrize("removal", [shell("rm made.py"), tool("delete_file", path="made.py")])
@pytest.mark.parametrize("mine", ["", "mine = 2\n"])
def test_a_file_that_came_and_went_is_listed_if_the_users_text_went_with_it(editor, sandbox, removal, mine):
    editor.prompt(tool("write_file", path="made.py", content="a = 1\n"))
    made = sandbox.write("made.py", f"a = 1\n{mine}")
    assert not any(errors(editor.prompt(tool("read_file", path="made.py"), removal)))
    ids = [each["changeId"] for each in editor.orca("review/list")["changes"]]
    assert len(ids) == (1 if mine else 0) and editor.orca("review/undo", changeIds=ids)["conflicts"] == []
    assert made.read_text() == mine if mine else not made.exists()
