import json
import shutil
import time

import pytest

from support.daemon import eventually, of_type
from support.editor import Editor, reopened
from support.git import commit_all, git, tree
from support.model_server import edit, error, tool

FINDING = tool("comment", path="a.py", line=2, text="It divides by zero\nif b is 0.")


@pytest.fixture
def branch(sandbox):
    """Makes a branch that changes a.py, while main has moved on too."""
    sandbox.write("a.py", "def share(a, b):\n    return a\n"), sandbox.write("b.py", "b = 1\n")
    (
        sandbox.write("old_name.py", "".join(f"line_{n} = {n}\n" for n in range(40))),
        sandbox.write(".gitignore", "*.log\n"),
    )
    commit_all(sandbox.project), git(sandbox.project, "branch", "feature")
    sandbox.write("on_main.py", "later = 1\n"), commit_all(sandbox.project)
    git(sandbox.project, "checkout", "-q", "feature")
    sandbox.write("a.py", "def share(a, b):\r\n    return a / b\r\n")
    git(sandbox.project, "mv", "old_name.py", "new_name.py"), git(sandbox.project, "commit", "-qam", "Share fairly")


def review(editor, *steps, text="/code-review main"):
    """Returns the last event of the review's run."""
    editor.session_id(), editor.model.play(*steps)
    before = len(editor.events())
    editor.orca("session/send", text=text)
    return eventually(lambda: [each for each in editor.events()[before:] if each["type"] in ("result", "error")])[0]


def task(model, number=0):
    return model.requests[number]["messages"][1]["content"]


def test_a_branch_is_reviewed_apart_from_the_chat_and_a_finding_can_be_fixed(sandbox, branch):
    editor = Editor(sandbox)
    editor.prompt("Noted.", text="My secret plan.")
    editor.type(editor.open(sandbox.project / "b.py"), "1", "UNSAVED")
    sandbox.write("untracked.py", "fresh = 1\n"), sandbox.write("run.log", "IGNORED\n")
    before = tree(sandbox.project)
    writes = [
        tool("write_file", path="x", content=""),
        tool("shell", command="rm a.py"),
        tool("move_file", path="a.py", to="y"),
    ]
    end = review(editor, [*writes, tool("shell", command="git log --format=%s")], FINDING, "I ran no test.")
    asked = task(sandbox.model, 1)
    assert (
        "=== a.py\n@@\n1  def share(a, b):\n-    return a\n2 +    return a / b" in asked and "- Share fairly" in asked
    )
    assert "1 +b = UNSAVED" in asked and "untracked.py (new)" in asked and "new_name.py (was old_name.py)" in asked
    assert not [each for each in ("later = 1", "IGNORED", "line_7", "secret plan") if each in sandbox.model.sent(1)]
    assert tree(sandbox.project) == before and "Share fairly" in sandbox.model.requests[2]["messages"][-1]["content"]
    assert end["text"].startswith("1 finding in the work since main (4 files).\n\n- #1 a.py:2: It divides by zero if b")

    editor = reopened(sandbox, editor)
    (finding,) = editor.orca("comment/list")["comments"]
    assert (finding["author"], finding["status"], finding["place"]) == ("agent", "waiting", "a.py:2")
    review(editor, edit("a.py", "a / b", "a / (b or 1)"), "#1: Guarded.", text="/comments fix all")
    assert "secret plan" in sandbox.model.sent() and "=== a.py" not in sandbox.model.sent()
    assert [each["statusLabel"] for each in editor.orca("comment/list")["comments"]] == ["answered, lines changed"]


def test_review_with_a_name_leads_there_and_replaces_the_last_findings(sandbox, branch):
    editor = Editor(sandbox, capabilities={"experimental": {"orca": {"approval": True, "commands": ["review"]}}})
    assert editor.orca("session/send", text="/review g3, 4")["outcome"] == "command"
    review(editor, FINDING, "Done.", text="/review main")
    assert review(editor, "All is well.", text="/code-review")["text"].startswith("No findings in the work since main")
    assert not editor.orca("comment/list")["comments"]


def test_review_with_many_numbers_and_a_word_is_answered_at_once(sandbox, branch):
    editor = Editor(sandbox, capabilities={"experimental": {"orca": {"approval": True, "commands": ["review"]}}})
    editor.session_id()
    began = time.monotonic()
    sent = editor.orca("session/send", text=f"/review {' '.join(map(str, range(10, 37)))} x")
    assert sent["message"] == "Nothing was reviewed." and time.monotonic() - began < 5


def test_without_a_base_it_takes_the_uncommitted_work_and_shows_no_secret(sandbox, branch):
    (outside := sandbox.folder / "outside.txt").write_text("PRIVATE\n")
    (sandbox.project / "link.txt").symlink_to(outside)
    (
        sandbox.write(".env", "TOKEN=PRIVATE\n"),
        sandbox.write("logo.png", b"\0PRIVATE"),
        sandbox.write("uv.lock", "PRIVATE"),
    )
    sandbox.write("empty.py", ""), (sandbox.project / "b.py").unlink(), (sandbox.project / "a.py").touch()
    (
        git(sandbox.project, "config", "filter.x.clean", "touch RAN; cat"),
        sandbox.write(".git/info/attributes", "* filter=x"),
    )
    review(Editor(sandbox), text="/code-review")
    asked = task(sandbox.model)
    assert "PRIVATE" not in asked and "a.py" not in asked and not (sandbox.project / "RAN").exists()
    headings = [row[4:] for row in asked.split("\n") if row.startswith("===")]
    assert headings == [
        ".env (new, not shown: kept from the model)",
        "b.py (deleted)",
        "empty.py (new)",
        "link.txt (new, not shown: not text, or too large)",
        "logo.png (new, not shown: not text, or too large)",
        "uv.lock (new, not shown: generated)",
    ]


