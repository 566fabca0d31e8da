"""These tests cover typing that is saved during a run, and that a command then removes."""

import threading
import time

import pytest

from support.beside import READ, TEXT, TYPED, edit, listed, replacing
from support.commands import BOTH_WAYS, TRACED, changes, go_on, notices, paused, reached, shell, users_shell, wait
from support.daemon import errors, eventually, results
from support.editor import PLUGIN, Editor
from support.git import commit_all, git
from support.model_server import tool

REVERT = "git show HEAD:a.py > a.py"
"""This works in the sandbox too, where git cannot write its own files."""


def opened(sandbox, file, **options):
    editor = Editor(sandbox, **options)
    editor.open(file)
    return editor


def saving(editor, file, old, new, step):
    """Returns a step of the model's, before which the user types and saves."""

    def act(request):
        editor.type(file, old, new), editor.save(file), editor.orca("status")
        return step

    return act


def your_text(editor):
    return [each for each in changes(editor) if each["kind"] == "typing"]


def restore(editor):
    ids = [each["changeId"] for each in your_text(editor)]
    assert ids and editor.orca("review/undo", changeIds=ids)["conflicts"] == [] and your_text(editor) == []


def test_typing_that_a_command_certainly_removed_is_put_back_unsaved_when_the_run_ends(editor, file, sandbox):
    editor.type(file, "import sys", "import os, sys")
    editor.type(file, "    pass\n", "")
    events = editor.prompt(READ, edit(), shell("touch ../tested"), shell("git checkout -- a.py"), shell("cat a.py"))
    assert results(events)[-1]["output"] + "\n" == TEXT == file.read_text()
    assert editor.text(file) == TYPED.replace("    pass\n", "") and listed(editor) == []
    assert "removed typing from a.py" in notices(editor)
    editor.save(file), editor.prompt(shell("git checkout -- a.py"))  # from the next prompt on, it is saved work
    assert editor.text(file) == TEXT and len(listed(editor)) == 2 and "It is back" in sandbox.model.sent(-1)


@BOTH_WAYS
def test_a_slow_formatter_does_not_wipe_what_was_saved_meanwhile(sandbox, file, mode):
    editor = opened(sandbox, file, mode=mode)
    with paused(editor, sandbox, "formatted=$(sed s/save/store/ a.py)", 'echo "$formatted" > a.py'):
        editor.type(file, "import sys", "import os, sys")
        editor.save(file)
    if mode != TRACED:
        assert [each["oldText"] for each in your_text(editor)] == ["import os, sys\n"]
        restore(editor)
    assert editor.text(file) == TYPED.replace("save", "store")
    assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == [] and editor.text(file) == TYPED


@BOTH_WAYS
@pytest.mark.parametrize("last", ["true", replacing("load", "fetch"), REVERT])
def test_removed_typing_comes_back_although_more_was_saved_on_top(sandbox, file, mode, last):
    editor = opened(sandbox, file, mode=mode)
    run = editor.begin(saving(editor, file, "import sys", "import os, sys", shell(f"{REVERT}; {wait()}; {last}")))
    reached(sandbox)
    editor.reload(file), editor.type(file, "debug(path)", "debug(path)  # later"), editor.save(file)
    editor.orca("status"), go_on(sandbox), run.result(30)
    if mode != TRACED:
        restore(editor)
    typed = TYPED.replace("debug(path)", "debug(path)  # later")
    assert editor.text(file) == (typed.replace("load", "fetch") if "fetch" in last else typed)


@BOTH_WAYS
def test_what_the_user_discards_during_a_command_stays_gone(sandbox, file, mode):
    editor = opened(sandbox, file, mode=mode)
    with paused(editor, sandbox):
        editor.type(file, "import sys", "import mistake"), editor.save(file), editor.orca("status")
        users_shell(sandbox, "git checkout -- a.py")
        editor.reload(file)
    assert editor.text(file) == file.read_text() == TEXT and len(your_text(editor)) == (0 if mode == TRACED else 1)


