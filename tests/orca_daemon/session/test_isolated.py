import json
import os
import re
import threading
from pathlib import Path

import pytest

from support.confining import needs_sandbox
from support.daemon import KEY, eventually, of_type, results
from support.editor import Editor
from support.git import commit_all, git, tree
from support.model_server import delta, edit, held, tool

TEXT = "one\n\n\n\ntwo\n"


@pytest.fixture
def file(sandbox):
    made = sandbox.write("a.txt", TEXT)
    sandbox.write(".gitignore", ".env\n*.made\n")
    commit_all(sandbox.project)
    return made


def isolated(sandbox, editor=None, **options):
    editor = editor or Editor(sandbox, **options)
    editor.session = editor.request("orca/session/new", isolated=True)["sessionId"]
    return editor


def shell(command):
    return tool("shell", command=command)


def said(editor, command):
    return results(editor.prompt(shell(command)))[0]["output"]


def copies(sandbox):
    return sorted(each.name for each in sandbox.home.glob("copies/*"))


def standing(editor):
    return {each["sessionId"]: each["standing"] for each in editor.request("orca/session/list")["sessions"]}


def test_two_sessions_change_a_file_that_is_being_typed_in_and_both_are_applied(sandbox, file):
    editor = Editor(sandbox)
    editor.open(file), editor.type(file, "one", "one typed")
    first = isolated(sandbox, editor).session
    assert said(editor, "head -1 a.txt; sed -i s/two/TWO/ a.txt").startswith("one typed\n")
    second = isolated(sandbox, editor).session
    events = editor.prompt(tool("read_file", path="a.txt"), edit("a.txt", "one", "ONE"), shell("cat a.txt"))
    assert "two" in results(events)[-1]["output"] and not of_type(events, "file_changed")
    editor.type(file, "\n\n\n", "\n\nmore\n")
    eventually(lambda: standing(editor) == {first: "unapplied", second: "unapplied"})
    assert "-one typed\n+ONE typed" in editor.orca("session/diff")["diff"] and not editor.orca("review/list")["changes"]
    for editor.session in first, second:
        assert editor.orca("session/apply") == {
            "applied": [file.as_uri()],
            "conflicts": [],
            "summary": "Applied a.txt.",
        }
    assert editor.text(file) == "ONE typed\n\nmore\n\nTWO\n" and file.read_text() == TEXT
    eventually(lambda: standing(editor) == {first: "unreviewed", second: "unreviewed"})
    editor.orca("session/close")
    assert second in copies(sandbox) and standing(editor)[second] == "unreviewed", "only a buffer has its work"
    editor.save(file), editor.request("orca/session/close", sessionId=first)
    assert copies(sandbox) == [second] and standing(editor)[first] == "unreviewed"
    editor.session = first
    editor.orca("review/undo")
    assert said(editor, "cat a.txt") == editor.text(file).strip() == "ONE typed\n\nmore\n\ntwo"


def test_the_model_is_asked_to_redo_what_overlaps(sandbox, file, model):
    editor = isolated(sandbox)
    said(editor, "sed -i s/one/theirs/ a.txt")
    editor.open(file), editor.type(file, "one", "mine")
    assert editor.orca("session/apply")["conflicts"] == [file.as_uri()]
    model.play(tool("read_file", path="a.txt"), edit("a.txt", "mine", "mine and theirs"))
    assert editor.orca("session/send", text="/apply redo")["outcome"] == "done"
    eventually(lambda: len(of_type(editor.events(), "result")) == 2)
    assert "-mine\\n+theirs" in json.dumps(model.requests[-1])
    assert not editor.orca("session/apply")["conflicts"] and editor.text(file).startswith("mine and theirs\n")


def test_a_file_that_went_in_only_in_part_is_named_as_that(sandbox, file):
    editor = isolated(sandbox)
    said(editor, "sed -i 's/one/theirs/; s/two/TWO/' a.txt")
    editor.open(file), editor.type(file, "one", "mine")
    assert editor.orca("session/apply")["summary"].startswith("Applied part of a.txt. Left in the copy")


