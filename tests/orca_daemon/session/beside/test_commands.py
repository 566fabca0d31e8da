"""These tests cover commands, formatters and auto-save while the user keeps typing."""

import os
import threading

import pytest

from support.beside import READ, TEXT, TYPED, edit, listed, replacing
from support.commands import BOTH_WAYS, paused, rewind, shell
from support.daemon import errors, eventually, of_type, results
from support.editor import Editor
from support.git import commit_all, git
from support.model_server import tool
from support.tools import linux_only


def test_a_command_merges_into_unsaved_text_and_the_next_one_finds_the_disk_as_it_was_left(editor, file, sandbox):
    editor.type(file, "import sys", "import os, sys")
    events = editor.prompt(READ, shell(replacing("save", "store")), shell("cat a.py"), edit())
    assert not any(errors(events)) and results(events)[2]["output"] + "\n" == TEXT.replace("save", "store")
    assert "a.py without the user's unsaved typing" in results(events)[1]["output"]
    assert "by the user or a program" not in sandbox.model.sent(-1)
    undone = editor.orca("review/undo", includeUncertain=True)
    assert undone["conflicts"] == [] and editor.text(file) == TYPED and undone["summary"].endswith("That is unsaved.")


def test_where_they_overlap_the_typing_stays_and_both_are_told(editor, file):
    editor.type(file, "save", "saver")
    events = editor.prompt(shell(replacing("save|load", "other")))
    assert editor.text(file) == TEXT.replace("save", "saver").replace("load", "other")
    assert "typing stays" in results(events)[0]["output"] and "typing stays" in of_type(events, "notice")[0]["message"]


def test_a_save_during_a_command_is_the_users(editor, file, sandbox):
    with paused(editor, sandbox, "true", replacing("save", "store")):
        editor.type(file, "import sys", "import os, sys")
        editor.save(file)
    assert listed(editor) == [("save", "store", False)] and editor.text(file) == TYPED.replace("save", "store")


def test_a_change_that_typing_was_saved_over_is_announced(editor, file, sandbox):
    with paused(editor, sandbox, replacing("save", "store")):
        editor.reload(file)
        editor.type(file, "import sys", "import os, sys")
        editor.save(file)
        editor.orca("status")
    eventually(lambda: editor.got("orca/review/changed"))
    assert listed(editor) == [("save", "store", False)]


def test_a_save_in_mid_command_takes_its_change_in_first_and_meets_no_newer_file(editor, file, sandbox):
    seen = file.stat().st_mtime_ns
    editor.type(file, "import sys", "import os, sys")
    with paused(editor, sandbox, replacing("save", "store")):
        assert editor.request("orca/editor/willSave", uri=file.as_uri()) == {"isMerged": True}
        assert editor.text(file) == TYPED.replace("save", "store") and file.stat().st_mtime_ns == seen
        editor.save(file)
    assert listed(editor) == [("save", "store", False)]


def test_a_command_waits_for_a_save_that_has_been_announced(editor, file):
    editor.type(file, "import sys", "import os, sys")

    def announce(_):
        editor.request("orca/editor/willSave", uri=file.as_uri())
        threading.Timer(0.3, editor.save, [file]).start()
        return shell(replacing("save", "store"))

    editor.prompt(announce)
    assert file.read_text() == TYPED.replace("save", "store")


def test_the_model_is_told_if_a_save_may_have_hidden_its_commands_write(editor, file, sandbox):
    editor.type(file, "import sys", "import os, sys")
    with paused(editor, sandbox, replacing("save", "store")):
        editor.save(file)
        editor.orca("status")
    assert "check whether" in sandbox.model.sent() and "store" not in file.read_text()


def test_a_change_by_another_program_still_gets_the_editors_warning(editor, file):
    editor.type(file, "import sys", "import os, sys")
    editor.prompt(shell("touch other"))
    file.write_text("theirs\n")
    assert (
        editor.request("orca/editor/willSave", uri=file.as_uri()) == {"isMerged": False} and editor.text(file) == TYPED
    )


