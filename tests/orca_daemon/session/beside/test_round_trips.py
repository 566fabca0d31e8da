"""These tests cover commands that take text away and bring it back, such as a stash and its pop, beside typing."""

import pytest

from support.beside import READ, TEXT, TYPED, edit, listed
from support.commands import changes, go_on, notices, paused, reached, shell, wait
from support.daemon import errors, of_type, results
from support.git import git

PAIRS = pytest.mark.parametrize(
    ("away", "back"),
    [
        ("git stash -q", "git stash pop -q"),
        ("git stash push -q -- a.py", "git stash pop -q"),
        ("git stash -qu", "git stash pop -q"),
        ("git diff > ../patch; git apply -R ../patch", "git apply ../patch"),
        ("cp a.py ../copy; git checkout -- a.py", "cp ../copy a.py"),
    ],
)


def after(action, step):
    """Returns a step of the model's, before which the user does `action`."""

    def act(request):
        action()
        return step

    return act


@PAIRS
def test_a_round_trip_in_two_calls_leaves_the_typing_and_the_edit(editor, file, away, back):
    editor.type(file, "import sys", "import os, sys")
    events = editor.prompt(READ, edit(), shell(away), shell("cat a.py"), shell(back))
    assert not any(errors(events)) and results(events)[3]["output"] + "\n" == TEXT
    assert editor.text(file) == TYPED.replace("check", "verify") and listed(editor) == [("check", "verify", False)]
    assert editor.orca("review/undo")["conflicts"] == [] and editor.text(file) == TYPED and notices(editor) == ""


@PAIRS
def test_typing_that_goes_on_between_the_halves_does_not_stand_in_the_way(editor, file, away, back):
    def type_on():
        editor.type(file, "pass", "pass  # on"), editor.orca("status")

    editor.type(file, "import sys", "import os, sys")
    assert not any(errors(editor.prompt(READ, edit(), shell(away), after(type_on, shell(back)))))
    assert editor.text(file) == TYPED.replace("check", "verify").replace("pass", "pass  # on")
    assert listed(editor) == [("check", "verify", False)]


def test_a_save_between_a_stash_and_its_pop_loses_nothing_and_both_are_told(editor, file, sandbox):
    def auto_save():
        editor.type(file, "pass", "pass  # later"), editor.save(file), editor.orca("status")

    editor.type(file, "import sys", "import os, sys")
    events = editor.prompt(READ, edit(), shell("git stash -q"), after(auto_save, shell("git stash pop")))
    assert errors(events)[-1] and "may no longer apply. Nothing is lost" in results(events)[-1]["output"]
    assert "may no longer apply" in notices(editor) and "verify" in git(sandbox.project, "show", "stash:a.py")
    assert [each["oldText"] for each in changes(editor) if each["kind"] == "typing"] == ["import os, sys\n"]
    assert "# later" in editor.text(file)


def test_both_are_told_too_if_the_stash_and_its_pop_are_one_command(editor, file, sandbox):
    editor.type(file, "import sys", "import os, sys"), editor.save(file)
    with paused(editor, sandbox, "git stash -q", "git stash pop; true"):
        editor.type(file, "pass", "pass  # later")
        editor.request("orca/editor/willSave", uri=file.as_uri()), editor.save(file)
    assert "may no longer apply" in notices(editor) and "may no longer apply" in sandbox.model.sent(-1)


def test_typing_is_not_taken_for_stashed_because_a_stash_has_just_been_made(editor, file):
    def type_and_save():
        editor.type(file, "import sys", "import os, sys"), editor.save(file), editor.orca("status")

    stash = shell("git stash -q && git stash apply -q")
    editor.prompt(READ, edit(), stash, after(type_and_save, shell("git reset -q --hard")))
    (row,) = (each for each in changes(editor) if each["kind"] == "typing")
    editor.orca("review/undo", changeIds=[row["changeId"]])
    assert editor.text(file) == TYPED and "stash" not in notices(editor)


def test_a_reset_says_which_commit_has_the_old_text(editor, file, sandbox):
    sandbox.write("notes.txt", "mine\n")
    commit = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm wip"
    events = editor.prompt(shell(commit), shell("git reset -q --hard HEAD~1"))
    told = of_type(events, "notice")[0]["message"]
    assert "notes.txt" in told and git(sandbox.project, "show", f"{told[-8:-1]}:notes.txt") == "mine\n"


@pytest.mark.parametrize("earlier", ["  # before", "\n    one()\n    two()\n   "])
def test_typing_that_goes_on_through_a_stash_and_its_pop_keeps_the_work_before_it_once(editor, file, earlier):
    editor.type(file, "debug(path)", f"debug(path){earlier}"), editor.save(file)

    def typing(old, new, command):
        return after(lambda: (editor.type(file, old, new), editor.orca("status")), shell(command))

    editor.prompt(typing(earlier, f"{earlier} and", "git stash -q"), typing(" and", " and on", "git stash pop -q"))
    assert editor.text(file) == TEXT.replace("debug(path)", f"debug(path){earlier} and on") and listed(editor) == []


@pytest.mark.parametrize("is_saved_before_the_end", [False, True])
@pytest.mark.parametrize(("old", "new"), [("pass", "pass  # on"), ("debug(path)", "debug(path) on")])
def test_a_buffer_that_loaded_a_passing_state_gets_the_file_back(
    editor, file, sandbox, old, new, is_saved_before_the_end
):
    editor.type(file, "debug(path)", "debug(path)  # before"), editor.save(file)
    run = editor.begin(shell(f"git stash -q; {wait('stashed')}; git stash pop -q; {wait('popped')}"))
    reached(sandbox, "stashed")
    editor.reload(file), editor.type(file, old, new), editor.orca("status"), go_on(sandbox, "stashed")
    reached(sandbox, "popped")
    if is_saved_before_the_end:
        assert editor.request("orca/editor/willSave", uri=file.as_uri()) == {"isMerged": True}
        editor.save(file), editor.orca("status")
    go_on(sandbox, "popped"), run.result(30)
    assert editor.text(file) == TEXT.replace(old, new).replace("debug(path)", "debug(path)  # before")
    assert listed(editor) == []


def test_earlier_work_that_typing_keeps_a_pop_from_bringing_back_is_listed(editor, file):
    def type_over():
        editor.type(file, "debug(path)", "trace(path)"), editor.orca("status")

    editor.type(file, "debug(path)", "yesterday(path)"), editor.save(file)
    editor.prompt(shell("git stash -q"), after(type_over, shell("git stash pop -q")))
    assert listed(editor) == [("    yesterday(path)\n", "", False)]
    editor.orca("review/undo", changeIds=[changes(editor)[0]["changeId"]])
    assert editor.text(file) == TEXT.replace("debug(path)", "yesterday(path)\n    trace(path)")