def test_why_a_file_stays_in_the_copy_is_said_to_the_user(sandbox, file):
    editor = isolated(sandbox)
    said(editor, "rm a.txt")
    editor.open(file), editor.type(file, "one", "mine")
    message = editor.orca("session/apply", overlaps="theirs")["summary"]
    assert "has unsaved text in the editor" in message and "Ask the user" not in message


def test_the_original_is_out_of_reach_by_path_variable_and_attachment(sandbox, file, model):
    sandbox.write("private/key.txt", "hidden words\n")
    sandbox.configure(f'[deny]\nread = ["{sandbox.project}/private/**"]')
    sandbox.env["PYTHONPATH"] = f"/usr/none{os.pathsep}{sandbox.project}/src"
    editor, before = isolated(sandbox), tree(sandbox.project)
    calls = [
        tool("write_file", path=str(sandbox.project / "b.txt"), content="x"),
        shell(f"echo x > '{file}'"),
        tool("read_file", path="private/key.txt"),
        shell("echo $PYTHONPATH"),
    ]
    outputs = [each["output"] for each in results(editor.prompt(calls, attachments=[{"uri": file.as_uri()}]))]
    assert all("You work in a copy" in each for each in outputs[:2]) and "deny rule" in outputs[2]
    assert re.fullmatch(rf"/usr/none:{sandbox.home}/copies/.*/src", outputs[3])
    assert "[Attached: a.txt]" in json.dumps(model.requests[0]) and tree(sandbox.project) == before


@needs_sandbox
def test_the_sandbox_confines_it_to_its_copy_where_edits_need_no_question(sandbox, file):
    sandbox.configure('[worktree]\nsetup = "cat a.txt > set-up.made; touch $HOME/escaped"')
    editor = isolated(sandbox, mode="sandbox")
    output = said(editor, f"git log --format=%s; head -1 set-up.made; echo x > new; ls '{sandbox.project}' ../../git")
    assert output.startswith("work\none\n") and output.count("No such file") == 2
    assert not results(editor.prompt(tool("write_file", path="b.txt", content="b")))[0]["isError"]
    assert editor.orca("session/apply")["summary"] == "Applied b.txt, new."
    assert not editor.got("orca/approval") and not (sandbox.folder / "escaped").exists()


def test_set_up_runs_once_with_the_projects_trust_and_its_changes_are_no_work(sandbox, file, model):
    sandbox.write(".env", "A=1\n")
    sandbox.write(".orca/config.toml", '[worktree]\nbring = ".env"\nsetup = "cat .env >> lock; echo no luck; exit 3"')
    assert "No such file" in said(isolated(sandbox), "cat lock")
    sandbox.command("trust")
    editor = isolated(sandbox)
    assert said(editor, "cat lock") == said(editor, "cat lock") == "A=1"
    assert "Exit code 3.\\nno luck" in json.dumps(model.requests[-1]) and not editor.orca("session/diff")["files"]


