"""These tests check how the chat is drawn, and that it leaves the user's place and keys alone."""

import re
import threading

import pytest

from support.daemon import COMMAND, eventually, is_running
from support.model_server import END, delta, error, held, tool, usage
from support.neovim import PLUGIN, program
from support.terminal import Terminal

pytestmark = pytest.mark.editors


def test_streaming_follows_the_end_and_leaves_a_reader_alone(nvim):
    gate = threading.Event()
    first = delta(reasoning="Hmm.") + delta(content="".join(f"line {k}\n" for k in range(100)) + "half")
    nvim.model.play(held(first, gate, delta(content=" done\nmore\n") + delta("stop") + usage(1200, 30) + END))
    nvim.keys(":Orca<CR>")
    nvim.keys("Hello<C-j>there<CR>")
    nvim.sees("half")
    (chat,) = (each for each in nvim.vim.windows if each.handle == nvim.window("chat"))
    assert "> Hello\n> there" in nvim.chat() and chat.cursor[0] == len(chat.buffer)
    assert nvim.status() == "Orca: working" and nvim.lines() == [""]
    chat.cursor = (len(chat.buffer) - 1, 2)
    reading = chat.cursor
    gate.set()
    nvim.sees("half done\nmore")
    assert chat.cursor == reading
    eventually(lambda: re.search(r"↑1.2k ↓30 ▱▱▱▱▱ \d%$", nvim.winbar("chat")))
    assert nvim.call("win_execute", chat.handle, f"echo foldclosed({chat.buffer[:].index('Hmm.') + 1})") != "\n-1"


