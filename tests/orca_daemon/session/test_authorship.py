"""These tests show that an undo takes what the agent did, and never the work of the user or of another program."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.commands import BOTH_WAYS, TRACED, changes, notices, paused, rewind, rows, shell, users_shell
from support.daemon import of_type, results
from support.editor import Editor
from support.git import commit_all, tree
from support.model_server import edit, tool

LINES = "".join(f"line {number}\n" for number in range(30))
READ = tool("read_file", path="a.txt")
APP = """
import sqlite3, sys
db = sqlite3.connect('db.sqlite3', isolation_level=None)
db.execute('pragma journal_mode=wal'), db.execute('create table t(x)')
log = open('server.log', 'a', buffering=1)
for line in sys.stdin:
    db.execute('insert into t values(?)', [line]), log.write(line), print(flush=True)
"""
WRITER = """
import sqlite3, sys
db = sqlite3.connect('tracked.db', isolation_level=None)
db.execute('insert into t values(2)'), print(flush=True), sys.stdin.read()
"""


@pytest.fixture
def file(sandbox):
    made = sandbox.write("a.txt", LINES)
    sandbox.write(".gitignore", "*.log\n.env\nout/\ndb.sqlite3*\n.*.swp\n")
    commit_all(sandbox.project)
    return made


@BOTH_WAYS
@pytest.mark.parametrize(
    ("before", "during"),
    [
        ("true", "sed -i 's/^line 25$/mine/' a.txt; echo mine > notes.md"),
        ("true", "echo mine > notes.md; git add notes.md; git commit -qm mine"),
        ("echo mine >> a.txt; git stash -q", "git stash pop -q"),
        ("true", "mv a.txt b.txt"),
        ("echo swap > .a.txt.swp", "rm .a.txt.swp"),
    ],
    ids=["saves", "commits", "pops a stash", "moves", "quits vim"],
)
def test_what_the_users_shell_does_during_a_command_stays(sandbox, file, mode, before, during):
    users_shell(sandbox, before)
    editor = Editor(sandbox, mode=mode)
    with paused(editor, sandbox):
        users_shell(sandbox, during)
    mine = tree(sandbox.project)
    assert all(each["uncertain"] for each in changes(editor)) and (mode != TRACED or changes(editor) == [])
    assert "[Changed:" not in sandbox.model.sent(-1)
    assert editor.orca("review/undo")["summary"] == "Nothing was undone." and rewind(editor)["conflicts"] == []
    assert tree(sandbox.project) == mine


@BOTH_WAYS
def test_the_agent_and_the_user_in_one_file(sandbox, file, mode):
    editor = Editor(sandbox, mode=mode)
    with paused(editor, sandbox, "sed -i 's/^line 1$/first/' a.txt", "sed -i 's/^line 9$/last/' a.txt"):
        file.write_text(file.read_text().replace("line 25", "mine"))
    both, undone = file.read_text(), editor.orca("review/undo")
    if mode == TRACED:
        assert file.read_text() == LINES.replace("line 25", "mine") and undone["uncertain"] == []
    else:
        assert file.read_text() == both and [each["label"] for each in undone["uncertain"]] == ["a.txt"]
        assert editor.orca("review/list")["groups"][0]["title"].startswith("Changed while `sed")


@pytest.mark.parametrize(
    ("command", "is_certain"),
    [
        ("sed -i s/line/row/ a.txt", True),
        ("sed -i.bak -e s/line/row/ *.txt && cat a.txt", True),
        ("cd dir && rm ../a.txt", True),
        ("for f in a.txt dir/b.txt; do sed -i s/b/c/ $f; done", True),
        ("mv a.txt dir", True),
        ("rm -r dir; git rm -q a.txt", True),
        ("sed -i s/line/row/ a.txt; sleep 0", False),
        ("sed -i 's/line 1$/echo row/e' a.txt", False),
        ("sed -i s/line/row/ $(ls *.txt)", False),
        ("sed -i s/line/row/ a.txt; sh -n a.txt", False),
        ("perl -pi -e s/line/row/ a.txt", False),
    ],
)
def test_an_untraced_change_is_certain_only_if_the_line_names_it_and_does_nothing_else(
    sandbox, file, command, is_certain
):
    sandbox.write("dir/b.txt", "b\n")
    editor = Editor(sandbox)
    editor.prompt(shell(command))
    assert {each["uncertain"] for each in changes(editor)} == {not is_certain}


def test_a_hooks_own_file_is_certain_and_its_other_changes_are_not(sandbox, file):
    sandbox.configure("[[hooks]]\non = 'after_edit'\ncommand = '''perl -pi -e s/29/end/ \"$ORCA_FILE\"; touch stamp'''")
    editor = Editor(sandbox)
    editor.prompt(READ, edit("a.txt", "line 0", "top"))
    assert [each["label"] for each in editor.orca("review/undo")["uncertain"]] == [
        "stamp"
    ] and file.read_text() == LINES


@BOTH_WAYS
def test_a_running_app_keeps_its_rows_and_its_log(sandbox, file, mode):
    editor = Editor(sandbox, mode=mode)
    with subprocess.Popen([sys.executable, "-c", APP], cwd=sandbox.project, stdin=-1, stdout=-1, text=True) as app:

        def write(word):
            print(word, file=app.stdin, flush=True), app.stdout.readline()

        write("before")
        with paused(editor, sandbox):
            write("during")
        editor.orca("review/undo", includeUncertain=True), rewind(editor, includeUncertain=True)
        write("after")
        app.kill()
    with closing(sqlite3.connect(sandbox.project / "db.sqlite3")) as db:
        assert "".join(x for (x,) in db.execute("select x from t")) == "before\nduring\nafter\n"
    assert (sandbox.project / "server.log").read_text() == "before\nduring\nafter\n"


@BOTH_WAYS
@pytest.mark.parametrize(
    "command", ["mv .env .env.bak", "mv api backend", "git clean -fdx", "rm .env out/run/results.csv", "rm .gitignore"]
)
def test_ignored_files_that_a_command_moved_or_removed_come_back(sandbox, file, mode, command):
    sandbox.write("api/app.py", "x\n"), commit_all(sandbox.project)
    for name in ".env", "api/.env", "out/run/results.csv":
        sandbox.write(name, f"the only {name}\n")
    before, editor = tree(sandbox.project), Editor(sandbox, mode=mode)
    editor.prompt(shell(command))
    assert rewind(editor, includeUncertain=True)["conflicts"] == [] and tree(sandbox.project) == before


@BOTH_WAYS
def test_the_ignored_files_of_a_folder_are_one_row_that_is_undone_whole_and_by_name(sandbox, file, mode):
    db, wal = sandbox.write("db.sqlite3", b"\0one"), sandbox.write("db.sqlite3-wal", b"\0one")
    editor = Editor(sandbox, mode=mode)
    editor.prompt(shell("printf '\\0two' | tee db.sqlite3 db.sqlite3-wal db.sqlite3-shm; mkdir out; touch out/built"))
    (row,) = changes(editor)
    assert (row["kind"], row["undoneWithAll"]) == ("ignored", False) and "made db.sqlite3-shm" in row["note"]
    assert "one by one" in editor.orca("review/undo", includeUncertain=True)["notUndone"][0]
    wal.write_bytes(b"\0later")
    assert editor.orca("review/undo", changeIds=[row["changeId"]])["conflicts"] and db.read_bytes() == b"\0two"
    wal.write_bytes(b"\0two")
    editor.orca("review/undo", changeIds=[row["changeId"]])
    assert [each.read_bytes() for each in sandbox.project.glob("db.*")] == [b"\0one"] * 2


@BOTH_WAYS
def test_a_removed_database_stays_removed_if_its_journal_has_changed_since(sandbox, file, mode):
    db, wal = sandbox.write("db.sqlite3", b"\0"), sandbox.write("db.sqlite3-wal", b"\0")
    editor = Editor(sandbox, mode=mode)
    editor.prompt(shell("rm db.sqlite3"))
    os.utime(wal, (4e9, 4e9))
    assert editor.orca("review/undo")["summary"] == "Nothing was undone." and not db.exists()


def test_a_file_tools_change_to_an_ignored_file_is_like_any_other(sandbox, file):
    log, editor = sandbox.write("x.log", "one\n"), Editor(sandbox)
    editor.prompt(tool("read_file", path="x.log"), edit("x.log", "one", "two"), shell("echo three >> x.log"))
    assert editor.orca("review/undo")["notUndone"] == [] and log.read_text() == "one\n"


@BOTH_WAYS
def test_a_file_that_was_moved_in_from_outside_is_deleted_only_by_name(sandbox, file, mode):
    (outside := sandbox.folder / "downloads").mkdir()
    (outside / "report.csv").write_text("only copy\n"), os.utime(outside / "report.csv", (1e9, 1e9))
    sandbox.configure(f"[sandbox]\nwritable = ['{outside}']")
    editor = Editor(sandbox, mode=mode)
    editor.prompt(shell(f"mv {outside}/report.csv ."))
    editor.orca("review/undo", includeUncertain=True), rewind(editor, includeUncertain=True)
    assert (sandbox.project / "report.csv").exists() and rows(editor) == [("create", "report.csv")]


@pytest.mark.parametrize("count", [1, 2100])
def test_a_visit_to_a_branch_that_ignores_less_makes_no_file_the_agents(sandbox, file, count):
    users_shell(sandbox, "git checkout -qb bare; git rm -q .gitignore; git commit -qm bare; git checkout -q main")
    users_shell(sandbox, f"echo secret > .env; mkdir out; cd out; seq {count} | xargs touch")
    editor = Editor(sandbox)
    editor.prompt(shell("git checkout -q bare"))
    assert [kind for kind, _ in rows(editor)] == ["git"]


def test_the_question_names_what_could_not_be_brought_back(sandbox, file):
    os.truncate(sandbox.write("out/model.bin", b""), 21_000_000)
    editor, titles = Editor(sandbox, mode="ask"), []
    editor.handlers["orca/approval"] = lambda params: titles.append(params["preview"]["title"]) or {"decision": "deny"}
    editor.prompt(*map(shell, ["git clean -fdx", "rm -r out", "rm -rf .git", "rm a.txt"]))
    assert ["no undo covers out/model.bin" in each for each in titles] == [True, True, False, False]
    assert ["no undo covers .git" in each for each in titles] == [False, False, True, False]


@BOTH_WAYS
def test_a_mode_comes_back_whole(sandbox, file, mode):
    file.chmod(0o600), (other := sandbox.write("b.txt", "b\n")).chmod(0o640), commit_all(sandbox.project)
    editor = Editor(sandbox, mode=mode)
    editor.prompt(shell("rm a.txt; chmod 666 b.txt; echo more >> b.txt"))
    assert "mode 640 became 666" in [each["note"] for each in changes(editor)]
    editor.orca("review/undo")
    assert [each.stat().st_mode & 0o777 for each in (file, other)] == [0o600, 0o640]


def test_a_damaged_copy_is_not_restored(sandbox):
    large, editor = sandbox.write("large.bin", os.urandom(100_000)), Editor(sandbox)
    editor.prompt(shell("rm large.bin"))
    (copy,) = sandbox.home.glob("sessions/*/journal/bytes/*")
    os.truncate(copy, 1000)
    undone = editor.orca("review/undo")
    assert undone["conflicts"] and "our copy is damaged" in undone["notUndone"][0] and not large.exists()


def test_a_redo_that_does_only_part_leaves_the_rest_for_the_next(sandbox, file):
    editor = Editor(sandbox)
    editor.prompt(shell("echo work > a.txt; echo notes > notes.md"))
    editor.orca("review/undo")
    file.write_text("in the way\n")
    assert editor.orca("review/redo")["left"] == [file.as_uri()] and (sandbox.project / "notes.md").exists()
    file.write_text(LINES)
    assert editor.orca("review/redo")["left"] == [] and file.read_text() == "work\n"


def test_all_that_any_undo_replaced_can_be_found_and_brought_back(sandbox, file):
    editor = Editor(sandbox)
    for command in "echo work > a.txt", "echo notes > notes.md":
        editor.prompt(shell(command)), editor.orca("review/undo")
    editor.orca("session/close"), file.write_text("in the way\n")
    undone = editor.orca("review/undone")["files"]
    assert [each["label"] for each in undone] == ["notes.md, deleted by an undo", "a.txt, changed by an undo"]
    for each in reversed(undone):
        editor.orca("review/bringBack", undoneId=each["undoneId"])
    texts = {each.name: each.read_text() for each in sandbox.project.glob("[an]*")}
    assert texts == {"a.txt": "in the way\n", "a.before-undo.txt": "work\n", "notes.md": "notes\n"}
    assert editor.orca("review/undone")["files"] == []


@BOTH_WAYS
def test_a_formatter_does_not_take_a_change_over(sandbox, mode):
    files = [sandbox.write(f"{name}.py", "x=1\n\n\n\n\n") for name in "abcdef"]
    editor, added = Editor(sandbox, mode=mode), "x=1\n\n\n\n\nclass A:\n    y=2\n"
    events = editor.prompt(
        tool("read_file", path="a.py"),
        tool("write_file", path="a.py", content=added),
        shell("perl -pi -e 's/=/ = /' *.py"),
    )
    _, writing, formatting = (each["callId"] for each in of_type(events, "tool_call"))
    (row,) = (each for each in changes(editor) if "class" in each["newText"])
    (group,) = editor.orca("review/list")["groups"]
    assert (row["callId"], row["uncertain"], group["callId"]) == (writing, False, formatting)
    assert row["changeId"] not in group["changeIds"] and group["folded"]
    editor.orca("review/undo", changeIds=group["undoIds"])
    assert files[0].read_text() == added
    editor.orca("review/redo"), editor.orca("review/undo")
    assert "class" not in files[0].read_text()


def test_a_call_that_changed_several_files_has_an_undo_of_its_own(sandbox):
    files, editor = [sandbox.write(f"{name}.py", "old(1)\n") for name in "abc"], Editor(sandbox)
    editor.prompt(tool("read_file", path="a.py"), edit("a.py", "old(1)", "old(old)"), shell("sed -i s/old/new/g *.py"))
    (group,) = editor.orca("review/list")["groups"]
    assert (group["fileCount"], group["folded"]) == (3, False)
    editor.orca("review/undo", changeIds=group["undoIds"])
    assert [each.read_text() for each in files] == ["old(old)\n", "old(1)\n", "old(1)\n"]


@BOTH_WAYS
def test_a_call_that_cannot_be_stored_is_still_listed_and_says_so(sandbox, file, mode):
    editor = Editor(sandbox, mode=mode)
    with paused(editor, sandbox, "true", "echo new > a.txt"):
        (journal,) = sandbox.home.glob("sessions/*/journal")
        journal.rename(journal.with_name("away")), journal.write_text("in the way")
    assert rows(editor) == [("edit", "a.txt")] and "cannot be stored" in results(editor.events())[0]["output"]
    assert "not changed" not in notices(editor)
    journal.unlink(), journal.with_name("away").rename(journal)
    editor.prompt(shell("touch b")), editor.orca("session/close")
    assert editor.orca("review/undo", includeUncertain=True)["conflicts"] == [] and file.read_text() == LINES


@BOTH_WAYS
def test_a_database_stays_while_an_app_has_rows_in_its_log(sandbox, mode):
    with closing(sqlite3.connect(path := sandbox.project / "tracked.db")) as db:
        db.execute("pragma journal_mode=wal"), db.execute("create table t(x)")
    commit_all(sandbox.project)
    editor, insert = (
        Editor(sandbox, mode=mode),
        "d = sqlite3.connect('tracked.db'); d.execute('insert into t values(1)')",
    )
    editor.prompt(tool("python", code=f"import sqlite3; {insert}; d.commit(); d.close()"))
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=sandbox.project, stdin=-1, stdout=-1) as app:
        app.stdout.readline()
        assert not any(each["undoneWithAll"] for each in changes(editor))
        assert "one by one" in str(editor.orca("review/undo", includeUncertain=True)["notUndone"])
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("select x from t").fetchall() == [(1,), (2,)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
def test_an_app_can_go_on_writing_a_log_in_which_a_line_was_undone(sandbox):
    log, editor = sandbox.write("log.txt", "1\n"), Editor(sandbox)
    editor.prompt(shell("echo agent >> log.txt"))
    with log.open("a", buffering=1) as app:
        app.write("2\n"), editor.orca("review/undo"), app.write("3\n")
    assert log.read_text() == "1\n2\n3\n"


def test_an_editors_swap_file_is_never_listed(sandbox):
    sandbox.write(".a.txt.swp", "swap")
    with paused(editor := Editor(sandbox), sandbox):
        users_shell(sandbox, "rm .a.txt.swp; echo swap > .b.txt.swp")
    assert changes(editor) == []


def test_a_switch_of_the_users_is_not_put_down_to_a_command_that_does_not_run_git(sandbox, file):
    users_shell(sandbox, "git switch -qc other; echo more >> a.txt; git commit -qam more; git switch -q -")
    editor = Editor(sandbox)
    with paused(editor, sandbox):
        users_shell(sandbox, "git switch -q other")
    assert [(each["kind"], each["uncertain"]) for each in changes(editor)] == [("git", True)]
    assert "by it or by the user: git changed 1 file" in sandbox.model.sent(-1)


def test_what_the_user_wrote_before_a_prompt_is_not_listed_under_its_command(sandbox, file):
    editor = Editor(sandbox)
    for number in range(5):
        editor.prompt(shell("sh -c true"))
        sandbox.write(f"{number}.txt", "mine\n")
    assert changes(editor) == []


def test_a_line_of_the_users_that_the_agent_took_from_its_own_file_is_listed_when_that_file_is_gone(sandbox):
    editor = Editor(sandbox)
    editor.prompt(shell("echo first > new.txt"))
    sandbox.write("new.txt", "first\nmine\n")
    editor.prompt(shell("sed -i s/mine/other/ new.txt"))
    users_shell(sandbox, "mv new.txt moved.txt")
    assert "new.txt stay" in editor.orca("review/undo")["notUndone"][0]
    assert [each["oldText"].strip() for each in changes(editor)] == ["mine"]
