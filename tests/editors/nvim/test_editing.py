import random
import threading
import time

import pytest

from support.daemon import eventually
from support.model_server import edit, tool

pytestmark = pytest.mark.editors


def read(path):
    return tool("read_file", path=path)


@pytest.mark.parametrize("with_menu", [False, True])
def test_keys_in_insert_mode_while_40_edits_land(nvim, with_menu):
    nvim.open("race.txt", "".join(f"old{k};\n" for k in range(40)) + "\n" + "".join(f"end{k};\n" for k in range(3)))
    nvim.mode("edit")
    typing = threading.Event()
    edits = [edit("race.txt", f"old{k};", f"new{k};\nmore{k};" if k % 3 else f"new{k};") for k in range(40)]
    nvim.ask(lambda request: typing.wait(30) and read("race.txt"), *edits)
    nvim.ex("set noautoindent completeopt=menuone,noselect")
    nvim.keys("41Gi")
    typed, chance = "", random.Random(1)
    line_break = "<C-x><C-z><C-j>" if with_menu else "<C-j>"  # to an open menu of Neovim 0.10, it means "accept"
    while len(nvim.model.requests) < 42:
        typed += (key := chance.choice("enw é😀 \n"))
        opens_menu = with_menu and key == "n" and not nvim.call("pumvisible")
        nvim.keys(key.replace("\n", line_break) + ("<C-n>" if opens_menu else ""))
        typing.set()
        nvim.vim.command("sleep 2m")
    nvim.settle()
    assert nvim.vim.api.get_mode()["mode"].startswith("i")
    landed = "".join(f"new{k};\nmore{k};\n" if k % 3 else f"new{k};\n" for k in range(40))
    assert len(typed) > 40 and "\n".join(nvim.lines()) == landed + typed + "\nend0;\nend1;\nend2;"
    nvim.keys("<Esc>")
    nvim.ex("Orca undo all")
    eventually(lambda: nvim.lines()[39] == "old39;")
    assert "\n".join(nvim.lines()) == "".join(f"old{k};\n" for k in range(40)) + typed + "\nend0;\nend1;\nend2;"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("3GAn<C-n>", "e", ["top", "new1 new2", "old: ne"]),
        ("3GAn<C-n><C-n>", "!", ["top", "new1 new2", "old: new1!"]),
        ("3GAn<C-n><C-n>", "<C-y>.", ["top", "new1 new2", "old: new1."]),
        ("3GAn<Cmd>call complete(6, ['no', 'nay'])<CR>", "e", ["top", "new1 new2", "old: ne"]),
        ("2G<C-v>jcab", "c", ["top", "abcew1 new2", "abcld: "]),
    ],
    ids=["menu", "chosen", "accepted", "plugin", "block"],
)
def test_an_edit_above_a_menu_or_a_blockwise_insert_garbles_nothing(nvim, before, after, expected):
    nvim.open("a.txt", "top\nnew1 new2\nold: \n")
    nvim.mode("edit")
    nvim.ex("set completeopt=menuone,noselect")
    typing = threading.Event()
    nvim.ask(lambda request: typing.wait(30) and read("a.txt"), edit("a.txt", "top", "a much longer line\ntop"))
    nvim.keys(before)
    typing.set()
    nvim.sees("Edit a.txt")
    time.sleep(0.3)  # for the edit to land, or to be put off
    nvim.keys(after + "<Esc>")
    nvim.settle()
    assert nvim.lines() == ["a much longer line", *expected]