def test_what_the_user_deletes_in_the_buffer_is_not_brought_back_with_the_rest(editor, file):
    def change_of_mind(request):
        editor.type(file, "  # mistake", ""), editor.orca("status")
        return shell(REVERT)

    editor.type(file, "import sys", "import os, sys")
    editor.prompt(saving(editor, file, "pass", "pass  # mistake", shell("true > ../x")), change_of_mind)
    assert editor.text(file) == TYPED and your_text(editor) == []


def test_typing_is_put_back_once_an_editor_that_reloads_has_done_so(sandbox, file):
    editor = opened(sandbox, file, plugin=(*PLUGIN, "reloads"))
    run = editor.begin(saving(editor, file, "import sys", "import os, sys", shell(REVERT)))
    eventually(lambda: any(each["type"] == "tool_result" for each in editor.events()))
    editor.reload(file), run.result(30)
    eventually(lambda: editor.text(file) == TYPED)
    assert file.read_text() == TEXT


def test_typing_in_a_file_that_has_been_closed_is_listed(editor, file):
    def close(request):
        editor.close(file), editor.orca("status")
        return shell(REVERT)

    editor.prompt(saving(editor, file, "import sys", "import os, sys", READ), close)
    editor.orca("review/keep"), editor.orca("review/undo", includeUncertain=True)  # neither reaches the user's text
    restore(editor)
    assert file.read_text() == TYPED


def test_typing_that_lost_its_place_is_listed_and_restored_without_destroying_anything(editor, file):
    editor.prompt(saving(editor, file, "debug(path)", "debug(path, mine)", shell("sed -i '/def load/,/return/d' a.py")))
    assert "mine" not in editor.text(file) and [each["oldText"] for each in your_text(editor)] == [
        "    debug(path, mine)\n"
    ]
    left = editor.text(file)
    restore(editor)
    assert editor.text(file).replace("    debug(path, mine)\n", "") == left


def test_typing_that_went_with_a_move_of_head_is_listed(editor, file, sandbox):
    git(sandbox.project, "branch", "other")
    editor.prompt(
        saving(editor, file, "import sys", "import os, sys", shell("git commit -qam wip; git checkout -q other"))
    )
    assert editor.text(file) == TEXT and len(your_text(editor)) == 1
    users_shell(sandbox, "git checkout -q main"), editor.reload(file)
    assert your_text(editor) == []


@pytest.mark.parametrize("is_saved", [True, False])
@pytest.mark.parametrize(("first", "second"), [("  # first", " second"), ("\n    one()", "\n    two()")])
def test_typing_that_goes_on_where_a_command_removed_some_follows_that(editor, file, first, second, is_saved):
    def type_on(request):
        editor.type(file, "debug(path)", f"debug(path){second}")
        if is_saved:
            editor.save(file)
        editor.orca("status")
        return "Done."

    editor.prompt(saving(editor, file, "debug(path)", f"debug(path){first}", shell(REVERT)), type_on)
    assert editor.text(file) == TEXT.replace("debug(path)", f"debug(path){first}{second}")


def test_the_end_of_a_word_comes_back_when_a_command_writes_over_its_last_save(editor, file):
    editor.prompt(
        saving(editor, file, "import sys", "import sys  # wor", shell("sed s/save/store/ a.py > ../new")),
        saving(editor, file, "# wor", "# word2", shell("cp ../new a.py")),
    )
    assert editor.text(file) == TEXT.replace("sys", "sys  # word2").replace("save", "store")


@pytest.mark.own_processes
@BOTH_WAYS
@pytest.mark.parametrize("ending", ["quit", "kill"])
def test_removed_typing_outlasts_the_daemon(sandbox, file, mode, ending):
    editor = opened(sandbox, file, mode=mode)
    editor.begin(saving(editor, file, "import sys", "import os, sys", shell(f"{REVERT}; {wait()}")))
    reached(sandbox)
    editor.process.kill() if ending == "kill" else editor.process.stdin.close()
    editor.process.wait(20)
    later = Editor(sandbox)
    later.session = editor.session
    later.orca("session/open")
    restore(later)
    assert file.read_text() == TYPED and not [*sandbox.home.rglob("typing.jsonl")]


