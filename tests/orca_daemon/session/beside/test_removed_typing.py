"""These tests cover typing that is saved during a run, and that a command then removes."""

import pytest

from support.beside import READ, TEXT, TYPED, edit, listed, paused, replacing, shell
from support.daemon import eventually, of_type
from support.editor import PLUGIN, Editor


@pytest.mark.parametrize("command", ["git checkout -- a.py", "git reset -q --hard"])
def test_typing_that_was_saved_for_an_earlier_command_survives_git(editor, file, command):
    editor.type(file, "import sys", "import os, sys")
    editor.type(file, "    pass\n", "")
    events = editor.prompt(READ, edit(), shell("touch ../tested"), shell(command))
    assert editor.text(file) == file.read_text() == TYPED.replace("    pass\n", "") and listed(editor) == []
    assert "removed typing from a.py" in of_type(events, "notice")[0]["message"]
    editor.prompt(shell(command))
    assert editor.text(file) == TEXT and len(listed(editor)) == 2


def test_a_slow_formatter_does_not_wipe_what_was_saved_meanwhile(editor, file, sandbox):
    with paused(editor, sandbox, "sed s/save/store/ a.py > ../formatted", "cp ../formatted a.py"):
        editor.type(file, "import sys", "import os, sys")
        editor.save(file)
    assert editor.text(file) == file.read_text() == TYPED.replace("save", "store")


@pytest.mark.parametrize("last", ["true", replacing("load", "fetch"), "git checkout -- a.py"])
@pytest.mark.parametrize("is_typed_during", [False, True])
def test_saved_typing_that_a_command_removed_comes_back_after_more_was_saved(
    editor, file, sandbox, last, is_typed_during
):
    def type_and_save(old, new):
        editor.type(file, old, new)
        editor.save(file)

    def wait(name):
        return f"touch ../{name}; until [ -e ../{name}.go ]; do sleep 0.02; done"

    def command(request):
        if not is_typed_during:
            type_and_save("import sys", "import os, sys")
        return shell(f"{wait('begun')}; git checkout -- a.py; {replacing('save', 'store')}; {wait('removed')}; {last}")

    run = editor.begin(command)
    eventually((sandbox.folder / "begun").exists)
    if is_typed_during:
        type_and_save("import sys", "import os, sys")
    editor.orca("status")
    (sandbox.folder / "begun.go").touch()
    eventually((sandbox.folder / "removed").exists)
    editor.reload(file)
    type_and_save("debug(path)", "debug(path)  # later")
    editor.orca("status")
    (sandbox.folder / "removed.go").touch()
    run.result(30)
    typed = TYPED.replace("debug(path)", "debug(path)  # later")
    changed = (
        typed
        if "git" in last
        else typed.replace("save", "store").replace("load", "fetch" if "load" in last else "load")
    )
    assert editor.text(file) == file.read_text() == changed
    assert "removed typing from a.py" in sandbox.model.sent()
    assert editor.orca("review/undo") == {"conflicts": []} and editor.text(file) == typed


@pytest.mark.parametrize("is_open", [True, False])
def test_typing_comes_back_on_the_disk_where_a_reload_would_take_it_from_the_buffer(sandbox, file, is_open):
    editor = Editor(sandbox, plugin=(*PLUGIN, "reloads"))
    editor.open(file)
    with paused(editor, sandbox, "true", "git checkout -- ."):
        editor.type(file, "import sys", "import os, sys")
        editor.save(file)
        if not is_open:
            editor.close(file)
        editor.orca("status")
    assert file.read_text() == TYPED and listed(editor) == [] and not editor.got("orca/editor/save")


@pytest.mark.parametrize("is_saved", [True, False])
@pytest.mark.parametrize(("first", "second"), [("  # first", " second"), ("\n    one()", "\n    two()")])
def test_typing_that_goes_on_where_a_command_removed_some_follows_that(editor, file, sandbox, first, second, is_saved):
    def command(request):
        editor.type(file, "debug(path)", f"debug(path){first}"), editor.save(file), editor.orca("status")
        return shell("git checkout -- .; touch ../paused; until [ -e ../go ]; do sleep 0.02; done")

    run = editor.begin(command)
    eventually((sandbox.folder / "paused").exists)
    editor.reload(file), editor.type(file, "debug(path)", f"debug(path){second}")
    if is_saved:
        editor.save(file)
    editor.orca("status"), (sandbox.folder / "go").touch(), run.result(30)
    assert editor.text(file) == file.read_text() == TEXT.replace("debug(path)", f"debug(path){first}{second}")


def test_the_end_of_a_word_comes_back_when_a_command_writes_over_its_last_save(editor, file, sandbox):
    def command(request):
        editor.type(file, "import sys", "import sys  # wor"), editor.save(file), editor.orca("status")
        return shell(
            "sed s/save/store/ a.py > ../new; touch ../paused; until [ -e ../go ]; do sleep 0.02; done; cp ../new a.py"
        )

    run = editor.begin(command)
    eventually((sandbox.folder / "paused").exists)
    editor.type(file, "# wor", "# word2"), editor.save(file), editor.orca("status")
    (sandbox.folder / "go").touch(), run.result(30)
    assert editor.text(file) == file.read_text() == TEXT.replace("sys", "sys  # word2").replace("save", "store")


@pytest.mark.parametrize("is_typed_on", [False, True])
def test_removed_typing_is_back_on_the_disk_when_the_editor_quits_during_the_command(
    editor, file, sandbox, is_typed_on
):
    def command(request):
        editor.type(file, "import sys", "import os, sys"), editor.save(file), editor.orca("status")
        return shell("git checkout -- .; touch ../removed; sleep 99")

    editor.begin(command)
    eventually((sandbox.folder / "removed").exists)
    if is_typed_on:
        editor.type(file, "pass", "pass  # unsaved")
    editor.start("shutdown"), editor.process.stdin.close()
    assert editor.process.wait(20) == 0 and file.read_text() == TYPED