# The rows of a long table share one editor, since starting it and its daemon costs more than a row does.
HALF_TYPED = {
    "visual": ("2Glvj", "d", "oo,six"),
    "lines": ("3GVk", "d", "six"),
    "end": ("2Gv$", "d", "two,six"),
    "block": ("2Gl<C-v>j$", "d", "o,t,six"),
    "select": ("2Ggh<Right>", "X", "Xe,two,six"),
    "operator": ("3Gd", "d", "one,six"),
    "motion": ("3Gd/six", "<CR>", "one,six"),
    "extend": ("2GV/two", "<CR>d", "six"),
    "search": ("3G/six", "<C-u><BS>x", "one,wo,six"),
    "substitute": ("3G:s/o", "/X/<CR>", "one,twX,six"),
    "confirm": (":2,3s/o/X/c<CR>", "yy", "Xne,twX,six"),
}


def test_a_command_that_is_half_typed_when_an_edit_comes_acts_on_the_same_text(nvim):
    def lines_after(name, before, after):
        nvim.open(name, "top\none\ntwo\nsix\n")
        nvim.model.requests.clear()
        typing = threading.Event()
        nvim.ask(read(name), lambda request: typing.wait(30) and edit(name, "top", "a\nb\ntop"))
        eventually(lambda: len(nvim.model.requests) == 2)
        nvim.vim.input(before)  # some of these states answer no request
        typing.set()
        time.sleep(0.5)  # for the edit to land, or to be put off
        nvim.keys(after + "<Esc>")
        nvim.settle()
        return nvim.lines()

    nvim.mode("edit")
    for name, (before, after, expected) in HALF_TYPED.items():
        assert lines_after(f"{name}.txt", before, after) == ["a", "b", "top", *expected.split(",")], name


@pytest.mark.parametrize("keys", ["GV", ":Orca ask Also"])
def test_an_edit_does_not_wait_for_a_selection_or_a_prompt(nvim, keys):
    nvim.open("a.txt", "top\nend\n")
    nvim.mode("edit")
    typing = threading.Event()
    nvim.ask(lambda request: typing.wait(30) and read("a.txt"), edit("a.txt", "top", "new\ntop"))
    nvim.keys(keys)
    mode = nvim.call("mode")
    typing.set()
    nvim.settle()
    assert nvim.lines() == ["new", "top", "end"] and nvim.call("mode") == mode


def test_an_edit_is_its_own_undo_step_in_insert_mode(nvim):
    nvim.open("a.txt", "one two\nmine: \n")
    nvim.mode("edit")
    typing = threading.Event()
    nvim.ask(lambda request: typing.wait(30) and read("a.txt"), edit("a.txt", "one two", "zero\nONE two"))
    nvim.keys("GAbefore")
    typing.set()
    nvim.settle()
    nvim.keys(" after<Esc>")
    seen = [nvim.lines()]
    for _ in range(3):
        nvim.keys("u")
        seen.append(nvim.lines())
    assert seen == [
        ["zero", "ONE two", "mine: before after"],
        ["zero", "ONE two", "mine: before"],
        ["one two", "mine: before"],
        ["one two", "mine: "],
    ]
    eventually(lambda: nvim.status() == "")


def test_marks_folds_and_the_cursor_stay_with_their_text(nvim):
    nvim.open("a.txt", "top\nfold start\nmiddle\nfold end\nx = 😀 + target\n")
    nvim.mode("edit")
    nvim.keys("2Gwma4GmB:2,4fold<CR>G$b")
    nvim.run(
        read("a.txt"),
        edit("a.txt", "top\n", "new\nlines\ntop\n"),
        edit("a.txt", "fold start", "the fold\nstart"),
        edit("a.txt", "fold end", "FOLD end"),
        edit("a.txt", "x = 😀", "longer = 😀😀"),
    )
    assert nvim.lines() == ["new", "lines", "top", "the fold", "start", "middle", "FOLD end", "longer = 😀😀 + target"]
    assert nvim.call("getpos", "'a")[1:3] == [5, 1] and nvim.call("line", "'B") == 7
    assert (nvim.call("foldclosed", 6), nvim.call("foldclosedend", 6)) == (4, 7)
    assert nvim.call("expand", "<cword>") == "target"


