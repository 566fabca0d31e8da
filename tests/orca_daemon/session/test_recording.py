"""These tests show that the changes that commands make are listed, and that undo restores the files byte for byte."""

import json
import os
import re

import pytest

from support.commands import BOTH_WAYS, TRACED, changes, go_on, reached, rewind, rows, shell, wait
from support.daemon import errors, eventually, of_type, results, working_in
from support.editor import Editor
from support.git import age_index, commit_all, git, tree
from support.model_server import tool

EITHER = pytest.mark.parametrize("under_git", [True, False], ids=["git", "no git"])


def assert_undone_and_redone(editor, project, before, mode="auto"):
    """Tracing leaves nothing uncertain, so its undo must not need the user's word for anything."""
    after, everything = tree(project), {"includeUncertain": mode != TRACED}
    assert after != before
    assert editor.orca("review/undo", **everything)["conflicts"] == [] and tree(project) == before
    assert rows(editor) == []
    assert editor.orca("review/redo")["left"] == [] and tree(project) == after
    assert rewind(editor, **everything)["conflicts"] == [] and tree(project) == before


@BOTH_WAYS
def test_a_rename_by_perl_a_mend_and_a_formatter_are_all_rewound(sandbox, mode):
    for number in range(10):
        sandbox.write(f"src/m{number}.py", f"def load( x ):\n    return load(x)+{number}\n")
    commit_all(sandbox.project)
    before, editor = tree(sandbox.project), Editor(sandbox, mode=mode)
    mend = tool("edit_file", path="src/m3.py", old_text="+3", new_text="+33")
    events = editor.prompt(
        shell("perl -pi -e 's/load/fetch/g' src/*.py"),
        tool("read_file", path="src/m3.py"),
        mend,
        shell("perl -pi -e 's/\\( x \\)/(x)/; s/\\+/ + /' src/*.py"),
    )
    assert results(events)[0]["output"].endswith("src/m8.py, src/m9.py.]") and not any(errors(events))
    assert "by the user or a program" not in sandbox.model.sent(-1)
    listed = editor.orca("review/list")
    calls = [each["callId"] for each in of_type(events, "tool_call")]
    assert {each["callId"] for each in listed["changes"]} <= set(calls)
    assert [(each["callId"], each["fileCount"]) for each in listed["groups"]][-1] == (calls[-1], 10)
    preview = editor.orca("session/previewRewind", keepPrompts=0)
    rewound = rewind(editor)
    assert rewound["conflicts"] == [] and rewound["notUndone"] == preview["notUndone"]
    assert "outside the project" in preview["notUndone"][-1]
    if mode == TRACED:
        assert len(preview["uris"]) == 10 and "and 5 more" in preview["summary"] and rewound["offer"] is None
    else:
        assert len(rewound["uncertain"]) == 10 and "perl" in rewound["offer"]
        editor.orca("review/undo", changeIds=[id for each in rewound["uncertain"] for id in each["changeIds"]])
    assert tree(sandbox.project) == before


@BOTH_WAYS
@EITHER
@pytest.mark.parametrize(
    ("command", "listed"),
    [
        ("chmod +x a.txt; chmod -x run.sh", [("edit", "a.txt"), ("edit", "run.sh")]),
        ("printf 'x\\0y' > b.bin; printf '\\0' > new.bin", [("create", "new.bin"), ("edit", "b.bin")]),
        ("ln -sf run.sh link; ln -s /etc/hosts out", [("create", "out"), ("edit", "link")]),
        ("mv dir moved; mv b.bin moved/c.bin", [("move", "c.bin"), ("move", "d.txt")]),
        ("mv dir moved; echo more >> moved/d.txt", [("edit", "d.txt"), ("move", "d.txt")]),
        ("rm a.txt; mkdir a.txt; echo x > a.txt/in", [("create", "in"), ("delete", "a.txt")]),
        ("rm -r dir; ln -s .. dir", [("create", "dir"), ("delete", "d.txt")]),
        ("printf '\\0' > a.txt; echo text > b.bin", [(k, n) for k in ("create", "delete") for n in ("a.txt", "b.bin")]),
        ("tr -d '\\r' < odd > tmp; mv tmp odd; touch empty", [("create", "empty"), ("edit", "odd")]),
        ("tail -c +4 odd > tmp; mv tmp odd", [("create", "odd"), ("delete", "odd")]),
        ("mv a.txt tmp; mkdir a.txt; mv tmp a.txt/default", [("move", "default")]),
        ("echo x > $'we\\nird \\xff*'", [("create", "we%0Aird%20%FF%2A")]),
    ],
)
def test_every_kind_of_change_is_listed_undone_and_redone(sandbox, mode, under_git, command, listed):
    files = {"a.txt": "a\n", "run.sh": "r\n", "b.bin": b"\0\1", "dir/d.txt": "d\n", "odd": b"\xef\xbb\xbfcaf\xe9\r\n"}
    for name, content in files.items():
        sandbox.write(name, content)
    (sandbox.project / "run.sh").chmod(0o755)
    (sandbox.project / "link").symlink_to("a.txt")
    if under_git:
        commit_all(sandbox.project)
    before, editor = tree(sandbox.project), Editor(sandbox, mode=mode)
    editor.prompt(shell(command))
    assert rows(editor) == listed
    assert_undone_and_redone(editor, sandbox.project, before, mode)


