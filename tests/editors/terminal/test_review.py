"""These tests review, undo and bring back changes in the chat."""

import re
import time

import pytest

from support.editor import Editor
from support.git import commit_all
from support.model_server import edit, tool
from support.terminal import answer, enter, refused

pytestmark = pytest.mark.editors

FORMAT = tool("shell", command="sh format.sh")
OFFER = "Enter: no"


@pytest.fixture
def files(sandbox):
    sandbox.write("format.sh", "sed -i 's/=/ = /' b.py c.py\n")
    return [sandbox.write(name, "x=1\n") for name in ("a.py", "b.py", "c.py")]


def texts(files):
    return [file.read_text().strip() for file in files]


def run(terminal, model, *steps):
    terminal.wait_for("/help")
    model.play(*steps, "All is done.")
    enter(terminal, "Change a.py.", "All is done.")
    terminal.wait_for("/help")


def press_when_offered(terminal, *keys):
    terminal.wait_for(OFFER)
    time.sleep(0.4)  # a yes that comes sooner is not taken
    terminal.press(*keys)
    terminal.wait_until_gone(OFFER)


def test_uncertain_changes_stand_apart_and_cost_one_more_key(chat, model, files):
    with chat("--mode", "auto", rows=70) as terminal:
        run(terminal, model, FORMAT, tool("read_file", path="a.py"), edit("a.py", "1", "2"))
        screen = enter(terminal, "/review", "/undo and /keep")
        assert re.search(r"(?s)\d  a\.py:1.*may have made these.*Changed while `sh format.sh` ran: 2 files", screen)
        assert "Undid changes to a.py." in enter(terminal, "/undo all", "Undo it too?")
        press_when_offered(terminal, "Escape")
        assert "Nothing was undone." in enter(terminal, "/undo all", OFFER)
        press_when_offered(terminal, "Enter")
        assert texts(files) == ["x=1", "x = 1", "x = 1"]
        enter(terminal, "/undo all", OFFER)
        press_when_offered(terminal, "C-y")
        terminal.wait_for("Undid changes to b.py")
        assert texts(files) == ["x=1"] * 3


def test_earlier_typing_does_not_answer_the_offer_and_files_can_be_picked(chat, model, files):
    with chat("--mode", "auto", rows=50) as terminal:
        run(terminal, model, FORMAT)
        terminal.type("/undo all\ry")
        terminal.wait_for("2. c.py")
        time.sleep(0.4)
        terminal.press("Enter", "BSpace", "9", "Enter", "BSpace", "2", "Enter")
        terminal.wait_for("Undid changes to c.py.")
        assert texts(files) == ["x=1", "x = 1", "x=1"]
        enter(terminal, "/undo all", OFFER)
        enter(terminal, "no need for that, go on", "Finished.")
        assert OFFER not in terminal.screen() and "no need" in model.sent() and texts(files)[1] == "x = 1"


def test_a_rewind_offers_the_uncertain_files_before_it_gives_the_prompt_back(chat, model, files):
    with chat("--mode", "auto", rows=50) as terminal:
        run(terminal, model, FORMAT)
        terminal.type("/rewind 1\r")
        answer(terminal, "Also undo", "y")
        assert "Nothing was undone." in terminal.wait_for(OFFER)
        answer(terminal, OFFER, "y")
        terminal.wait_for("c.py.\n\n> Change a.py.")
        assert texts(files) == ["x=1"] * 3


def test_a_call_has_its_own_undo_and_what_that_replaced_can_be_brought_back(chat, model, files):
    with chat("--mode", "auto", rows=50) as terminal:
        run(terminal, model, tool("shell", command="sed -i s/1/2/ a.py b.py"))
        screen = enter(terminal, "/review", "/undo and /keep")
        assert "b.py:1" in screen and "opens it" not in screen
        enter(terminal, "/undo " + re.search(r"(g\d+)  2 files, by sed", screen)[1], "Undid changes to a.py")
        files[1].write_text("all new\n")
        assert "Redid a.py." in enter(terminal, "/redo", "/undone opens")
        enter(terminal, "/undone", "by an undo")
        terminal.press("Down", "Enter")
        terminal.wait_for("its old content is in")
        refused(terminal, "/undone 9-9", "There is no entry 9-9.")
    assert texts(files) == ["x=2", "all new", "x=1"]