SAVED = [
    ("a\r\nb é\r\nc\r\n", "b é\r\n", "B é😀\r\nmore\r\n"),
    ("\ufeffa\nb\n", "b", "B"),
    ("a\nlast", "last", "last\nafter"),
    ("a\nlast", "last", "last\n"),
    ("a\nlast\n", "\nlast\n", ""),
    ("a\nlast\n", "last\n", "last\nafter\n"),
    ("all\nof it\n", "all\nof it\n", ""),
    ("a\r\nmixed\nb\r\n", "mixed", "MIXED"),
    ("lone\rcr here\nnext\n", "here\nnext", "there\nNEXT"),
    ("form\x0cfeed\u2028x\ne\u0301 y\n", " y", " z"),
]


def test_a_clean_buffer_is_edited_and_saved_byte_for_byte(nvim):
    def check(name, content, old, new):
        file = nvim.open(name, content)
        nvim.run(read(name), edit(name, old, new))
        assert file.read_bytes() == content.replace(old, new).encode() and not nvim.vim.eval("&modified")
        nvim.ex("Orca undo all")
        eventually(lambda: file.read_bytes() == content.encode() and nvim.status() == "")

    nvim.ex("autocmd BufWritePre * call setline(1, 'formatted')")
    nvim.mode("edit")
    for number, row in enumerate(SAVED):
        check(f"{number}.txt", *row)


@pytest.mark.parametrize("content", ["", "one\ntwo", "one\r\ntwo\r\n", "a\nb\nc\nd\ne\nf\n"])
def test_the_daemon_has_the_buffers_text_after_any_editing(nvim, content):
    nvim.open("a.txt", content)
    nvim.mode("edit")
    moves = ["ddp", "Gdd", "ggdG", "ggO<Esc>", "Goé😀<Esc>", "J", "u", "u", "<C-r>", "A<CR>x<Esc>", "yyP", "gg", "j"]
    moves += [":%s/x/y\\ry/e<CR>", ":g/^/m0<CR>", "<C-v>GIab<Esc>", ":w<CR>", ":e!<CR>", ":set invendofline<CR>"]
    chance = random.Random(2)
    for number in range(8):
        for _ in range(12):
            nvim.keys(chance.choice(moves) + "<Esc>")
        nvim.keys(f"Goend{number}.<Esc>")
        eventually(lambda last=f"end{number}.": nvim.lines()[-1] == last and nvim.call("mode") == "n")
        before = nvim.lines()
        ending = "\n" if nvim.vim.eval("&endofline") else ""
        nvim.run(read("a.txt"), edit("a.txt", "\n".join(before) + ending, "\n".join([*before, "agent"]) + ending))
        assert nvim.lines() == [*before, "agent"], nvim.chat()


def test_review_in_the_buffer(nvim):
    file = nvim.open("a.txt", "first = 1\n\n\ngone\n\n\nsecond = 2\n")
    other = nvim.sandbox.write("b.txt", "far\n")
    nvim.mode("edit")
    changes = [
        edit("a.txt", "1", "10"),
        edit("a.txt", "gone\n", ""),
        edit("a.txt", "2", "20"),
        edit("b.txt", "far", "x"),
    ]
    nvim.run([read("a.txt"), read("b.txt")], changes)
    eventually(lambda: nvim.status() == "Orca: 4 changes")

    def removed():
        marks = nvim.vim.api.buf_get_extmarks(0, -1, 0, -1, {"details": True, "type": "virt_lines"})
        return [(row, "".join(part[0] for part in line)) for _, row, _, more in marks for line in more["virt_lines"]]

    assert removed() == [(0, "first = 1"), (3, "gone"), (5, "second = 2")]
    visited = []
    for _ in range(4):
        here = nvim.call("getcurpos")[1], nvim.call("bufnr")
        nvim.keys(":Orca next<CR>")
        eventually(lambda here=here: (nvim.call("getcurpos")[1], nvim.call("bufnr")) != here)
        visited.append((nvim.call("expand", "%:t"), nvim.call("line", ".")))
    assert visited == [("a.txt", 4), ("a.txt", 6), ("b.txt", 1), ("a.txt", 1)]
    nvim.ex("Orca diff")
    eventually(lambda: nvim.lines("orca://original/a.txt") == ["first = 1", "", "", "gone", "", "", "second = 2"])
    eventually(lambda: not removed())
    nvim.ex("tabclose | nmap U <Plug>(orca-undo)")
    eventually(removed)
    nvim.keys("U")
    eventually(lambda: file.read_text() == "first = 1\n\n\n\n\nsecond = 20\n")
    nvim.ex("6Orca keep")
    eventually(lambda: removed() == [(3, "gone")])
    nvim.ex("Orca review")
    eventually(lambda: [each["text"] for each in nvim.call("getqflist")] == ["+0 -1  gone", "+1 -1  x"])
    nvim.ex("Orca undo all")
    eventually(lambda: nvim.call("getqflist") == [])
    assert (file.read_text(), other.read_text()) == ("first = 1\n\n\ngone\n\n\nsecond = 20\n", "far\n")


