"""These tests check that a command which changes very many files is listed cheaply, and is undone as exactly as any."""

import pytest

from harness.workspace.recording.recorder import SWEEP
from support.commands import changes, rewind, shell
from support.daemon import eventually
from support.editor import Editor, reopened
from support.git import tree
from support.model_server import edit, tool

OLD = "old one\n\n\nmiddle\n\n\nold two\n"
NEW = OLD.replace("old", "new")


@pytest.fixture
def files(sandbox):
    return [sandbox.write(f"{number:02}.txt", OLD) for number in range(SWEEP + 1)]


@pytest.fixture
def editor(sandbox, files):
    (made := Editor(sandbox)).prompt(shell("sed -i s/old/new/ *.txt"))
    return made


def summary(editor, file=None):
    listed = editor.orca("review/list", summary=True, diffs=True)["changes"]
    return [each for each in listed if file is None or each["uri"] == file.as_uri()]


def ids(listed):
    return [each["changeId"] for each in listed]


def test_a_summary_has_one_brief_change_for_each_file_until_that_is_opened(editor, files):
    assert [(each["isBrief"], each["oldText"], each["diff"]) for each in summary(editor)] == [(True, "", None)] * len(
        files
    )
    told = len(editor.got("orca/review/changed"))
    editor.open(files[0])
    eventually(lambda: len(editor.got("orca/review/changed")) > told)
    assert [each["diff"] for each in summary(editor, files[0])] == ["-old one\n+new one", "-old two\n+new two"]
    assert len(summary(editor)) == len(files) + 1


def test_the_full_list_has_every_hunk_and_an_edited_file_is_never_brief(editor, files):
    editor.prompt(tool("read_file", path="01.txt"), edit("01.txt", "middle", "centre"))
    assert [each["isBrief"] for each in summary(editor, files[1])] == [False] * 3
    assert len(listed := changes(editor)) == 2 * len(files) + 1 and not any(each["isBrief"] for each in listed)


@pytest.mark.parametrize("meanwhile", ["nothing", "a full list", "a save", "typing", "a restart"])
def test_a_brief_change_is_undone_whole_and_spares_the_users_text(sandbox, editor, files, meanwhile):
    brief, file, mine = ids(summary(editor, files[0])), files[0], "middle"
    if meanwhile == "a full list":
        changes(editor)
    elif meanwhile == "a save":
        file.write_text(NEW.replace("middle", mine := "mine"))
    elif meanwhile == "typing":
        editor.open(file), editor.type(file, "middle", mine := "mine"), editor.save(file)
    elif meanwhile == "a restart":
        editor = reopened(sandbox, editor)
    assert editor.orca("review/undo", changeIds=brief)["conflicts"] == []
    assert (file.read_text(), files[1].read_text()) == (OLD.replace("middle", mine), NEW)
    assert editor.orca("review/redo")["left"] == [] and file.read_text() == NEW.replace("middle", mine)


def test_a_hunk_keeps_its_id_across_a_restart_and_no_later_change_takes_one_of_them(sandbox, editor, files):
    _, second = editor.orca("review/list", uri=files[-1].as_uri())["changes"]
    editor = reopened(sandbox, editor)
    editor.prompt(tool("write_file", path="later.md", content="later\n"))
    editor.orca("review/undo", changeIds=[second["changeId"]])
    assert files[-1].read_text() == OLD.replace("old one", "new one") and (sandbox.project / "later.md").exists()


def test_what_is_kept_stays_kept_when_it_is_looked_at_and_a_rewind_takes_it(editor, files):
    editor.orca("review/keep", changeIds=ids(summary(editor, files[0])))
    files[0].write_text(f"mine\n\n{NEW}")
    assert files[0].as_uri() not in {each["uri"] for each in changes(editor)}
    assert rewind(editor, includeUncertain=True)["conflicts"] == []
    assert [each.read_text() for each in files[:2]] == [f"mine\n\n{OLD}", OLD]


def test_a_sweep_that_is_taken_back_is_no_change(sandbox, files):
    (editor := Editor(sandbox)).prompt(shell("sed -i s/old/new/ *.txt"), shell("sed -i s/new/old/ *.txt"))
    assert changes(editor) == []


def test_deleted_files_are_listed_without_their_text_and_all_come_back(sandbox, files):
    before, editor = tree(sandbox.project), Editor(sandbox)
    editor.prompt(shell("rm *.txt"))
    assert {(each["kind"], each["oldText"]) for each in summary(editor)} == {("delete", "")}
    assert {each["oldText"] for each in changes(editor)} == {OLD}
    assert editor.orca("review/undo")["conflicts"] == [] and tree(sandbox.project) == before


def test_a_very_long_list_is_the_same_answer_as_a_short_one(editor, monkeypatch):
    editor.prompt(shell("""sed -i 's/new/"né\\\\w"/' *.txt"""))
    short = editor.orca("review/list", diffs=True)
    monkeypatch.setattr("orca_daemon.server.replies.MANY_ROWS", 3)
    assert len(short["changes"]) > 3 and '"né\\w"' in short["changes"][0]["newText"]
    assert editor.orca("review/list", diffs=True) == short
