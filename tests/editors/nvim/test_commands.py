"""These tests run the agent's commands while the user types and saves."""

import subprocess
import threading
import time

import pytest

from support.confining import needs_sandbox
from support.daemon import eventually
from support.git import commit_all
from support.model_server import edit, tool
from support.neovim import program

pytestmark = pytest.mark.editors

TEXT = "top\n\n\nold\n"
REWRITE = "sed -i 's/old/a longer line/' a.txt"


def shell(command):
    return tool("shell", command=command)


def write(nvim):
    """Saves the buffer by pressing keys, so that a question about a changed file would block."""
    nvim.vim.input("<Esc>:w<CR>")
    eventually(lambda: not nvim.vim.api.get_mode()["blocking"] and not nvim.lua("return vim.bo.modified"))


def test_a_command_merges_with_typing_and_no_write_warns(nvim, sandbox):
    file = nvim.open("a.txt", TEXT)
    nvim.mode("auto")
    nvim.keys("ione.<Esc>")
    nvim.ask(shell(f"{REWRITE}; until [ -e ../go ]; do sleep 0.05; done; echo end >> a.txt"))
    eventually(lambda: "longer" in file.read_text())
    nvim.keys("atwo.")
    write(nvim)
    assert file.read_text() == "one.two.top\n\n\na longer line\n"
    nvim.keys("athree.")
    (sandbox.folder / "go").touch()
    nvim.settle()
    nvim.keys("four.")
    write(nvim)
    assert file.read_text() == "one.two.three.four.top\n\n\na longer line\nend\n"
    nvim.ex("Orca undo all")
    assert "changed while" in nvim.offer()
    nvim.keys("y")
    eventually(lambda: file.read_text() == "one.two.three.four." + TEXT)


def test_a_merged_buffer_stays_unsaved_and_only_a_change_by_others_warns(nvim):
    def asks():
        nvim.vim.input(":let v:fcs_choice = '' | checktime<CR>")
        time.sleep(0.3)
        nvim.vim.input("<Esc>")
        return nvim.vim.vvars["fcs_choice"] == "ask"

    file = nvim.open("a.txt", TEXT)
    nvim.mode("auto")
    nvim.keys("imine.<Esc>")
    nvim.run(shell(REWRITE))
    eventually(lambda: nvim.lines() == ["mine.top", "", "", "a longer line"])
    assert nvim.vim.eval("&modified") and "mine." not in file.read_text()
    assert not asks() and nvim.vim.vvars["fcs_reason"] == "conflict"
    write(nvim)
    assert file.read_text() == "mine.top\n\n\na longer line\n"
    nvim.keys("imore.<Esc>")
    file.write_text("theirs\n")
    assert asks()


def test_a_clean_buffer_that_the_model_has_not_read_reloads(nvim):
    file = nvim.open("a.txt", TEXT)
    nvim.mode("auto")
    nvim.run(shell(REWRITE))
    eventually(lambda: nvim.lines()[-1] == "a longer line")
    nvim.keys("imine.")
    write(nvim)
    assert file.read_text() == "mine.top\n\n\na longer line\n"


@pytest.mark.parametrize(("before", "after"), [("<Esc>:w<CR>", "a"), ("<Cmd>w<CR>", "")], ids=["normal", "insert"])
def test_the_cursor_stays_with_its_text_when_a_buffer_reloads(nvim, before, after):
    nvim.open("a.txt", "first line here\nsecond\n")
    nvim.mode("auto")
    nvim.keys(f"2GA hello{before}")
    indent = "    " if after else ""  # in Insert mode, a change of the cursor's own line waits for a key
    nvim.run(shell(f"sed -i -e '1i import os' -e 's/^second/{indent}second/' a.txt"))
    eventually(lambda: nvim.lines()[0] == "import os")
    nvim.keys(f"{after} world<Esc>")
    assert nvim.lines() == ["import os", "first line here", f"{indent}second hello world"]


@pytest.mark.parametrize(
    ("command", "keys", "line"),
    [
        ("git checkout -- a.txt", "<Left>four<Right><BS>", "three(four"),
        ("git checkout -- a.txt", "<C-w><C-w>five", "five"),
        ("sed -i 's/three/3/; 1i head' a.txt", ";", "3();"),
    ],
)
def test_keys_never_land_in_other_code_when_a_command_changes_the_line_being_typed(nvim, sandbox, command, keys, line):
    file = nvim.open("a.txt", "top\nend\n")
    commit_all(sandbox.project)
    nvim.mode("auto")
    start, end = threading.Event(), threading.Event()
    nvim.ask(lambda _: start.wait(30) and shell(command), lambda _: end.wait(30) and "Finished.")
    eventually(lambda: sandbox.model.requests)
    nvim.keys("otwo<CR>three()<Cmd>w<CR>")
    start.set()
    eventually(lambda: len(sandbox.model.requests) == 2)
    assert "three" not in file.read_text()
    time.sleep(0.2)  # for a reload that must not come
    nvim.keys(f"{keys}<Esc>")
    end.set()
    nvim.settle()
    eventually(lambda: nvim.lines()[-4:] == ["top", "two", line, "end"])