@pytest.mark.parametrize(
    "case", ["autocrlf", "autocrlf turned off", "mixed", "attribute", "filter", "assume-unchanged", "sha256", "split"]
)
def test_git_stands_in_only_where_it_has_the_same_bytes(sandbox, case):
    project = sandbox.project
    sandbox.write("a.txt", "one\r\ntwo\n" if case == "mixed" else "one\r\ntwo\r\n")
    sandbox.write(".gitattributes", {"attribute": "* text eol=crlf\n", "filter": "a.txt filter=rot\n"}.get(case, ""))
    ran = sandbox.folder / "ran"
    rot = f"sh -c 'touch {ran}; tr a-z n-za-m'"
    settings = [f"filter.rot.clean={rot}", f"filter.rot.smudge={rot}", f"core.splitIndex={case == 'split'}"]
    if case.startswith("autocrlf") or case == "mixed":
        settings += ["core.autocrlf=true"]
    os.utime(project / "a.txt", (1e9, 1e9))
    commit_all(project, *settings, init=["--object-format=sha256"] if case == "sha256" else [])
    if case == "autocrlf turned off":
        git(project, "config", "core.autocrlf", "false")
        (project / ".gitattributes").unlink()
        commit_all(project)
    if case == "assume-unchanged":
        git(project, "update-index", "--assume-unchanged", "a.txt")
        sandbox.write("a.txt", "one, my own\n")
    git(project, "config", "core.fsmonitor", f"touch {ran}")
    ran.unlink(missing_ok=True)
    before, own, editor = tree(project), tree(project / ".git"), Editor(sandbox)
    editor.prompt(shell("echo gone > a.txt"))
    assert_undone_and_redone(editor, project, before)
    assert not ran.exists() and tree(project / ".git") == own


@BOTH_WAYS
def test_a_rewrite_within_one_tick_of_the_clock_is_seen(sandbox, mode):
    file = sandbox.write("a.txt", "0\n")
    commit_all(sandbox.project)
    editor = Editor(sandbox, mode=mode)
    for number in range(1, 4):
        editor.prompt(shell(f"touch -r a.txt /tmp/$$; echo {number} 1<> a.txt; touch -r /tmp/$$ a.txt; rm /tmp/$$"))
    for number in reversed(range(3)):
        assert rewind(editor, number, includeUncertain=True)["conflicts"] == [] and file.read_text() == f"{number}\n"


@BOTH_WAYS
def test_nested_repositories_submodules_and_a_project_inside_a_repository(sandbox, mode):
    top, library = sandbox.project, sandbox.folder / "library"
    library.mkdir()
    (library / "l.txt").write_text("l\n")
    commit_all(library)
    sandbox.write("app/a.txt", "a\n")
    commit_all(top)
    git(top, "submodule", "add", "-q", str(library), "app/module")
    commit_all(top)
    sandbox.write("app/nested/n.txt", "n\n")
    commit_all(top / "app/nested")
    before, editor = tree(top), Editor(sandbox, mode=mode, folders=[top / "app"])
    editor.prompt(shell("echo x | tee -a a.txt module/l.txt nested/n.txt nested/new.txt"))
    assert rows(editor) == [("create", "new.txt"), ("edit", "a.txt"), ("edit", "l.txt"), ("edit", "n.txt")]
    assert_undone_and_redone(editor, top, before, mode)