def test_each_page_of_a_large_diff_has_its_own_reviewer(sandbox):
    git(sandbox.project, "init", "-q")
    for name in "abc":
        sandbox.write(f"{name}.py", "".join(f"{name}_{n} = {n}\n" for n in range(2000 if name == "a" else 100)))
    sandbox.run(prompt="/code-review", flags=["--context-window", 16_000])
    tasks = [task(sandbox.model, number) for number in range(len(sandbox.model.requests))]
    assert len(tasks) == 3 and all(len(each) < 17_000 and "c.py (new)" in each for each in tasks)
    assert all("\n".join(tasks).count(f"\n{n + 1} +a_{n} = ") == 1 for n in range(2000))


@pytest.mark.parametrize(
    ("base", "words"),
    [("nope", "no branch or commit named 'nope'"), ("--output=x", "no branch"), ("main extra", "no branch")],
)
def test_a_wrong_base_is_named(sandbox, branch, base, words):
    end = sandbox.run(prompt=f"/code-review {base}", code=2)[-1]
    assert (
        words in end["message"] and "needsSetup" not in end and end["canRetry"] is False and not sandbox.model.requests
    )


def test_with_nothing_to_review_no_model_is_asked(sandbox):
    assert "no git repository" in sandbox.run(prompt="/code-review", code=2)[-1]["message"]
    commit_all(sandbox.project)
    assert "nothing to review" in sandbox.run(prompt="/code-review")[-1]["text"] and not sandbox.model.requests


def test_a_review_that_is_cut_short_does_not_say_that_all_is_well(sandbox, branch):
    assert sandbox.run(error(401, "bad key"), prompt="/code-review main", code=1)[-1]["code"] == "auth"
    events = sandbox.run(*[tool("glob", pattern="*")] * 2, prompt="/code-review main", flags=["--max-turns", 2], code=1)
    assert "unfinished" in events[-1]["message"]


def test_a_retry_after_a_failed_review_reviews_again(sandbox, branch):
    editor = Editor(sandbox)
    assert review(editor, error(401, "bad key"))["type"] == "error"
    assert review(editor, FINDING, "All checked.", text="/retry")["text"].startswith("1 finding")


def test_a_script_gets_one_line_for_each_finding_or_json(sandbox, branch):
    sandbox.model.play(FINDING, "I ran no test.", FINDING, error(401, "bad key"))
    done = sandbox.command("review", "main", *sandbox.flags)
    assert (done.returncode, done.stdout) == (0, "a.py:2: It divides by zero if b is 0.\n")
    assert done.stderr.endswith("1 finding in the work since main (2 files).\nI ran no test.\n")
    done = sandbox.command("review", "--json", *sandbox.flags)
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["status"]) == (1, "error") and "bad key" in printed["summary"]
    assert printed["findings"] == [{"path": "a.py", "line": 2, "endLine": 2, "text": "It divides by zero\nif b is 0."}]
    assert not Editor(sandbox).orca("comment/list")["comments"]


def test_a_commit_message_is_drafted_for_what_was_kept_or_is_staged(sandbox, branch):
    editor = Editor(sandbox)

    def refusal():
        return editor.refusal("orca/review/commitMessage", sessionId=editor.session_id())["message"]

    assert "Nothing has changed" in refusal()
    changes = edit("new_name.py", "line_1 ", "KEPT "), edit("new_name.py", "line_30 ", "PENDING ")
    editor.prompt(
        tool("read_file", path="new_name.py"), *changes, tool("write_file", path="c.py", content="c\n"), text="My wish."
    )
    assert "Keep the changes first" in refusal()
    (kept,) = (each for each in editor.orca("review/list")["changes"] if "KEPT" in each["newText"])
    editor.orca("review/keep", changeIds=[kept["changeId"]])
    sandbox.model.play("```text\nName it well\n\nBecause.\n```")
    drafted, asked = editor.orca("review/commitMessage"), task(sandbox.model, -1)
    assert drafted["message"] == "Name it well\n\nBecause." and "still to be reviewed (2)" in drafted["about"]
    assert all(each in asked for each in ("Share fairly", "My wish.", "+KEPT")) and "PENDING" not in asked
    assert "c.py" not in asked and len(of_type(editor.events(), "result")) == 1
    git(sandbox.project, "add", "c.py")
    assert "staged" in editor.orca("review/commitMessage")["about"]
    assert "c.py (new)" in task(sandbox.model, -1) and "KEPT" not in task(sandbox.model, -1)


def test_in_an_editor_that_git_has_started_the_message_is_for_gits_own_index(sandbox, branch):
    sandbox.write("b.py", "b = 2\n"), sandbox.write("untracked.py", "u = 1\n"), git(sandbox.project, "add", "b.py")
    sandbox.env["GIT_INDEX_FILE"] = shutil.copy(sandbox.project / ".git/index", str(sandbox.folder / "index.lock"))
    git(sandbox.project, "reset", "-q")
    Editor(sandbox).orca("review/commitMessage")
    assert "+b = 2" in task(sandbox.model) and "untracked" not in task(sandbox.model)
