"""These tests write, send and list comments, have a branch reviewed, and draft a commit message."""

import shlex
import threading

import pytest

from support.daemon import COMMAND, eventually
from support.git import commit_all, git
from support.model_server import edit, tool
from support.neovim import PLUGIN, program
from support.terminal import Terminal

pytestmark = pytest.mark.editors

LINES = "".join(f"v{number} = {number}\n" for number in range(1, 101))
DRAWN = """
    local drawn = {}
    for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(vim.fn.bufnr(...), -1, 0, -1, { details = true })) do
      for _, line in ipairs(mark[4].virt_lines_above and {} or mark[4].virt_lines or {}) do
        table.insert(drawn, ("%d %s%s"):format(mark[2] + 1, line[1][1], line[2][1]))
      end
    end
    return drawn
"""


def shows(nvim, *rows):
    """Waits until these virtual lines are among those of a.py. Each starts with the number of the line above it."""
    try:
        eventually(lambda: set(rows) <= set(nvim.lua(DRAWN, "a.py")))
    except AssertionError:
        raise AssertionError((rows, nvim.lua(DRAWN, "a.py"), nvim.notices())) from None


def writes(nvim, command):
    """Waits until `command` has opened a window to write in, and returns the lines there."""
    nvim.keys(f"{command}<CR>")
    eventually(lambda: nvim.call("bufname").startswith("orca://comment/") and nvim.call("mode") == "i")
    return nvim.lines()


def test_comments_are_written_edited_sent_and_answered_beside_typing(nvim):
    nvim.open("a.py", LINES)
    nvim.ex("29,30Orca comment " + "word " * 25)
    shows(nvim, "30 ╭ #1 You · not sent", "30 ╰ " + " ".join(["word"] * 6))
    assert writes(nvim, "40G:Orca comment") == [""]
    nvim.call("appendbufline", "a.py", 0, "# new")
    nvim.keys("Why?<C-j>Say.<CR>")
    shows(nvim, "31 ╭ #1 You · not sent", "41 │ Why?", "41 ╰ Say.")
    assert writes(nvim, ":Orca comment") == ["Why?", "Say."]
    nvim.keys(" Now.<Esc>:wq<CR>")
    shows(nvim, "41 ╰ Say. Now.")
    assert nvim.status() == "Orca: 2 comments to send"

    nvim.mode("edit")
    gate = threading.Event()
    change = tool("read_file", path="a.py"), edit("a.py", "v90 = 90", "v90 = 0")
    nvim.model.play(*change, lambda _: gate.wait(60) and "#1: Done.\n#2: Because.\nIt is so.")
    nvim.ex("Orca comments send Be brief.")
    shows(nvim, "41 ╭ #2 You · sent")
    nvim.keys("45GzzA # typ")
    height = nvim.call("winline")
    gate.set()
    shows(nvim, "31 ╰ Orca: Done.", "41 │ Orca: Because.", "41 ╰ It is so.")
    nvim.keys("ed")
    assert (nvim.call("winline"), nvim.call("getline", ".")) == (height, "v44 = 44 # typed")
    assert "Be brief." in nvim.model.sent(0) and "v29 = 29\\nv30 = 30" in nvim.model.sent(0)

    writes(nvim, "<Esc>91G:Orca undo because")
    nvim.keys("Not zero.<CR>")
    shows(nvim, "91 ╰ Undone, because: Not zero.")
    assert nvim.call("getline", 91) == "v90 = 90"
    nvim.ex("30Orca comment Not sent."), shows(nvim, "30 ╰ Not sent.")
    nvim.ex("30"), nvim.ex("Orca comments dismiss")
    eventually(lambda: "Orca: Done." not in str(nvim.lua(DRAWN, "a.py")))
    assert "Not sent." in str(nvim.lua(DRAWN, "a.py"))
    nvim.ex("Orca comments dismiss"), eventually(lambda: "Not sent." not in str(nvim.lua(DRAWN, "a.py")))
    nvim.ex("Orca comments dismiss answered")
    eventually(lambda: len(nvim.lua(DRAWN, "a.py")) == 2)
    nvim.ex("write | bdelete | edit a.py")
    shows(nvim, "91 ╭ #3 You · not sent")

    nvim.open(".env", "A=1\n")
    nvim.ex("Orca comment Keep these words.")
    nvim.hears("takes no comment")
    assert nvim.lines("orca://comment/") == ["Keep these words."] and nvim.call("bufname").endswith(".env")