def test_a_file_that_an_untraced_command_moves_and_changes_counts_as_moved(sandbox):
    sandbox.write("old.txt", "one\ntwo\nthree\n")
    commit_all(sandbox.project)
    editor = Editor(sandbox)
    editor.prompt(shell("mv old.txt new.txt; sed -i s/two/2/ new.txt"))
    assert {each.get("oldUri") for each in changes(editor)} - {None} == {(sandbox.project / "old.txt").as_uri()}


def test_uncommitted_work_comes_back_after_reset_clean_and_gc(sandbox):
    sandbox.write("a.txt", "a\n"), sandbox.write("b.txt", "b\n")
    commit_all(sandbox.project)
    sandbox.write("a.txt", "staged\n"), git(sandbox.project, "add", "a.txt")
    sandbox.write("b.txt", "not staged\n"), sandbox.write("notes/n.txt", "untracked\n")
    before, editor = tree(sandbox.project), Editor(sandbox)
    editor.prompt(shell("git reset -q --hard && git clean -fdq"), shell("git gc -q --prune=now"))
    assert_undone_and_redone(editor, sandbox.project, before)


def test_a_move_of_head_is_one_row_and_the_work_that_it_destroyed_is_apart(sandbox):
    project = sandbox.project
    for text in "old\n", "new\n":
        for name in "abcd":
            sandbox.write(name, text)
        commit_all(project)
    sandbox.write("a", "new\nmine\n")
    editor = Editor(sandbox)
    (result,) = results(editor.prompt(shell("git checkout -qf HEAD~ && echo more >> b")))
    assert "git changed 4 files" in result["output"]
    assert rows(editor) == [("edit", "a"), ("edit", "b"), ("git", "a%20project%20%C3%BC")]
    editor.orca("session/close")
    later = Editor(sandbox)
    later.session = editor.session
    assert [kind for kind, _ in rows(later)] == ["edit", "edit", "git"]
    assert "HEAD and its files stays" in " ".join(rewind(later, includeUncertain=True)["notUndone"])
    assert [(project / name).read_text() for name in "abcd"] == ["new\nmine\n", "old\n", "old\n", "old\n"]


def test_add_then_commit_and_checkout_then_edit_run_in_call_order(sandbox):
    file = sandbox.write("a.txt", "one\n")
    commit_all(sandbox.project)
    editor, edit = Editor(sandbox), tool("edit_file", path="a.txt", old_text="one", new_text="1")
    first = [shell("sleep 0.2; cat a.txt"), edit, shell("git checkout a.txt"), edit]
    events = editor.prompt(
        tool("read_file", path="a.txt"), first, [shell("git add -A"), shell("git commit -qm second")]
    )
    assert not any(errors(events)) and results(events)[1]["output"] == "one"
    assert git(sandbox.project, "show", "HEAD:a.txt") == file.read_text() == "1\n"
    assert "second”" in rewind(editor)["notUndone"][0] and file.read_text() == "one\n"


def test_parallel_commands_keeps_the_overlap(sandbox):
    sandbox.configure("parallel_commands = true")
    batch = [shell("until [ -e flag ]; do sleep 0.02; done", timeout=20), shell("touch flag")]
    assert errors(sandbox.run(batch)) == [False, False]


@BOTH_WAYS
@EITHER
def test_every_change_of_commands_that_end_together_is_listed_once(sandbox, mode, under_git):
    sandbox.configure("parallel_commands = true")
    sandbox.write("a.txt", "x\n")
    if under_git:
        commit_all(sandbox.project)
    editor = Editor(sandbox, mode=mode)
    editor.prompt([shell(f"sleep 0.2; echo {number} > {number}.txt") for number in range(10)])
    # A look can find a file that is made and still empty. Its text then arrives as a change of its own.
    assert [each for each in rows(editor) if each[0] != "edit"] == [("create", f"{number}.txt") for number in range(10)]
    assert sorted("".join(each["newText"] for each in changes(editor)).split()) == [*map(str, range(10))]