@pytest.mark.parametrize("message", ["early", "late", "never"])
def test_an_auto_save_is_never_taken_for_an_outside_change(editor, file, message):
    editor.prompt(READ)
    for number in range(6):
        editor.type(file, "import ", f"import a{number}, ")
        saved = editor.text(file)
        if message == "early":
            editor.save(file)
        editor.type(file, "import ", f"import b{number}, ")
        file.write_text(saved)
        if message == "late":
            editor.notify("textDocument/didSave", textDocument={"uri": file.as_uri()})
        assert errors(editor.prompt(edit("    pass", f"    n{number}\n    pass"))) == [False]
        assert file.read_text() == saved and f"n{number}" in editor.text(file)


def test_the_disk_is_not_written_under_a_buffer_whose_editor_fails_to_save(editor, file):
    editor.handlers["orca/editor/save"] = lambda params: {"saved": False}
    events = editor.prompt(READ, edit(), shell("cat a.py"))
    assert (
        file.read_text() == TEXT and "verify" in editor.text(file) and "disk is behind" in results(events)[2]["output"]
    )


def test_an_editor_that_reloads_by_itself_is_only_told(sandbox, file):
    editor = Editor(sandbox, plugin=("approval", "save", "reloads"))
    editor.open(file)
    events = editor.prompt(shell(replacing("save", "store")))
    assert editor.text(file) == TEXT and of_type(events, "file_changed")[0]["path"] == str(file)
    editor.type(file, "import sys", "import os, sys")  # before it has reloaded
    assert errors(editor.prompt(READ, edit())) == [False, False]
    assert editor.text(file) == TYPED.replace("save", "store").replace("check", "verify")


@pytest.mark.parametrize(
    "formatted", ['f(a, {"k": 1})', 'f(\n        a,\n        {"k": 1},\n    )', 'f(a, { "k": 1 });']
)
def test_undo_outlives_a_formatter(editor, file, formatted):
    editor.prompt(READ, edit("    return", "    f(a,{'k':1})\n    return"))
    editor.type(file, "f(a,{'k':1})", formatted)
    assert editor.orca("review/undo")["conflicts"] == [] and editor.text(file) == TEXT


def test_a_change_that_was_typed_over_shows_its_old_text_and_can_be_forced(editor, file):
    editor.prompt(READ, edit())
    editor.type(file, "verify", "very_own")
    assert editor.orca("review/original", uri=file.as_uri())["text"] == TEXT
    assert len(editor.orca("review/undo")["conflicts"]) == 1 and not editor.orca("review/list")["canRedo"]
    assert editor.orca("review/undo", force=True)["conflicts"] == [] and editor.text(file) == TEXT
    editor.orca("review/redo")
    assert listed(editor) == [("check", "very_own", True)]


@pytest.mark.parametrize(
    ("old", "new"), [("check", "verify"), ("    debug(path)\n", ""), ("    return", "    x\n    return")]
)
@pytest.mark.parametrize(("away", "back"), [("stash", "stash pop"), ("checkout other", "checkout main")])
def test_a_change_is_dormant_while_its_text_is_away(sandbox, file, old, new, away, back):
    git(sandbox.project, "branch", "other")
    editor = Editor(sandbox)
    editor.prompt(READ, edit(old, new))
    changes = listed(editor)
    if "checkout" in away:
        commit_all(sandbox.project)
        changes = []  # what is committed counts as kept
    git(sandbox.project, *away.split())
    assert listed(editor) == []
    assert "not there now" in editor.orca("session/previewRewind", keepPrompts=0)["notUndone"][0]
    editor.orca("review/undo"), editor.orca("session/close")
    git(sandbox.project, *back.split())
    file.write_text(file.read_text().replace("import sys", "import os, sys"))
    assert listed(editor) == changes and rewind(editor)["conflicts"] == [] and file.read_text() == TYPED