def test_the_history_of_a_secret_is_never_stored(sandbox):
    secret, editor = sandbox.write(".env", "A=1\n"), Editor(sandbox)
    editor.open(secret)
    with paused(editor, sandbox):
        editor.type(secret, "1", "hunter2"), editor.save(secret), editor.orca("status")
        assert not any(b"hunter2" in each.read_bytes() for each in sandbox.home.glob("sessions/**/*") if each.is_file())


def test_a_later_command_sees_the_line_that_the_user_has_finished(editor, file):
    def finish(request):
        editor.type(file, "half", "half, finished)"), editor.orca("status")
        return show

    show = shell("eval cat a.py")
    editor.type(file, "debug(path)", "debug(path, half")
    *_, first, second = results(editor.prompt(READ, edit(), show, finish))
    assert "in the middle of typing at a.py:6" in first["output"] and "half, finished)" in second["output"]


def test_a_merge_waits_for_a_pause_in_the_typing(sandbox, editor, file):
    has_paused = threading.Event()

    def overtaken(params):
        if not has_paused.is_set():
            editor.type(file, "# ", "# x")
        return editor.apply_edit(params)

    editor.type(file, "import sys", "import sys  # ")
    editor.handlers["workspace/applyEdit"] = overtaken
    events = editor.prompt(READ, shell("sed -i s/save/store/ a.py"))
    assert errors(events) == [False, False] and "store" not in editor.text(file)
    assert "by the user or a program" not in str(sandbox.model.requests[-1])
    listed(editor), time.sleep(0.1)
    told = len(editor.got("orca/review/changed"))
    has_paused.set()
    eventually(lambda: "store" in editor.text(file) and len(editor.got("orca/review/changed")) > told)
    assert listed(editor) == [("save", "store", False)]


def test_new_line_endings_are_no_change_to_an_unsaved_buffer_and_both_are_told(sandbox):
    file = sandbox.write("a.py", TEXT.replace("\n", "\r\n"))
    commit_all(sandbox.project)
    editor = opened(sandbox, file)
    editor.type(file, "import sys", "import os, sys")
    (result,) = results(editor.prompt(tool("shell", command="sed -i 's/\\r//; s/save/store/' a.py")))
    assert "line endings" in result["output"] and "line endings" in notices(editor)
    assert listed(editor) == [("save", "store", False)]
    editor.orca("review/undo", force=True)
    assert editor.text(file) == TYPED.replace("\n", "\r\n")


def test_an_undo_does_not_put_in_again_the_typing_that_a_command_overwrote(editor, file, sandbox):
    def type_on(request):
        editor.type(file, "# three\n", "# three four\n# five\n"), editor.orca("status")
        return shell("git checkout -- a.py")

    editor.prompt(saving(editor, file, "import sys\n", "import sys\n# one two\n# three\n", READ), type_on)
    typed = TEXT.replace("import sys\n", "import sys\n# one two\n# three four\n# five\n")
    assert editor.text(file) == typed and changes(editor) == []


def test_a_file_that_is_moved_away_and_back_has_no_change(editor, file):
    editor.type(file, "import sys", "import os, sys")
    editor.prompt(shell("mv a.py a.bak"), shell("mv a.bak a.py"))
    assert changes(editor) == [] and editor.text(file) == TYPED


def test_a_save_that_is_overwritten_and_reported_only_after_the_last_turn_is_listed(editor, file, sandbox):
    run = editor.begin(shell(f"{wait()}; {REVERT}"))
    reached(sandbox)
    editor.type(file, "import sys", "import os, sys")
    editor.request("orca/editor/willSave", uri=file.as_uri())
    file.write_text(TYPED), go_on(sandbox)
    eventually(lambda: len(sandbox.model.requests) == 2)
    time.sleep(0.2)  # the report of the save is on its way
    editor.notify("textDocument/didSave", textDocument={"uri": file.as_uri()})
    editor.notify("orca/editor/state", uri=file.as_uri(), version=editor.versions[file.as_uri()], dirty=False)
    editor.reload(file), run.result(20)
    assert eventually(lambda: your_text(editor))[0]["oldText"] == "import os, sys\n"