@BOTH_WAYS
def test_what_the_user_changed_between_commands_is_not_the_agents(sandbox, mode):
    file, editor = sandbox.write("a.txt", "one\n\n\ntwo\n"), Editor(sandbox, mode=mode)
    commit_all(sandbox.project)
    editor.prompt(shell("sed -i.bak s/one/1/ a.txt; rm a.txt.bak"))
    file.write_text("1\n\n\nmine\n"), sandbox.write("mine.txt", "mine\n")
    commit_all(sandbox.project)
    editor.prompt(shell("echo end >> a.txt"))
    assert rewind(editor)["uncertain"] == []
    assert tree(sandbox.project) == {"a.txt": (b"one\n\n\nmine\n", False), "mine.txt": (b"mine\n", False)}


@BOTH_WAYS
def test_the_interpreter_and_a_cancelled_command_are_recorded(sandbox, mode):
    editor = Editor(sandbox, mode=mode)
    run = editor.begin(tool("python", code="open('p.txt', 'w').write('p')"), shell("echo c > c.txt; sleep 60"))
    eventually((sandbox.project / "c.txt").exists)
    editor.orca("session/cancel"), run.result(30)
    assert rows(editor) == [("create", "c.txt"), ("create", "p.txt")]
    editor.prompt("Fine.")
    assert re.search(r"sleep 60`:\] \[Changed[^:]*: c.txt \(new\).\]", sandbox.model.sent(-1))


@BOTH_WAYS
@EITHER
@pytest.mark.own_processes
def test_a_command_is_recorded_after_the_daemon_was_killed_during_it(sandbox, mode, under_git):
    file, editor = sandbox.write("a.txt", "one\n"), Editor(sandbox, mode=mode)
    if under_git:
        commit_all(sandbox.project)
    editor.begin(shell("echo two > a.txt; sleep 60"))
    eventually(lambda: file.read_text() == "two\n")
    editor.process.kill(), editor.process.wait()
    eventually(lambda: not working_in(sandbox.project))
    mine, later = sandbox.write("mine.txt", "since\n"), Editor(sandbox, mode=mode)
    later.session = editor.session
    later.orca("session/open")
    found = [(each["kind"], each["uncertain"]) for each in changes(later)]
    assert found == ([("edit", False)] if mode == TRACED else [("edit", True), ("create", True)])
    later.orca("review/undo", changeIds=[changes(later)[0]["changeId"]])
    assert file.read_text() == "one\n" and mine.exists()
    assert "The daemon ended during" in of_type(later.events(), "notice")[0]["message"]
    assert not any((sandbox.home / "snapshots").iterdir())


@pytest.mark.own_processes
def test_deleting_a_session_frees_what_was_kept_for_it(sandbox):
    sandbox.write("big.bin", os.urandom(200_000))
    editor = Editor(sandbox)
    editor.begin(shell("rm big.bin"), shell("touch started; sleep 60"))
    eventually((sandbox.project / "started").exists)
    editor.process.kill(), editor.process.wait()
    assert sum(each.stat().st_size for each in sandbox.home.rglob("*")) > 400_000
    Editor(sandbox).request("orca/session/delete", sessionId=editor.session)
    assert [each for each in sandbox.home.rglob("*") if each.is_file()] == []


@BOTH_WAYS
def test_many_files_are_announced_after_the_last_and_not_while_they_are_recorded(sandbox, mode):
    editor = Editor(sandbox, mode=mode)
    editor.prompt(tool("shell", command="for n in $(seq 2000); do echo x > f$n; done"))
    assert len(rows(editor)) == 2000
    assert len(eventually(lambda: editor.got("orca/review/changed"))) <= 5


@BOTH_WAYS
@pytest.mark.parametrize("how", ["process", "&"])
def test_what_a_process_does_after_its_call_is_that_calls(sandbox, mode, how):
    file, editor = sandbox.write("notes.txt", "only copy\n"), Editor(sandbox, mode=mode)
    late = f"{wait()}; rm notes.txt"
    call = shell(f"({late}) >/dev/null 2>&1 &") if how == "&" else tool("process", action="start", command=late)
    (started,) = of_type(editor.prompt(call), "tool_call")
    reached(sandbox), go_on(sandbox)
    (row,) = eventually(lambda: changes(editor))
    assert (row["callId"], row["uncertain"], row["undoneWithAll"]) == (
        started["callId"],
        mode != TRACED,
        mode == TRACED,
    )
    assert editor.orca("review/undo", changeIds=[row["changeId"]])["conflicts"] == [] and file.exists()