def test_a_line_that_a_command_has_removed_stays_for_the_keys_that_follow_escape(nvim, sandbox):
    file, gate = nvim.open("a.txt", text := "top\nreturn result\n"), threading.Event()
    sandbox.write("a.old", text)
    nvim.mode("auto")
    nvim.ask(lambda _: gate.wait(30) and shell("cp a.old a.txt"), shell("until [ -e ../go ]; do sleep 0.05; done"))
    nvim.keys("oseen.add(item)<Cmd>write<CR>")
    gate.set()
    eventually(lambda: file.read_text() == text and nvim.lua("return vim.b.orca_awaits_reload"))
    nvim.keys("<Esc>")
    nvim.lua("vim.wait(200)")
    nvim.keys("ccseen.update(item)<Esc>")
    (sandbox.folder / "go").touch()
    nvim.settle()
    assert nvim.lines() == ["top", "seen.update(item)", "return result"]


def test_a_blockwise_insert_reaches_all_its_lines_although_it_was_saved_and_a_command_adds_a_line(nvim, sandbox):
    nvim.open("a.txt", "top\none\ntwo\nend\n")
    nvim.mode("auto")
    start = threading.Event()
    nvim.ask(lambda _: start.wait(30) and shell("sed -i '1i head' a.txt"))
    eventually(lambda: sandbox.model.requests)
    nvim.keys("2G<C-v>jI# o<Cmd>w<CR>")
    start.set()
    eventually(lambda: len(sandbox.model.requests) == 2)
    time.sleep(0.2)  # for a reload that must not come
    nvim.keys("ld <Esc>")
    nvim.settle()
    eventually(lambda: nvim.lines() == ["head", "top", "# old one", "# old two", "end"])


def test_the_cursor_goes_back_into_a_line_that_is_put_back(nvim, sandbox):
    nvim.open("a.txt", "top\nend\n")
    commit_all(sandbox.project)
    nvim.mode("auto")
    start = threading.Event()
    nvim.ask(lambda _: start.wait(30) and shell("git checkout -- a.txt"))
    eventually(lambda: sandbox.model.requests)
    nvim.keys("omine<Esc>:w<CR>")
    start.set()
    nvim.sees("It is back, unsaved.")
    nvim.keys("a too<Esc>")
    assert nvim.lines() == ["top", "mine too", "end"]


