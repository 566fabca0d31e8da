"""These tests cover `git stash` and `git reset` while the user keeps typing."""

import pytest

from support.beside import READ, TEXT, TYPED, edit, listed, paused, shell
from support.daemon import errors, eventually, of_type, results
from support.git import git


def test_a_stash_and_its_pop_in_two_calls_leave_the_typing_and_the_edit(editor, file):
    editor.type(file, "import sys", "import os, sys")
    events = editor.prompt(READ, edit(), shell("git stash -q"), shell("cat a.py"), shell("git stash pop -q"))
    assert not any(errors(events)) and results(events)[3]["output"] + "\n" == TEXT
    assert editor.text(file) == TYPED.replace("check", "verify") and listed(editor) == [("check", "verify", False)]
    assert editor.orca("review/undo") == {"conflicts": []} and editor.text(file) == TYPED


def test_auto_saved_typing_waits_in_the_stash_and_the_pop_leaves_no_change_behind(editor, file):
    def auto_saved(step):
        def act(request):
            editor.save(file), editor.orca("status")
            return step

        return act

    def typed(request):
        editor.type(file, "import sys", "import os, sys")
        return auto_saved(shell("git stash -q"))(request)

    events = editor.prompt(READ, edit(), typed, auto_saved(shell("git stash pop -q")))
    assert not any(errors(events)) and "error" not in results(events)[-1]["output"]
    assert editor.text(file) == file.read_text() == TYPED.replace("check", "verify")
    editor.type(file, "os, ", "")
    assert listed(editor) == [("check", "verify", False)]


def test_both_hear_of_work_that_a_failed_pop_leaves_in_the_stash(editor, file, sandbox):
    editor.type(file, "import sys", "import os, sys")
    editor.save(file)
    with paused(editor, sandbox, "git stash -q", "git stash pop"):
        editor.reload(file)
        editor.type(file, "debug(path)", "debug(path)  # later")
        editor.save(file)
        editor.orca("status")
    told = "Uncommitted work on a.py is in git's stash."
    assert told in sandbox.model.sent() and [each["message"] for each in of_type(editor.events(), "notice")] == [told]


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
        return lambda request: (editor.type(file, old, new), editor.orca("status")) and shell(command)

    editor.prompt(typing(earlier, f"{earlier} and", "git stash -q"), typing(" and", " and on", "git stash pop -q"))
    assert editor.text(file) == file.read_text() == TEXT.replace("debug(path)", f"debug(path){earlier} and on")
    assert listed(editor) == []


@pytest.mark.parametrize("is_saved_before_the_end", [False, True])
@pytest.mark.parametrize(("old", "new"), [("pass", "pass  # on"), ("debug(path)", "debug(path) on")])
def test_a_buffer_that_loaded_a_passing_state_gets_the_file_back(
    editor, file, sandbox, old, new, is_saved_before_the_end
):
    editor.type(file, "debug(path)", "debug(path)  # before"), editor.save(file)
    wait = "touch ../{0}; until [ -e ../{0}.go ]; do sleep 0.02; done".format
    run = editor.begin(shell(f"git stash -q; {wait('stashed')}; git stash pop -q; {wait('popped')}"))
    eventually((sandbox.folder / "stashed").exists)
    editor.reload(file), editor.type(file, old, new), editor.orca("status"), (sandbox.folder / "stashed.go").touch()
    eventually((sandbox.folder / "popped").exists)
    if is_saved_before_the_end:
        assert editor.request("orca/editor/willSave", uri=file.as_uri()) == {"isMerged": True}
        editor.save(file), editor.orca("status")
    (sandbox.folder / "popped.go").touch(), run.result(30)
    assert (
        editor.text(file) == file.read_text() == TEXT.replace(old, new).replace("debug(path)", "debug(path)  # before")
    )
    assert listed(editor) == []


def test_typing_that_is_discarded_to_get_a_pop_through_comes_back_after_the_popped_work(editor, file, sandbox):
    editor.type(file, "    pass\n", "    pass\na = 1\n"), editor.save(file)
    wait = "touch ../paused; until [ -e ../go ]; do sleep 0.02; done"
    run = editor.begin(
        shell(f"git stash -q; {wait}; git stash pop -q"), shell("git checkout -- a.py && git stash pop -q")
    )
    eventually((sandbox.folder / "paused").exists)
    editor.reload(file), editor.type(file, "    pass\n", "    pass\nb = 2\n"), editor.save(file), editor.orca("status")
    (sandbox.folder / "go").touch(), run.result(30)
    assert editor.text(file) == file.read_text() == f"{TEXT}a = 1\nb = 2\n" and listed(editor) == []
