"""These tests review, undo and bring back changes whose authors differ."""

import time

import pytest

from support.daemon import eventually
from support.git import commit_all
from support.model_server import edit, tool

pytestmark = pytest.mark.editors

FORMAT = tool("shell", command="sh format.sh")
READ = tool("read_file", path="a.py")


@pytest.fixture
def files(nvim, sandbox):
    sandbox.write("format.sh", "sed -i 's/=/ = /' b.py c.py\n")
    made = [sandbox.write(name, "x=1\n") for name in ("a.py", "b.py", "c.py")]
    nvim.mode("auto")
    return made


def hold(files, *texts):
    eventually(lambda: tuple(file.read_text().strip() for file in files) == texts)


def test_uncertain_changes_stand_apart_and_cost_one_more_key(nvim, files):
    nvim.ex("edit b.py")
    nvim.run(FORMAT, READ, edit("a.py", "1", "2"))
    eventually(lambda: nvim.status() == "Orca: 1 change, 2 uncertain")
    marks = str(eventually(lambda: nvim.vim.api.buf_get_extmarks(0, -1, 0, -1, {"details": True})))
    assert "Changed while `sh format.sh` ran" in marks and "OrcaAdded" not in marks
    nvim.ex("Orca undo file")
    nvim.hears("Nothing was undone.")
    nvim.ex("Orca review")
    assert eventually(nvim.rows)[:2] == ["+1 -1  x=2", "▾ Changed while `sh format.sh` ran: 2 files"]
    nvim.ex("Orca undo all")
    assert nvim.offer().startswith("Undid changes to a.py.")
    nvim.keys("<CR>")
    assert not nvim.window("offer")
    hold(files, "x=1", "x = 1", "x = 1")
    nvim.ex("Orca undo all")
    assert nvim.offer().startswith("Nothing was undone.")
    nvim.keys("y")
    hold(files, "x=1", "x=1", "x=1")
    nvim.hears("Undid changes to b.py")


def test_typing_does_not_answer_the_offer_of_a_rewind_and_files_can_be_picked(nvim, files):
    nvim.run(FORMAT)
    nvim.pick("Orca rewind 1", "edits")
    eventually(lambda: nvim.window("offer"))
    for _ in range(20):
        nvim.keys("y")
        time.sleep(0.03)
    assert nvim.offer().endswith("Undo it too?\n  b.py\n  c.py") and "Nothing was undone." in nvim.chat()
    nvim.keys("jju")
    hold(files, "x=1", "x = 1", "x=1")
    nvim.sees("Undid changes to c.py.")
    assert nvim.offer().endswith("?\n  b.py")
    nvim.keys("<Esc>")
    assert not nvim.window("offer") and nvim.lines("orca://input") == ["Go."]


def test_a_call_has_its_own_undo_and_what_that_replaced_can_be_brought_back(nvim, files):
    nvim.run(tool("shell", command="sed -i s/1/2/ a.py b.py"))
    nvim.ex("Orca review")
    assert eventually(nvim.rows) == ["▾ 2 files by sed -i s/1/2/ a.py b.py", "│ +1 -1  x=2", "│ +1 -1  x=2"]
    nvim.ex("Orca undo")
    hold(files, "x=1", "x=1", "x=1")
    nvim.ex("cclose | edit a.py | Orca redo")
    nvim.hears("Redid a.py")
    nvim.ex("Orca undo call")
    hold(files, "x=1", "x=1", "x=1")
    nvim.pick("Orca undone", "^b.py")
    nvim.hears("b.py is as it was before the undo.")
    hold(files, "x=1", "x=2", "x=1")


@pytest.mark.parametrize("verb", ["undo", "keep"])
def test_missing_typing_is_listed_first_and_is_restored_or_dismissed(nvim, sandbox, files, verb):
    sandbox.write("revert.sh", "git checkout -- a.py\n")
    commit_all(sandbox.project)
    nvim.ex("edit a.py")
    nvim.keys("Omine<CR><CR><Esc>")
    nvim.run(READ, edit("a.py", "1", "2"), tool("shell", command="sh revert.sh"))
    eventually(lambda: "your text is missing" in nvim.status())
    nvim.ex("Orca keep all")
    eventually(lambda: nvim.status() == "Orca: your text is missing")
    nvim.ex("Orca review")
    assert eventually(nvim.rows)[0].startswith("Your text.") and nvim.rows()[1] == "│ mine"
    nvim.ex(f"Orca {verb}")
    eventually(lambda: nvim.status() == "")
    assert ("mine" in nvim.lines("a.py")) == (verb == "undo")


def test_ignored_files_are_one_row_that_is_undone_only_by_name(nvim, sandbox):
    sandbox.write(".gitignore", "data/\n")
    files = [sandbox.write(f"data/{name}", "1\n") for name in "ab"]
    commit_all(sandbox.project)
    nvim.mode("auto")
    nvim.run(tool("shell", command="sed -i s/1/2/ data/a data/b"))
    nvim.ex("Orca undo all")
    assert "one by one" in nvim.hears("Nothing was undone.")
    nvim.ex("Orca review")
    (row,) = eventually(nvim.rows)
    assert row.startswith("data: undone only by name: ignored by git")
    nvim.ex("Orca undo")
    hold(files, "1", "1")


def test_an_action_reaches_only_one_chat(nvim):
    file = nvim.open("a.py", "one\n\n\ntwo\n")
    nvim.mode("edit")
    nvim.run(READ, edit("a.py", "one", "ONE"), text="The first.")
    nvim.ex("Orca new")
    eventually(lambda: "go on typing" in nvim.chat())
    nvim.keys("<Esc>")
    nvim.mode("edit")
    nvim.run(READ, edit("a.py", "two", "TWO"), text="The second.")
    nvim.ex("Orca diff")
    eventually(lambda: nvim.lines("orca://original/a.py") == ["ONE", "", "", "two"])
    nvim.ex("tabclose")
    assert nvim.call("bufname") == "orca://input"
    nvim.ex("wincmd h | Orca undo file")
    hold([file], "ONE\n\n\ntwo")
    nvim.ex("Orca redo")
    hold([file], "ONE\n\n\nTWO")
    eventually(lambda: nvim.hears("Redid") and nvim.status() == "Orca: 2 changes")
    nvim.ex("Orca keep all")
    eventually(lambda: nvim.status() == "Orca: 1 change")
    nvim.pick("Orca undo all", "The first")
    hold([file], "one\n\n\nTWO")


def test_review_leads_to_the_work_in_a_copy(nvim, sandbox):
    sandbox.write("a.txt", "one\n")
    commit_all(sandbox.project)
    nvim.mode("edit")
    nvim.model.play(tool("write_file", path="b.txt", content="new\n"))
    nvim.ex("Orca isolated Go.")
    eventually(lambda: "1 to apply" in nvim.status())
    nvim.ex("Orca review")
    nvim.hears(":Orca apply preview")