def test_the_end_of_a_paragraph_taller_than_the_chat_is_in_sight(version, sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    sandbox.model.play("word " * 200 + "LAST")
    argv = [program(version), "--clean", "--cmd", f"set rtp^={PLUGIN}"]
    argv += ["-c", f"lua require('orca').setup({{ cmd = {{ '{COMMAND}', 'serve' }} }})"]
    with Terminal(argv, env=sandbox.env, cwd=sandbox.project, columns=80, rows=24) as terminal:
        terminal.type(":Orca\r")
        terminal.wait_for("go on typing")
        terminal.type("Go.\r")
        terminal.wait_for("LAST", 10)
        terminal.wait_until_gone("Working")
        terminal.wait_for("LAST", 2)


def test_the_chat_comes_back_after_edit(nvim):
    nvim.run("First.")
    nvim.sees("First.")
    before = nvim.chat()
    nvim.call("win_gotoid", nvim.window("chat"))
    nvim.ex("edit!")
    nvim.run("Second.")
    nvim.sees("Second.")
    assert nvim.chat().startswith(before) and not nvim.vim.eval("&modifiable")


def test_the_command_line_window_gives_no_traceback(nvim):
    nvim.keys("q::Orca<CR>")
    assert eventually(nvim.notices)[0].startswith("Orca: E11")
    nvim.keys(":quit<CR>")


@pytest.mark.parametrize(("before", "after", "expected"), [("Aa", "b", "oneab"), ("vl", "d", "e"), ("ld", "l", "oe")])
def test_a_failure_is_shown_and_takes_no_key(nvim, before, after, expected):
    nvim.open("a.txt", "one\n")
    typing = threading.Event()
    nvim.model.play(lambda request: typing.wait(30) and error(401, "Bad key."))
    nvim.ex("Orca edit Go.")
    nvim.keys(before)
    typing.set()
    eventually(lambda: ":Orca provider" in "".join(nvim.lines("orca://answer")))
    nvim.keys(after + "<Esc>")
    assert nvim.lines() == [expected]


def test_typing_goes_on_at_the_end_of_a_prompt_that_is_handed_back(nvim):
    nvim.lua("require('orca').setup({ cmd = { ..., 'serve', '--no-such-flag' } })", COMMAND)
    nvim.keys(":Orca<CR>")
    nvim.sees("exit code 2")
    nvim.keys("one<C-j>two<CR>")
    eventually(lambda: len(nvim.notices()) == 2 and nvim.lines() == ["one", "two"])
    nvim.keys(" more")
    assert nvim.lines() == ["one", "two more"]


def test_calls_are_folded_while_the_user_types_and_after_reopening(nvim):
    nvim.open("a.txt", "")
    nvim.sandbox.write("b.txt", "one\ntwo\n")
    nvim.ask([tool("read_file", path="b.txt"), tool("glob", pattern="*.txt")])
    nvim.keys("ityping")
    nvim.sees("Finished.")

    def in_sight():
        shown = "filter(range(1, line('$')), {_, n -> index([-1, n], foldclosed(n)) >= 0})"
        nvim.call("win_execute", nvim.window("chat"), f"let g:rows = {shown}")
        return [nvim.lines("orca://chat")[n - 1].split("  ")[0] for n in nvim.vim.vars["rows"]]

    assert in_sight() == ["> Go.", "", "✓ Read b.txt", "✓ List *.txt", "", "Finished.", ""]
    nvim.keys("<Esc>:Orca<CR>")
    assert not nvim.window("chat") and not nvim.window("input")  # the answer may float, if the run has only just ended
    nvim.ex("bwipe orca://chat")
    nvim.keys(":Orca<CR>")
    eventually(lambda: len(in_sight()) == 7)
    nvim.keys("<Esc><C-w>k3Ggf")
    assert nvim.call("expand", "%:t") == "b.txt"


def test_hidden_characters_in_the_old_text_of_a_change_are_written_out(nvim):
    nvim.open("a.txt", "same\U000e0042 old\u202e\U000e0041\n")
    nvim.mode("edit")
    edit = tool("edit_file", path="a.txt", old_text="old\u202e\U000e0041", new_text="new")
    nvim.run(tool("read_file", path="a.txt"), edit)
    marks = eventually(lambda: nvim.vim.api.buf_get_extmarks(0, -1, 0, -1, {"details": True, "type": "virt_lines"}))
    (line,) = marks[0][3]["virt_lines"]
    assert "".join(part[0] for part in line) == r"same\U000e0042 old\u202e\U000e0041"


def test_the_chat_keeps_its_share_of_a_screen_that_shrinks(nvim):
    nvim.run("Hello.")
    nvim.ex("set columns=80")
    eventually(lambda: nvim.call("winwidth", nvim.window("chat")) == 32)


def test_model_text_stays_text(nvim):
    sly = "%{execute('let g:ran = 1')}"
    nvim.sandbox.configure(f'model = "{sly}"\nbase_url = "{nvim.model.url}"\n')
    nvim.ex("set modeline | autocmd User Orca* let g:heard = 1")
    nvim.mode("edit")
    name, modeline = "a|let g:ran = 1|%#.txt", "vim: set tabstop=3 :"
    nvim.run(tool("write_file", path=name, content=modeline), tool(f"x\n{sly}"), f"```\n\0{sly}\n{modeline}")
    nvim.sees(f"{modeline}\n```")
    assert sly in nvim.winbar("chat")
    nvim.call("win_gotoid", nvim.window("chat"))
    nvim.ex("doautocmd BufEnter")
    assert [each.options["tabstop"] for each in nvim.vim.buffers].count(3) == 0
    nvim.ex("Orca next")
    eventually(lambda: nvim.call("expand", "%:t") == name)
    assert "ran" not in nvim.vim.vars and nvim.vim.vars["heard"]


def test_a_retry_drops_the_partial_answer_and_an_error_says_what_to_do(nvim):
    gate = threading.Event()
    nvim.ask(held(delta(content="Half"), gate, None), error(401, "Bad key."))
    nvim.sees("Half")
    nvim.keys(":Orca ask<CR>Later.<M-CR>")
    page = nvim.call("bufnr", "orca://chat")
    eventually(lambda: "↳ Later." in str(nvim.vim.api.buf_get_extmarks(page, -1, 0, -1, {"details": True})))
    gate.set()
    nvim.sees(":Orca provider")
    eventually(lambda: nvim.lines("orca://input") == ["Later."])
    assert "Half" not in nvim.chat() and nvim.status() == ""


def test_subagents_nest_and_a_process_can_be_stopped(nvim):
    start = tool("process", action="start", command="echo $$ >pid; exec sleep 60")
    nvim.ask(tool("subagent", task="Serve it."), tool("subagent", task="Deeper."), start, "B.", "A.", "Served.")
    assert "Run a command in the background?" in nvim.question()
    nvim.ex("Orca allow")
    nvim.sees("Served.")
    assert re.search(r"✓ Subagent Serve it\..*\n  ✓ Subagent Deeper\..*\n    ✓ Process start echo", nvim.chat())
    eventually(lambda: "1 running" in nvim.status())
    nvim.pick("Orca processes stop", "sleep")
    eventually(lambda: "running" not in nvim.status())
    assert not is_running(int((nvim.sandbox.project / "pid").read_text()))