def test_a_branch_is_reviewed_its_findings_are_settled_and_a_message_is_drafted(nvim, sandbox):
    commit_all(sandbox.project)
    git(sandbox.project, "checkout", "-qb", "work")
    nvim.open("a.py", LINES)
    for typed, offered in [
        ("review m", ["main"]),
        ("comments ", ["dismiss", "fix", "send"]),
        ("comments fix ", ["all"]),
    ]:
        assert nvim.call("getcompletion", f"Orca {typed}", "cmdline") == offered
    nvim.model.play([tool("comment", path="a.py", line=line, text=f"Wrong {line}.") for line in (2, 4, 6)])
    nvim.ex("Orca review main")
    nvim.hears("3 new findings. :Orca comments")
    assert nvim.status() == "Orca: 3 findings"
    nvim.keys(":Orca<CR>/comments<CR>")
    eventually(lambda: nvim.call("win_gettype") == "quickfix" and nvim.call("mode") == "n")
    assert nvim.rows() == ["#1 (finding) Wrong 2.", "#2 (finding) Wrong 4.", "#3 (finding) Wrong 6."]
    nvim.sees("✓ Review the work since main")
    eventually(lambda: "3 findings" in nvim.winbar("input"))
    nvim.keys("jD")
    eventually(lambda: len(nvim.rows()) == 2)
    nvim.model.play("#3: Mended.", "#1: Not real.")
    nvim.keys("F")
    eventually(lambda: nvim.rows()[-1] == "╰ Orca: Mended.")
    nvim.settle()
    nvim.ex("Orca comments fix all")
    shows(nvim, "2 ╰ Orca: Not real.", "6 ╰ Orca: Mended.")
    nvim.ex("cexpr 'other'")
    assert nvim.call("maparg", "D", "n") == ""
    nvim.ex("cclose | Orca new")
    eventually(lambda: nvim.lua(DRAWN, "a.py") == [])

    nvim.model.play("Add a\n\nIt counts.", "Add values")
    nvim.keys("/commit-message<CR>")
    nvim.hears('register "c')
    assert nvim.call("getreg", "c") == "Add a\n\nIt counts.\n" and "uncommitted" in nvim.winbar("commit-message")
    nvim.keys("<Esc><C-w>t")
    nvim.open(".git/COMMIT_EDITMSG", "Mine\n\n; Please enter a message.\n")
    nvim.ex("Orca commit-message")
    eventually(lambda: nvim.lines() == ["Mine", "", "Add values", "", "; Please enter a message."])


@pytest.mark.parametrize("version", ["0.12"])
def test_the_editor_that_git_starts_in_a_worktree_gets_the_draft(version, sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    commit_all(sandbox.project)
    git(sandbox.project, "worktree", "add", "-q", other := sandbox.folder / "other")
    (other / "b.py").write_text("staged = 1\n")
    git(other, "add", "b.py")
    setup = f"lua require('orca').setup({{ cmd = {{ '{COMMAND}', 'serve' }} }})"
    editor = shlex.join([program(version), "--clean", "--cmd", f"set rtp^={PLUGIN}", "-c", setup])
    sandbox.model.play("Add b")
    with Terminal(["git", "commit"], env=sandbox.env | {"GIT_EDITOR": editor}, cwd=other) as terminal:
        terminal.wait_for("Please enter")
        terminal.type(":Orca commit-message\r")
        terminal.wait_for("The message is for what is staged.")
        terminal.type(":wq\r")
        eventually(lambda: git(other, "log", "-1", "--format=%B").strip() == "Add b")
    assert "staged = 1" in sandbox.model.sent()