@pytest.mark.parametrize("move", [shell("git mv a.py b.py"), tool("move_file", path="a.py", to="b.py")])
def test_typing_is_followed_to_a_files_new_name(editor, file, move):
    editor.prompt(saving(editor, file, "import sys", "import os, sys", move), shell("git show HEAD:a.py > b.py"))
    assert [each["oldText"] for each in your_text(editor)] == ["import os, sys\n"]
    restore(editor)
    assert file.with_name("b.py").read_text() == TYPED


@pytest.mark.parametrize("way_back", ["true", "mv b.py a.py"])
def test_typing_that_only_moves_with_its_file_is_not_missing(editor, file, way_back):
    commands = "mv a.py b.py", "perl -pi -e s/check/verify/ b.py", way_back
    editor.prompt(
        saving(editor, file, "import sys", "import os, sys", shell(replacing("debug", "log"))), *map(shell, commands)
    )
    assert not your_text(editor) and "removed typing" not in notices(editor)


def test_typing_is_not_put_back_in_front_of_what_the_agent_has_added_to_its_line(editor, file):
    note = saving(editor, file, "return path", "return path  # my note", shell(REVERT))
    editor.prompt(note, shell(replacing("return path", "return path.strip()")))
    assert "note.strip" not in editor.text(file)
    assert [each["oldText"] for each in your_text(editor)] == ["    return path  # my note\n"]


@pytest.mark.parametrize("overlaps", [False, True])
def test_a_commands_change_that_a_save_overwrites_is_written_again(editor, file, sandbox, overlaps):
    def save_without_the_change(request):
        editor.save(file), editor.orca("status")
        editor.handlers["workspace/applyEdit"] = editor.apply_edit
        return shell("cat a.py")

    editor.type(file, "import sys", "import os, sys")
    editor.handlers["workspace/applyEdit"] = lambda params: {"applied": False}
    change = replacing("debug", "log") + (f"; {replacing('import sys', 'pass')}" if overlaps else "")
    events = editor.prompt(shell(change), save_without_the_change)
    assert results(events)[-1]["output"].startswith((whole := TYPED.replace("debug", "log")).strip())
    assert editor.text(file) == file.read_text() == whole and not your_text(editor)
    assert any("log" in new for _, new, _ in listed(editor))
    told = "A save of a.py has overwritten some of what"
    assert (told in notices(editor), told in sandbox.model.sent()) == (overlaps, overlaps)


def test_a_command_is_not_blamed_for_an_earlier_overlap(editor, file):
    editor.type(file, "check(path)", "examine(path)")
    events = editor.prompt(shell(replacing("check", "verify")), shell(replacing("pass", "return")))
    assert ["unsaved typing. The typing stays" in each["output"] for each in results(events)] == [True, False]


def test_an_undo_after_a_restore_brings_the_line_back_into_its_function(editor, file):
    added = edit("def save", "def tax():\n    rate = 0.2\n    return rate\n\n\ndef save")
    editor.prompt(READ, added, saving(editor, file, "0.2\n", "0.2\n    limit = 10\n", shell(REVERT)))
    restore(editor)
    assert editor.text(file).count("limit = 10") == 1
    editor.orca("review/undo")
    assert editor.text(file).count("limit = 10") == 1 and "0.2\n    limit = 10\n" in editor.text(file)


def test_a_line_that_the_editor_holds_through_a_stash_is_there_once_and_saves_without_a_warning(editor, file):
    def hold_and_type(request):
        editor.reload(file)
        editor.notify("orca/editor/held", uri=file.as_uri(), loadedText=TEXT, text=typed)
        editor.type(file, "import sys\n", "import sys\nretries = 3\n"), editor.type(file, "= 3", "= 5")
        return editor.orca("status") and shell("git stash pop")

    typed = TEXT.replace("import sys\n", "import sys\nretries = 3\n")
    editor.prompt(saving(editor, file, "import sys\n", "import sys\nretries = 3\n", shell("git stash")), hold_and_type)
    assert editor.text(file) == typed.replace("3", "5") and your_text(editor) == []
    assert editor.request("orca/editor/willSave", uri=file.as_uri())["isMerged"]