@BOTH_WAYS
def test_two_sessions_at_once_list_each_change_once(sandbox, mode):
    editor = Editor(sandbox, mode=mode)
    run = editor.begin(shell(f"echo a > a.txt; {wait()}"))
    reached(sandbox)
    first, editor.session = editor.session, None
    sandbox.model.play(
        tool("write_file", path="tool.txt", content="t"), shell("echo b > b.txt"), shell("eval 'touch c'")
    )
    editor.orca("session/prompt", text="Go.")
    go_on(sandbox), run.result(30)

    def doubts():
        return {each["uri"].rpartition("/")[2]: each["uncertain"] for each in changes(editor)}

    assert doubts() == {"tool.txt": False, "b.txt": False, "c": mode != TRACED}
    editor.session = first
    assert doubts() == {"a.txt": mode != TRACED}
    assert ("c stay: another chat" in " ".join(rewind(editor)["notUndone"])) == (mode != TRACED)


def test_a_file_past_the_cap_is_named_before_and_after(sandbox):
    with sandbox.write("huge.db", b"").open("wb") as file:
        file.truncate(21_000_000)
    editor = Editor(sandbox)
    assert "huge.db cannot be undone" in of_type(editor.prompt(shell("touch a")), "notice")[0]["message"]
    assert "huge.db cannot be undone" in results(editor.prompt(shell("rm huge.db")))[0]["output"]
    assert "huge.db was not recorded" in " ".join(rewind(editor)["notUndone"])


def test_recording_steps_aside_in_the_home_folder_and_says_so_once(sandbox):
    sandbox.env["HOME"] = str(sandbox.project)
    events = sandbox.run(shell("touch a"), shell("touch b"))
    assert errors(events) == [False, False]
    assert ["home folder" in each["message"] for each in of_type(events, "notice")] == [True]


def test_only_what_changed_is_stored_and_a_look_stores_nothing(sandbox):
    for number in range(300):
        os.utime(sandbox.write(f"{number}.txt", os.urandom(2000).hex()), (1e9, 1e9))
    commit_all(sandbox.project), age_index(sandbox.project)
    editor = Editor(sandbox)
    editor.prompt(shell("echo x >> 7.txt"))
    stored = [each for each in sandbox.home.rglob("*") if each.is_file() and each.name != "index"]
    assert sum(each.stat().st_size for each in stored if each.stat().st_nlink == 1) < 30_000  # the files have 1.2 MB
    editor.prompt(shell("ls | wc -l; git status --short"))
    assert rewind(editor, 1)["notUndone"] == []


@BOTH_WAYS
def test_an_undo_can_be_redone_after_a_restart_and_beside_later_work(sandbox, mode):
    file, editor = sandbox.write("a.txt", "one\n\n\ntwo\n"), Editor(sandbox, mode=mode)
    editor.prompt(shell("printf '1\\n\\n\\ntwo\\n' > a.txt; echo new > new.txt"))
    editor.orca("review/undo"), editor.orca("session/close")
    editor.prompt(shell("echo three >> a.txt"))
    assert editor.orca("review/list")["canRedo"] and editor.orca("review/redo")["left"] == []
    assert file.read_text() == "1\n\n\ntwo\nthree\n" and len(rows(editor)) == 3
    assert "no undo" in editor.refusal("orca/review/redo", sessionId=editor.session)["message"]
    assert editor.orca("review/undo")["conflicts"] == [] and list(tree(sandbox.project)) == ["a.txt"]
    assert file.read_text() == "one\n\n\ntwo\n"
    assert {json.loads(each.read_bytes())["format"] for each in sandbox.home.glob("sessions/*/journal/**/*.json")} == {
        3
    }


@BOTH_WAYS
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_buffer_that_was_unsaved_before_the_daemon_started_takes_a_commands_edit(sandbox, mode, ending):
    saved = ending.join(["one", "two", "three", "four", "five", ""])
    file, editor = sandbox.write("a.txt", saved), Editor(sandbox, mode=mode)
    editor.open(file, saved.replace("one", "typed"), dirty=True)
    editor.prompt(shell("perl -pi -e 's/five/FIVE/' a.txt"))
    assert editor.texts[file.as_uri()] == saved.replace("one", "typed").replace("five", "FIVE")