def test_grants_notes_and_trust_are_the_repositorys(sandbox, file):
    editor = isolated(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda params: {"decision": "workspace"}
    editor.prompt(shell("touch x"), tool("memory", action="save", text="Tabs here."))
    git(sandbox.project, "worktree", "add", "-q", str(linked := sandbox.folder / "linked"))
    sandbox.command("trust")
    main, sandbox.project = sandbox.project, linked
    assert "touch" in sandbox.command("grants").stdout and "Tabs here." in sandbox.command("memory").stdout
    assert Editor(sandbox).request("orca/status")["trusted"]
    sandbox.write(".orca/config.toml", 'mode = "auto"')
    assert not Editor(sandbox).request("orca/status")["trusted"]
    sandbox.command("trust", "--revoke")
    assert not Editor(sandbox, folders=[main]).request("orca/status")["trusted"]


@pytest.mark.own_processes
def test_work_is_removed_only_on_the_users_word_and_other_copies_go_after_a_kill(sandbox, file):
    editor = isolated(sandbox)
    said(editor, "cat a.txt")
    working = isolated(sandbox, editor).session
    said(editor, "echo work > b.txt")
    editor.orca("session/apply"), editor.orca("review/undo")
    editor.process.kill(), editor.process.wait()
    assert len(copies(sandbox)) == 2
    assert re.search(rf"{working} .*\n +copy of 0.\d MB in ", sandbox.command("sessions").stdout)
    assert copies(sandbox) == [working]
    assert "--discard" in sandbox.command("sessions", "--delete", working).stderr
    editor = Editor(sandbox)
    editor.session = working
    assert "/discard" in editor.refusal("orca/session/delete", sessionId=working)["message"]
    assert said(editor, "cat b.txt") == "work"
    assert "/discard force" in editor.orca("session/send", text="/discard")["message"]
    editor.orca("session/send", text="/discard force")
    assert "No such file" in said(editor, "cat b.txt")
    editor.orca("session/delete")
    assert not copies(sandbox)


def test_the_state_after_a_discard_has_the_mode_and_the_model(sandbox, file):
    editor = isolated(sandbox)
    said(editor, "echo work > b.txt")
    editor.orca("session/discard"), editor.orca("review/list")
    state = editor.got("orca/session/state")[-1]
    assert (state["mode"], state["model"], state["unappliedCount"]) == ("auto", "test", 0)


def test_what_the_user_saves_in_the_copy_counts_as_work_to_apply(sandbox, file):
    editor = isolated(sandbox)
    in_copy = editor.open(Path(said(editor, "pwd").splitlines()[0], "a.txt"))
    editor.type(in_copy, "one", "mine"), editor.save(in_copy)
    eventually(lambda: editor.got("orca/session/state")[-1]["unappliedCount"] == 1)


def test_the_diff_of_a_copy_shows_no_key(sandbox, file):
    editor = isolated(sandbox)
    said(editor, f"printf '%s%s' {KEY[:5]} {KEY[5:]} > b.txt")
    shown = editor.orca("session/diff")["diff"]
    assert "b.txt" in shown and KEY not in shown


def test_applying_again_after_the_copy_has_gone_says_that_nothing_is_left(sandbox, file):
    editor = isolated(sandbox)
    said(editor, "echo work > b.txt")
    editor.orca("session/apply"), editor.orca("session/close")
    assert not copies(sandbox) and editor.orca("session/apply")["summary"] == "Nothing is left to apply."


def test_a_rewind_undoes_in_the_copy_and_says_what_stays_applied(sandbox, file):
    editor = isolated(sandbox)
    said(editor, "echo work > b.txt"), editor.orca("session/apply")
    assert "stays there" in editor.orca("session/rewind", keepPrompts=0, undoFiles=True)["notUndone"][-1]
    assert (sandbox.project / "b.txt").exists() and "No such file" in said(editor, "cat b.txt")


def test_apply_waits_for_no_half_finished_work(sandbox, file):
    editor, gate = isolated(sandbox), threading.Event()
    run = editor.begin(shell("touch half"), held(delta(content="Wait"), gate))
    eventually(lambda: of_type(editor.events(), "assistant_delta"))
    assert "still working" in editor.refusal("orca/session/apply", sessionId=editor.session)["message"]
    assert standing(editor) == {editor.session: "working"}
    gate.set(), run.result(30)


def test_without_git_it_says_so(sandbox):
    assert "needs git" in Editor(sandbox).refusal("orca/session/new", isolated=True)["message"]
    assert "needs git" in sandbox.run(flags=["--worktree"], code=2)[-1]["message"] and not copies(sandbox)


def test_from_the_command_line(sandbox, file):
    session = sandbox.run(shell("sed -i s/two/TWO/ a.txt"), flags=["--worktree"])[-1]["sessionId"]
    assert "TWO" in results(sandbox.run(shell("cat a.txt"), flags=["--continue"]))[0]["output"]
    assert "+TWO" in sandbox.command("sessions", "--diff", session).stdout and file.read_text() == TEXT
    assert json.loads((sandbox.home / f"sessions/{session}.jsonl").read_text().split("\n")[0])["format"] >= 2
    assert sandbox.command("sessions", "--apply", session).stdout == "Applied a.txt.\n"
    assert "TWO" in file.read_text() and not copies(sandbox)
    sandbox.run(shell("touch b"), flags=["--continue"])
    assert "new branch kept" in sandbox.command("sessions", "--branch", session, "kept").stdout and not copies(sandbox)
    assert git(sandbox.project, "diff", "--name-only", "main", "kept") == "b\n"


@pytest.mark.parametrize("in_a_copy", [False, True])
def test_isolated_subagents_edit_at_once_and_what_overlaps_comes_back_as_a_diff(sandbox, file, model, in_a_copy):
    def answer(request):
        task, last = json.dumps(request["messages"][1]), request["messages"][-1]
        if last["role"] == "tool" or "subagent" not in task:
            return "Done."
        both = f"touch {sandbox.folder}/at$$; until [ $(ls {sandbox.folder}/at* | wc -l) = 3 ]; do sleep .05; done"
        return shell(f"sed -i {re.search('s/[a-z]+/[A-Z]+/', task)[0]} a.txt; {both}; grep -c [A-Z] a.txt")

    editor = isolated(sandbox) if in_a_copy else Editor(sandbox)
    tasks = "s/one/ONE/", "s/two/TWO/", "s/two/SECOND/"
    events = editor.prompt([tool("subagent", task=each, isolated=True) for each in tasks], *[answer] * 7)
    assert [each["output"][:2] for each in of_type(events, "tool_result") if each["name"] == "shell"] == ["1\n"] * 3
    answers = [each["output"] for each in of_type(events, "tool_result") if each["name"] == "subagent"]
    assert (
        sum("Applied a.txt." in each for each in answers) == 2 and sum("not applied" in each for each in answers) == 1
    )
    if in_a_copy:
        assert file.read_text() == TEXT
        editor.orca("session/apply")
    assert re.fullmatch(r"ONE\n{4}(TWO|SECOND)\n", file.read_text()) and len(copies(sandbox)) == 1 + in_a_copy
    assert not editor.orca("review/undo")["conflicts"] and file.read_text() == TEXT
    kept = re.search(r"--discard (\w+)", of_type(events, "notice")[-1]["message"])[1]
    assert sandbox.command("sessions", "--discard", kept).returncode == 0 and len(copies(sandbox)) == in_a_copy


@needs_sandbox
def test_in_the_sandbox_it_commits_and_can_harm_neither_the_users_objects_nor_a_later_git(sandbox, file):
    sandbox.write("tracked.pem", "MARKER\n"), commit_all(sandbox.project)
    editor, before = isolated(sandbox, mode="sandbox"), tree(sandbox.project / ".git")
    assert "Exit code" not in said(editor, "git checkout -qb work; echo x >> a.txt; git add -A; git commit -qm Work")
    assert said(editor, "git show --format=%s --name-only; git status -s").split() == ["Work", "a.txt"]
    harm = "for f in $(find .git/objects $(cat .git/objects/info/alternates) -type f); do chmod +w $f; : > $f; done"
    for path in "config", "commondir", "hooks/pre-commit", "info/attributes", "objects/info/alternates":
        assert "git's config and hooks are read-only" in said(editor, f"echo x >> .git/{path}")
    assert "busy" in said(editor, "mv .git old") and "busy" in said(editor, "mv .git/objects .git/old")
    assert not any(".git" in each.get("output", "") for each in editor.events() if "[Changed" in each.get("output", ""))
    said(editor, harm)
    assert tree(sandbox.project / ".git") == before


def test_dependencies_are_brought_unasked_and_a_setting_that_is_added_later_takes_hold(sandbox, file):
    for name in "web/package.json", "web/node_modules/dep/index.js", ".env":
        sandbox.write(name, "{}")
    editor = isolated(sandbox)
    assert said(editor, "cat web/node_modules/dep/index.js; ls .env 2>/dev/null; echo x >> a.txt").startswith("{}\n[")
    sandbox.configure('[worktree]\nbring = ".env"\nsetup = "touch lock"')
    assert said(editor, "ls .env lock").split() == [".env", "lock"]
    assert [each["uri"] for each in editor.orca("session/diff")["files"]] == [file.as_uri()]


def test_typing_in_the_copy_is_applied_and_ignored_results_are_named_and_kept(sandbox, file):
    editor = isolated(sandbox)
    editor.prompt(shell("echo 42 > results.made; mkdir __pycache__; touch __pycache__/a.pyc"))
    there = Path(editor.orca("session/open")["copyRoot"], "a.txt")
    editor.open(there), editor.type(there, "one", "one typed")
    summary = editor.orca("session/apply")["summary"]
    assert "one typed" in file.read_text() and "Git ignores results.made, so" in summary
    editor.orca("session/close")
    assert not copies(sandbox) and (sandbox.home / f"sessions/{editor.session}/results/results.made").exists()


def test_what_a_command_writes_in_a_folder_that_was_brought_outlives_the_copy(sandbox, file):
    for name in "changed", "same":
        sandbox.write(f"data.made/{name}.csv", "1\n")
    sandbox.configure('[worktree]\nbring = "data.made"')
    editor = isolated(sandbox)
    editor.prompt(shell("sleep 0.05; cd data.made; echo 2 | tee new.csv >> changed.csv; touch a.pyc"))
    editor.orca("session/close")
    kept = sandbox.home / f"sessions/{editor.session}/results/data.made"
    assert {each.name: each.read_text() for each in kept.iterdir()} == {"changed.csv": "1\n2\n", "new.csv": "2\n"}


def test_the_files_that_are_offered_for_a_mention_are_those_of_the_copy(sandbox, file):
    editor = isolated(sandbox)
    editor.prompt(shell("touch new-there.txt"))
    sandbox.write("new-here.txt", "")
    assert [each["path"] for each in editor.orca("file/search", query="new-")["files"]] == ["new-there.txt"]


def test_a_fork_tells_both_that_the_work_stays_behind(sandbox, file):
    editor = isolated(sandbox)
    editor.prompt(shell("touch made"))
    editor.session = editor.orca("session/fork")["sessionId"]
    assert "stays in the other chat" in str(editor.orca("session/open")["events"])
    editor.prompt("Done.")
    assert "stays in the other chat" in sandbox.model.sent()


def test_the_list_says_what_a_copy_really_holds(sandbox, file):
    editor = isolated(sandbox)
    editor.prompt(shell("echo x >> a.txt; git commit -qam Work"))
    assert "Its commit stays in the copy" in editor.orca("session/apply")["summary"]
    editor.orca("review/keep"), editor.orca("session/close")
    (listed,) = editor.request("orca/session/list")["sessions"]
    assert (listed["standing"], listed["standingLabel"]) == ("done", "done, with commits in its copy")
    editor.prompt(shell("touch more"))
    eventually(lambda: standing(editor) == {editor.session: "unapplied"})
    editor.orca("session/branch", name="kept")
    eventually(lambda: standing(editor) == {editor.session: "done"})


def test_a_branch_says_in_how_many_files_it_has_text_that_the_user_had_not_committed(sandbox, file):
    for number in range(12):
        sandbox.write(f"mine{number:02}.txt", "untracked\n")
    editor = isolated(sandbox)
    editor.prompt(shell("for each in mine*; do echo more >> $each; done"))
    summary = editor.orca("session/branch", name="kept")["summary"]
    assert "had not committed, and so has that too, in: mine00.txt, " in summary and "mine09.txt and 2 more." in summary


def test_an_overlap_is_named_by_its_line_and_a_command_settles_it(sandbox, file):
    editor = isolated(sandbox)
    editor.prompt(shell("sed -i s/two/theirs/ a.txt"))
    file.write_text(TEXT.replace("two", "mine"))
    assert "a.txt:5." in editor.orca("session/apply")["summary"]
    assert editor.orca("session/send", text="/apply theirs a.txt")["outcome"] == "done"
    assert file.read_text() == TEXT.replace("two", "theirs") and not editor.orca("session/diff")["files"]


def test_a_stopped_subagents_half_written_work_is_not_merged(sandbox, file):
    editor, half = Editor(sandbox), f"echo half > a.txt; touch {sandbox.folder}/half; sleep 60"
    running = editor.begin(tool("subagent", task="Rewrite it.", isolated=True), shell(half))
    eventually((sandbox.folder / "half").exists)
    editor.orca("session/cancel"), running.result(30)
    assert file.read_text() == TEXT and len(copies(sandbox)) == 1
    assert "was not merged" in of_type(editor.events(), "notice")[-1]["message"]