def test_many_files_are_one_row_that_opens_and_can_be_forced_and_redone(chat, sandbox, model):
    files = [sandbox.write(f"f{number}.py", "x=1\n") for number in range(8)]
    with chat("chat", "--mode", "auto") as terminal:
        run(terminal, model, tool("shell", command="sed -i 's/=/ = /' *.py"))
        name = re.search(r"(g\d+)  8 files, by sed", enter(terminal, "/review", "opens it"))[1]
        enter(terminal, f"/review {name}", "f7.py:1")
        refused(terminal, f"/review {name},999", "There is no change 999.")
        files[0].write_text("x == 1\n")
        enter(terminal, f"/undo {name}", "force takes back")
        enter(terminal, "/undo all force", "Undid changes to f0.py.")
        assert set(texts(files)) == {"x=1"}
        enter(terminal, "/redo", "Redid f0.py.")
        assert files[0].read_text() == "x == 1\n"
        enter(terminal, "/new", "New session")
        enter(terminal, "/review", "Change a.py.\n  f0.py")


def test_missing_typing_is_shown_first_and_outlasts_keep_all(chat, sandbox, files):
    sandbox.write("revert.sh", "git checkout -- a.py\n")
    commit_all(sandbox.project)
    editor = Editor(sandbox)
    editor.type(editor.open(files[0]), "x", "mine\n\nx")
    editor.prompt(tool("read_file", path="a.py"), edit("a.py", "1", "2"), tool("shell", command="sh revert.sh"))
    editor.orca("session/close")
    with chat("--resume", editor.session, rows=50) as terminal:
        terminal.wait_for("/help")
        screen = enter(terminal, "/review", "/undo and /keep")
        name = re.search(r"(\d+)  Your text, missing from a\.py\n  │ mine", screen)[1]
        assert screen.index("missing from a.py\n  │") < screen.index("may have made these")
        enter(terminal, "/keep all", "Kept all changes.")
        enter(terminal, f"/undo {name}", "Your text is back in a.py.")
        assert "mine" in files[0].read_text()


def test_ignored_files_are_one_row_that_is_undone_only_by_name(chat, sandbox, model):
    sandbox.write(".gitignore", "data/\n")
    files = [sandbox.write(f"data/{name}", "1\n") for name in "ab"]
    commit_all(sandbox.project)
    with chat("--mode", "auto") as terminal:
        run(terminal, model, tool("shell", command="sed -i s/1/2/ data/a data/b"))
        screen = enter(terminal, "/review", "/undo and /keep")
        name = re.search(r"(\d+)  data \(ignored by git: changed .*only by its number", screen)[1]
        assert "Nothing was undone." in enter(terminal, "/undo all", "one by one")
        enter(terminal, f"/undo {name}", "Undid changes to")
        assert texts(files) == ["1", "1"]


def test_comments_go_both_ways_as_a_numbered_list(chat, sandbox, model, files):
    commit_all(sandbox.project)
    with chat("--mode", "auto", rows=90) as terminal:
        run(
            terminal,
            model,
            tool("read_file", path="a.py"),
            edit("a.py", "1", "2"),
            tool("write_file", path="d.py", content="y=1/0\n"),
        )
        enter(terminal, "/undo 2 because One was right.", "Your reason waits")
        enter(terminal, "/comment b.py:1 What is x?", "#2 is on b.py:1")
        model.play("- #1: I will leave it.\n- #2: A count.")
        enter(terminal, "/comments send", "A count.")
        model.play(tool("comment", path="d.py", line=1, text="This divides by zero."), "I ran no test.")
        enter(terminal, "/review HEAD", "1 finding")
        enter(terminal, "/comments", "/comments fix N · /comments dismiss N")
        shown = " ".join(terminal.screen().split())
        assert "#1 a.py:1 (answered, lines unchanged) Undone, because: One was right. Orca: I will leave it." in shown
        assert "#3 d.py:1 (finding) This divides by zero." in shown
        enter(terminal, "/keep all", "Kept")
        model.play("Add d.py")
        enter(terminal, "/commit-message", "Add d.py")
