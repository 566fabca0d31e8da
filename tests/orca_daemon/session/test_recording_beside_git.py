"""These tests cover commands that change git's own state, which no undo touches, or that damage a repository."""

import shutil
import subprocess

import pytest

from harness.workspace.snapshots import limits
from support.commands import changes, notices, rewind, rows, shell, users_shell
from support.editor import Editor
from support.git import commit_all, git, tree
from support.model_server import edit, tool

READ = tool("read_file", path="a.txt")


@pytest.fixture
def file(sandbox):
    made = sandbox.write("a.txt", "one\n\n\n\ntwo\n")
    commit_all(sandbox.project)
    return made


@pytest.fixture
def diverged(sandbox, file):
    """The branch `feat` is checked out. It has a file of its own, and conflicts with `main`."""
    users_shell(
        sandbox, "git checkout -qb feat; echo feat > a.txt; echo mine > new.txt; git add -A; git commit -qm feat"
    )
    users_shell(
        sandbox,
        "git checkout -q main; echo main | tee a.txt m.txt; git add -A; git commit -qm main; git checkout -q feat",
    )


@pytest.mark.parametrize("start", ["rebase main", "merge main", "cherry-pick main"])
@pytest.mark.parametrize("ending", ["git {} --abort", "echo both > a.txt; git add a.txt; git {} --continue"])
def test_a_rewind_after_a_conflict_leaves_the_files_as_git_has_them(sandbox, diverged, start, ending):
    editor = Editor(sandbox)
    editor.prompt(shell(f"git {start}"), shell(ending.format(start.split()[0])))
    assert {kind for kind, _ in rows(editor)} == {"git"}
    rewind(editor, includeUncertain=True)
    assert git(sandbox.project, "status", "--porcelain") == "" and (sandbox.project / "new.txt").exists()


def test_a_rewind_leaves_a_merge_in_progress_whole_and_says_so(sandbox, diverged):
    editor = Editor(sandbox)
    editor.prompt(shell("git merge main"))
    merging = tree(sandbox.project)
    assert "A merge is still in progress" in " ".join(rewind(editor, includeUncertain=True)["notUndone"])
    assert tree(sandbox.project) == merging and "m.txt" in merging


def test_a_resolution_that_an_abort_destroyed_can_be_undone_by_name(sandbox, file, diverged):
    users_shell(sandbox, "git merge main; echo an hour of work > a.txt")
    editor = Editor(sandbox)
    editor.prompt(shell("git merge --abort"))
    editor.orca("review/undo", includeUncertain=True)
    assert file.read_text() == "feat\n"
    editor.orca("review/undo", changeIds=[each["changeId"] for each in changes(editor) if each["kind"] == "edit"])
    assert file.read_text() == "an hour of work\n"


@pytest.mark.parametrize("who", ["the agent", "the user"])
def test_what_has_been_committed_counts_as_kept(sandbox, file, who):
    gone, editor = sandbox.write("gone.txt", "x\n"), Editor(sandbox)
    commit_all(sandbox.project)
    work = READ, edit("a.txt", "one", "1"), shell("rm gone.txt; echo new > new.txt")
    commit = "git add -A; git commit -qm feature"
    editor.prompt(*work, *([shell(commit)] if who == "the agent" else []))
    if who == "the user":
        changes(editor), users_shell(sandbox, commit)
    editor.prompt(edit("a.txt", "two", "2"))
    assert rows(editor) == [("edit", "a.txt")]
    editor.orca("review/undo")
    assert git(sandbox.project, "status", "--porcelain") == ""
    assert rewind(editor)["conflicts"] == [] and gone.exists()


def test_discarding_the_users_work_does_not_count_as_committed(sandbox, file):
    file.write_text(mine := "one\n\n\n\nmine\n")
    editor = Editor(sandbox)
    editor.prompt(shell("git checkout -- a.txt"), shell("sed -i s/one/1/ a.txt"), shell("git commit -qam one"))
    editor.orca("review/undo")
    assert file.read_text() == mine.replace("one", "1")


@pytest.mark.parametrize(
    "command", ["git reset -q --hard; git reflog expire --expire=now --all; git gc -q --prune=now", "rm -rf .git *"]
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_work_comes_back_although_git_has_lost_its_blobs(sandbox, file, command, is_packed):
    sandbox.write("b.txt", "staged\n"), git(sandbox.project, "add", "b.txt")
    if is_packed:
        git(sandbox.project, "gc", "-q")
    before, editor = tree(sandbox.project), Editor(sandbox)
    editor.prompt(shell(command))
    assert rewind(editor, includeUncertain=True)["conflicts"] == [] and tree(sandbox.project) == before
    assert (".git cannot be undone" in notices(editor)) == ("rm" in command)


@pytest.mark.parametrize("command", ["rm -rf lib", "rm -rf lib/.git", "echo broken > lib/.git/HEAD"])
def test_trouble_with_a_nested_repository_costs_nothing_else(sandbox, file, command):
    sandbox.write("lib/x.py", "x\n"), commit_all(sandbox.project / "lib"), sandbox.write("notes.md", "only copy\n")
    before, editor = tree(sandbox.project), Editor(sandbox)
    editor.prompt(shell(f"{command}; rm notes.md"), shell("rm a.txt"))
    assert rewind(editor)["conflicts"] == [] and tree(sandbox.project) == before


def test_too_many_untracked_files_cost_only_their_own_undo_and_only_while_they_are_there(sandbox, file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNTRACKED_FILES", 100)
    users_shell(sandbox, "mkdir -p data/set; echo mine > data/notes.md; cd data/set; seq 101 | xargs touch")
    before, editor = tree(sandbox.project), Editor(sandbox)
    editor.prompt(shell("rm a.txt data/notes.md"))
    assert "data/set cannot be undone" in notices(editor)
    assert rewind(editor)["conflicts"] == [] and tree(sandbox.project) == before
    users_shell(sandbox, "rm data/set/??")
    editor.prompt(shell("rm -r data/set"))
    assert rewind(editor)["conflicts"] == [] and (sandbox.project / "data/set/7").exists()


@pytest.mark.parametrize("in_one_call", [False, True])
def test_a_change_in_a_folder_that_a_sparse_checkout_has_added_is_listed(sandbox, file, in_one_call):
    sandbox.write("docs/d.txt", "d\n"), sandbox.write("docs/e.txt", "e\n"), sandbox.write("src/s.txt", "s\n")
    commit_all(sandbox.project), git(sandbox.project, "sparse-checkout", "set", "src")
    editor, commands = Editor(sandbox), ["git sparse-checkout add docs", "echo more >> docs/d.txt"]
    editor.prompt(*map(shell, ["; ".join(commands)] if in_one_call else commands))
    assert rows(editor) == [("edit", "d.txt")]


def has_reftable():
    usage = subprocess.run([shutil.which("git"), "init", "-h"], capture_output=True, text=True, check=False)
    return "ref-format" in usage.stdout + usage.stderr


@pytest.mark.skipif(not has_reftable(), reason="needs git 2.45")
def test_a_repository_with_reftable_is_like_any_other(sandbox):
    file = sandbox.write("a.txt", "one\n")
    commit_all(sandbox.project, init=["--ref-format=reftable"])
    editor = Editor(sandbox)
    editor.prompt(shell("sed -i s/one/two/ a.txt; git commit -qam second"))
    assert ".invalid" not in sandbox.model.sent() and rows(editor) == []
    assert "second" in " ".join(rewind(editor, includeUncertain=True)["notUndone"]) and file.read_text() == "one\n"