def test_a_selection_of_an_unnamed_buffer_is_edited_in_place(nvim):
    nvim.keys("ikeep<CR>shout<Esc>")
    nvim.model.play(edit("untitled:buffer-1", "shout", "SHOUT"))
    nvim.keys('V:Orca edit Upper | case "it"<CR>')
    eventually(lambda: nvim.lines() == ["keep", "SHOUT"])
    assert 'Upper | case \\"it\\"' in nvim.model.sent(0)


def test_unsaved_text_is_saved_before_a_command_and_a_commands_change_is_loaded(nvim):
    nvim.open("a.txt", "old\n")
    nvim.mode("auto")
    nvim.keys("otyped<Esc>")
    nvim.run(read("a.txt"), edit("a.txt", "old", "new"), tool("shell", command="echo added >> a.txt"))
    eventually(lambda: nvim.lines() == ["new", "typed", "added"])


def test_a_read_only_buffer_is_left_alone(nvim):
    file = nvim.open("a.txt", "old\n")
    nvim.ex("setlocal nomodifiable")
    nvim.mode("edit")
    nvim.run(read("a.txt"), edit("a.txt", "old", "new"))
    assert "read-only" in nvim.model.sent() and file.read_text() == "old\n"


def test_bytes_that_are_no_text_do_not_put_the_daemon_out_of_step(nvim):
    nvim.open("a.txt", "one\ntwo\n")
    nvim.mode("edit")
    nvim.lua(r"vim.api.nvim_buf_set_lines(0, 0, 0, true, { 'bad \255' })")
    nvim.run()
    nvim.ex("1s/.*/good/")
    nvim.run(read("a.txt"), edit("a.txt", "two", "TWO"))
    assert nvim.lines() == ["good", "one", "TWO"]


def test_new_diagnostics_reach_the_model_and_fix_hands_one_over(nvim):
    nvim.open("a.txt", "bad old\nfine\n")
    nvim.lua("""
        local function lint()
          local found = {}
          for row, line in ipairs(vim.api.nvim_buf_get_lines(1, 0, -1, true)) do
            table.insert(found, line:find("bad") and { lnum = row - 1, col = 0, message = "Found " .. line } or nil)
          end
          vim.diagnostic.set(vim.api.nvim_create_namespace("lint"), 1, found)
        end
        lint()
        vim.api.nvim_buf_attach(1, false, { on_lines = vim.schedule_wrap(lint) })
    """)
    nvim.mode("edit")
    nvim.run(read("a.txt"), edit("a.txt", "fine", "bad new"))
    assert "Found bad new" in nvim.model.sent() and "Found bad old" not in nvim.model.sent()
    nvim.ex("1Orca fix")
    eventually(lambda: "Fix this problem: Found bad old" in nvim.model.sent())