def test_typing_survives_a_checkout(nvim, sandbox):
    file = nvim.open("a.txt", TEXT)
    commit_all(sandbox.project)
    nvim.mode("auto")
    nvim.keys("imine.<Esc>")
    nvim.run(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"), shell("git checkout -- a.txt"))
    nvim.sees("It is back, unsaved.")
    assert nvim.lines() == ["mine.top", "", "", "old"] and file.read_text() == TEXT
    write(nvim)
    assert file.read_text() == "mine." + TEXT


def test_an_auto_save_that_sends_no_events_is_protected_and_meets_no_warning(nvim, sandbox):
    file = nvim.open("a.txt", TEXT)
    commit_all(sandbox.project)
    nvim.mode("auto")
    nvim.ex("autocmd TextChanged,InsertLeave *.txt silent! update")
    gates = threading.Event(), threading.Event()
    nvim.ask(
        lambda _: gates[0].wait(30) and shell("git checkout -- a.txt"), lambda _: gates[1].wait(30) and shell(REWRITE)
    )
    eventually(lambda: nvim.model.requests)
    nvim.keys("ggomy own line<Esc>")
    eventually(lambda: "my own line" in file.read_text())
    gates[0].set()
    eventually(lambda: "my own line" not in nvim.lines())
    nvim.keys("ggImine.")
    gates[1].set()
    nvim.sees("It is back, unsaved.")
    nvim.vim.input("<Esc>")
    eventually(lambda: file.read_text() == "mine.top\nmy own line\n\n\na longer line\n")


@pytest.mark.parametrize("command", ["sed -i s/old/mine/ a.txt", "sed -i s/top/TOP/ a.txt"], ids=["same", "other"])
def test_the_first_auto_save_after_a_commands_change_swallows_no_key(nvim, command):
    file = nvim.open("a.txt", "top\n\n\nold\n")
    nvim.mode("auto")
    nvim.ex("autocmd TextChanged,InsertLeave *.txt silent! update")
    gate = threading.Event()
    nvim.ask(lambda _: gate.wait(30) and shell(command), "All done.")
    eventually(lambda: nvim.model.requests)
    nvim.keys("GSmine")
    gate.set()
    nvim.sees("All done.")
    nvim.vim.input("<Esc>oa new line<Esc>")
    eventually(lambda: file.read_text().lower() == "top\n\n\nmine\na new line\n")


def test_a_change_comes_back_with_redo_and_can_be_forced(nvim):
    nvim.open("a.txt", TEXT)
    nvim.mode("auto")
    nvim.run(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"))
    for keys, is_listed in ("u", False), ("<C-r>", True):
        nvim.keys(keys)
        eventually(lambda wanted=is_listed: ("1 change" in nvim.status()) == wanted)
    nvim.keys("G0rN")
    nvim.ex("Orca undo")
    eventually(lambda: ":Orca! undo" in "".join(nvim.notices()))
    nvim.ex("Orca! undo")
    eventually(lambda: nvim.lines()[-1] == "old")
    nvim.ex("Orca redo")
    eventually(lambda: nvim.lines()[-1] == "New")


def test_many_files_are_one_row_and_a_window_follows_a_moved_file(nvim, sandbox):
    for number in range(500):
        sandbox.write(f"many/f{number}.txt", "x=1\n")
    nvim.open("here.txt", "moved text\n")
    nvim.mode("auto")
    nvim.run(shell("sed -i 's/=/ = /' many/*"), shell("mv here.txt there.txt"))
    eventually(lambda: nvim.call("expand", "%:t") == "there.txt")
    assert len(nvim.call("getbufinfo", {"buflisted": 1})) < 20
    nvim.ex("Orca review")
    rows = [each["text"] for each in eventually(lambda: nvim.call("getqflist"))]
    assert rows == ["▸ 500 files by sed -i 's/=/ = /' many/*", "moved from here.txt  (by mv here.txt there.txt)"]
    nvim.keys("<CR>")
    eventually(lambda: len(nvim.call("getqflist")) == 502)


def test_a_swap_file_is_named_and_left_for_recovery(nvim, sandbox, version):
    sandbox.write("a.txt", TEXT)
    crash = "+normal! iunsaved", "+preserve", "+lua vim.uv.kill(vim.fn.getpid(), 9)"
    subprocess.run([program(version), "--clean", "--headless", "a.txt", *crash], env=sandbox.env, cwd=sandbox.project)
    nvim.mode("auto")
    nvim.run(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"))
    assert "has a swap file" in "".join(nvim.notices()) and not nvim.call("bufloaded", "a.txt")


@needs_sandbox
def test_the_first_question_offers_the_sandbox_and_rows_say_how_they_ran(nvim, sandbox):
    nvim.ask(shell("touch b"), shell("touch ../b"))
    asked = nvim.question()
    assert "(no sandbox)" in asked and "allow sandbox" in asked
    nvim.ex("Orca allow sandbox")
    nvim.sees("Finished.")
    assert "✓ Run touch b  [sandbox]" in nvim.chat() and nvim.lua("return require('orca.session').mode") == "sandbox"
    assert (sandbox.project / "b").exists() and not (sandbox.folder / "b").exists()


def test_a_chat_in_its_own_copy_is_previewed_and_applied_beside_typing(nvim):
    nvim.open("a.txt", "one\n\ntwo\n"), commit_all(nvim.sandbox.project)
    nvim.mode("auto")
    nvim.ex("Orca isolated")
    eventually(lambda: "in a copy" in nvim.winbar("chat"))
    nvim.run(tool("shell", command="sed -i s/two/TWO/ a.txt"))
    eventually(lambda: nvim.status() == "Orca: 1 to apply")
    nvim.call("setbufline", "a.txt", 1, "typed")
    nvim.ex("Orca apply preview")
    eventually(lambda: "+TWO" in nvim.lines())
    nvim.ex("Orca apply")
    eventually(lambda: nvim.lines("a.txt") == ["typed", "", "TWO"] and nvim.status() == "Orca: 1 change")


def test_insert_mode_goes_on_in_a_moved_file(nvim, sandbox):
    nvim.open("a.txt", "top\nend\n")
    nvim.mode("auto")
    nvim.keys("GA")
    nvim.run(shell("mv a.txt b.txt"))
    eventually(lambda: nvim.call("bufname").endswith("b.txt"))
    nvim.keys("ing")
    write(nvim)
    assert (sandbox.project / "b.txt").read_text() == "top\nending\n" and not (sandbox.project / "a.txt").exists()