@pytest.mark.parametrize("place", ["    debug", "    return"], ids=["put back", "moved"])
def test_a_line_that_is_cut_and_pasted_keeps_its_change(editor, file, place):
    editor.prompt(READ, edit())
    editor.type(file, "    verify(path)\n", "")
    if place == "    debug":
        listed(editor)
    editor.type(file, place, f"    verify(path)\n{place}")
    assert listed(editor) == [("check", "verify", False)]
    assert editor.orca("review/undo")["conflicts"] == [] and "verify" not in editor.text(file)


def test_the_users_own_twin_of_an_undone_line_is_not_taken_for_it(editor, file):
    editor.prompt(READ, edit("    return", "    log()\n    return"))
    editor.type(file, "    log()\n", "")
    assert listed(editor) == []
    editor.type(file, "    pass", "    log()\n    pass")
    assert listed(editor) == []


def test_a_deleted_file_shows_its_old_text_and_comes_back_under_unsaved_typing(editor, file):
    editor.type(file, "import sys", "import os, sys")
    seen = os.stat(file).st_mtime_ns
    editor.prompt(shell("rm a.py"))
    assert editor.orca("review/original", uri=file.as_uri())["text"] == TEXT
    assert editor.orca("review/undo")["conflicts"] == [] and (file.read_text(), editor.text(file)) == (TEXT, TYPED)
    editor.request("orca/editor/willSave", uri=file.as_uri())
    assert os.stat(file).st_mtime_ns == seen


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_typing_at_the_end_of_a_line_stays_on_it_when_an_edit_adds_a_line_below(sandbox, ending):
    file, editor = sandbox.write("a.py", TEXT.replace("\n", ending)), Editor(sandbox)
    editor.open(file, TEXT.replace("\n", ending))

    def typed_meanwhile(request):
        editor.type(file, "check(path)", "check(path)  # mine")
        editor.orca("status")
        return edit(new="check(path)\n    log(path)")

    assert not any(errors(editor.prompt(READ, typed_meanwhile)))
    expected = TEXT.replace("check(path)", "check(path)  # mine\n    log(path)")
    assert editor.text(file) == expected.replace("\n", ending)
    editor.prompt(READ, edit("  # mine", "\n    # mine"))  # a line that the model has seen is split where it says
    assert editor.text(file) == expected.replace("  # mine", "\n    # mine").replace("\n", ending)


def test_a_created_file_is_undone_after_a_formatter_has_put_each_statement_on_its_own_line(editor, sandbox):
    editor.prompt(tool("write_file", path="a.css", content="body{margin:0;top:0}\na{color:red;}\n"))
    made = sandbox.write("a.css", "body {\n  margin: 0;\n  top: 0;\n}\n\na {\n  color: red;\n}\n")
    assert editor.orca("review/undo")["conflicts"] == [] and not made.exists()


def test_a_file_that_had_diverged_before_a_command_is_left_to_the_editors_warning(editor, file):
    editor.type(file, "import sys", "import os, sys")
    file.write_text(TEXT.replace("save", "theirs"))
    editor.prompt(shell("touch other"))
    assert editor.text(file) == TYPED and "theirs" in file.read_text()


@linux_only
@BOTH_WAYS
def test_a_save_waits_for_a_command_that_is_still_writing_the_file(sandbox, file, mode):
    editor = Editor(sandbox, mode=mode)
    editor.open(file), editor.type(file, "import sys", "import os, sys")
    with paused(editor, sandbox, "exec 3> a.py; git show HEAD:a.py | head -2 >&3", "git show HEAD:a.py | tail +3 >&3"):
        assert editor.request("orca/editor/willSave", uri=file.as_uri()) == {"isMerged": False}
        assert editor.text(file) == TYPED
    assert editor.request("orca/editor/willSave", uri=file.as_uri()) == {"isMerged": True}
    assert (editor.text(file), file.read_text()) == (TYPED, TEXT)
