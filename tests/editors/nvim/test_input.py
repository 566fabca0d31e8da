"""These tests check that what is typed in the chat's input goes where it was meant, and leads to no dead end."""

import json
import sys
import threading
import time

import pytest

from support.daemon import COMMAND, eventually
from support.model_server import error, tool
from support.neovim import PLUGIN, program
from support.terminal import Terminal, enter

pytestmark = pytest.mark.editors

# As some pickers do, this one takes the cursor and leaves it in the user's file, in Normal mode. Like any picker that
# waits for a key, it answers only once Neovim has carried out the `:stopinsert`.
ROAMING_PICKER = """
local file = vim.fn.bufwinid("a.txt")
_G.picked = 0
local function roam(on_answer)
  vim.cmd.stopinsert()
  vim.api.nvim_set_current_win(file)
  local function answer()
    if vim.fn.mode() == "i" then
      return vim.defer_fn(answer, 5)
    end
    on_answer(nil)
    vim.api.nvim_set_current_win(file)
    picked = picked + 1
  end
  vim.defer_fn(answer, 5)
end
vim.ui.select = function(_, _, on_answer) roam(on_answer) end
vim.ui.input = function(_, on_answer) roam(on_answer) end
"""
# A command goes on after its keys have been taken, for as long as it waits for the daemon or a picker.
COUNT_ENDED_COMMANDS = """
local focus = require("orca.focus")
local run = focus.without_stray_typing
_G.ended = 0
function focus.without_stray_typing(...)
  local is_done, failure = pcall(run, ...)
  ended = ended + 1
  return is_done or error(failure, 0)
end
"""
# CTRL-B opens Neovim's own picker from Insert mode, and the chat is redrawn while that is open.
REDRAWN_PICKER = """lua local select = vim.ui.select
vim.ui.select = function(...) require("orca.signals").send("changed") select(...) end
vim.keymap.set("i", "<C-b>", "<Cmd>Orca mode<CR>")"""
LATE_QUESTION = """local task = require("orca.task")
task.run(function()
  task.await(function(resume) _G.go = resume end)
  task.input("Model: ")
end)"""
PICKERS = {"mode", "model", "effort", "provider", "sessions", "rewind", "rename", "delete", "prompts", "mcp"}
PICKERS |= {"branch", "discard"}
# The first of these go to another window on purpose, and the others would leave the later commands nothing to pick.
NOT_RUN = {"review", "next", "previous", "export", "log", "comments"} | {"new", "isolated", "fork", "restart"}


def start_typing(nvim):
    nvim.keys(":Orca ask<CR>")
    eventually(lambda: is_typing(nvim))


def is_typing(nvim):
    return nvim.call("bufname") == "orca://input" and nvim.call("mode") == "i"


def test_every_command_leaves_the_cursor_in_the_input(nvim):
    assert [each.name for each in PLUGIN.rglob("*.lua") if "vim.ui.select" in each.read_text()] == ["task.lua"]
    assert [each.name for each in PLUGIN.rglob("*.lua") if "vim.ui.input" in each.read_text()] == ["task.lua"]
    nvim.open("a.txt", "mine\n")
    nvim.run("Hello.")
    nvim.lua(ROAMING_PICKER)
    start_typing(nvim)
    nvim.lua(COUNT_ENDED_COMMANDS)
    for name in sorted(set(nvim.call("getcompletion", "Orca ", "cmdline")) - NOT_RUN - {""}):
        picked, ended = nvim.lua("return { picked, ended }")
        nvim.keys(f"<Cmd>Orca {name}<CR>")
        if name == "trust":  # it ends only once its question is answered
            nvim.question()
            nvim.keys("no<CR>")
        eventually(lambda ended=ended: nvim.lua("return ended") > ended and is_typing(nvim))
        assert name not in PICKERS or nvim.lua("return picked") > picked
    nvim.keys("typed")
    assert nvim.lines() == ["typed"] and nvim.lines("a.txt") == ["mine"]
    nvim.keys("<C-u>/export<CR>")
    eventually(lambda: nvim.lines()[0] == "# Go." and nvim.call("mode") == "n")
    nvim.ex("tabclose")
    eventually(lambda: is_typing(nvim))


def test_the_text_of_a_command_is_used_or_given_back_and_a_subagent_stops_alone(nvim):
    nvim.ex("set columns=80 lines=24")
    nvim.model.play(tool("subagent", task="Mend it.", name="Mender"), tool("shell", command="touch a"))
    start_typing(nvim)
    nvim.keys("/export it all<CR>")
    eventually(lambda: "takes no argument" in str(nvim.notices()) and nvim.lines() == ["/export it all"])
    nvim.keys("<C-u>/new Delegate<C-j>this.<CR>")
    assert nvim.question().startswith("Subagent “Mender”: Run a command?")
    assert "Delegate\\nthis." in nvim.model.sent(0) and nvim.call("winwidth", nvim.window("question")) == 80
    nvim.sees("? Subagent Mender\n  ? Run touch a")
    nvim.pick("Orca subagents", "Mender: waits")
    nvim.sees("Finished.")
    assert "⊘ Subagent Mender  You stopped it." in nvim.chat() and not nvim.window("question")


def test_a_prompt_that_comes_back_while_the_menu_of_files_is_open_spoils_neither_text(nvim):
    nvim.open("notes.md", "")
    gate = threading.Event()
    nvim.ask(lambda _: gate.wait(30) and error(401, "Bad key."))
    eventually(lambda: nvim.model.requests)
    start_typing(nvim)
    nvim.keys("keep the old API<CR>look at @no")
    eventually(lambda: nvim.call("pumvisible"))
    gate.set()
    eventually(lambda: len(nvim.lines()) == 2)
    nvim.keys("tes.md too")
    assert nvim.lines() == ["keep the old API", "look at @notes.md too"]


@pytest.mark.parametrize(("begun", "rest", "result"), [("0wve", "cBETA", "alpha BETA"), ("0d", "w", "beta")])
def test_a_prompt_that_comes_back_waits_for_the_command_that_is_being_typed(nvim, begun, rest, result):
    gate = threading.Event()
    nvim.ask(lambda _: gate.wait(30) and error(401, "Bad key."))
    eventually(lambda: nvim.model.requests)
    start_typing(nvim)
    nvim.keys("steer one<CR>alpha beta")
    eventually(lambda: nvim.lua("return #require('orca.session').queue"))
    nvim.vim.input(f"<Esc>{begun}")
    gate.set()
    time.sleep(0.5)  # Neovim answers no request while an operator is pending
    nvim.keys(rest)
    eventually(lambda: nvim.lines() == ["steer one", result])


def test_a_question_that_was_the_only_window_gives_way_to_the_file(nvim):
    nvim.open("a.txt", "mine\n")
    nvim.ask(tool("shell", command="touch b"))
    nvim.question()
    nvim.call("win_gotoid", nvim.window("question"))
    nvim.ex("only")
    nvim.ex("Orca deny")
    eventually(lambda: not nvim.window("question") and nvim.lines() == ["mine"])
    assert not nvim.errors() and nvim.vim.eval("&winbar") == ""


def test_a_fork_from_a_file_leaves_the_draft_in_the_input(nvim):
    nvim.open("a.txt", "")
    nvim.run("One."), nvim.run("Two.", text="Second.")
    start_typing(nvim)
    nvim.keys("my draft<Esc><C-w>h:Orca fork 2<CR>")
    eventually(lambda: nvim.lines("orca://input") == ["Second.", "my draft"])


def test_a_picker_that_comes_late_takes_no_key_of_the_next_prompt(nvim):
    nvim.run("Hello.")
    start_typing(nvim)
    nvim.lua(LATE_QUESTION)
    nvim.keys("use 2 ")
    nvim.lua("go()")
    nvim.keys("workers")
    assert nvim.lines() == ["use 2 workers"] and "You were typing" in str(nvim.notices())


def test_with_the_chat_closed_an_edit_that_comes_back_is_announced_and_keeps_its_lines(nvim):
    nvim.shows_chat = False
    nvim.open("a.txt", "one\ntwo\n")
    gate = threading.Event()
    nvim.ask(lambda _: gate.wait(30) and error(401, "Bad key."))
    eventually(lambda: nvim.model.requests)
    nvim.ex("2Orca edit Shorten it.")
    eventually(lambda: nvim.lua("return #require('orca.session').queue"))
    gate.set()
    eventually(lambda: "has not been sent" in str(nvim.notices()))
    nvim.run("Is that clear?", text="Another matter.")
    assert "Another matter." in nvim.model.sent() and "Selected in" not in nvim.model.sent()
    eventually(lambda: nvim.lines("orca://answer") == ["Is that clear?"])
    nvim.model.play("Done.")
    nvim.ex("Orca send")
    eventually(lambda: "Shorten it." in nvim.model.sent() and "Selected in a.txt" in nvim.model.sent())


def test_a_small_screen_shows_each_refusal_all_returned_text_and_the_way_to_answer(version, sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    sandbox.model.play(tool("shell", command="touch a\n" * 40), tool("ask_user", question="Which?", choices=["A", "B"]))
    setup = f"lua require('orca').setup({{ cmd = {{ '{COMMAND}', 'serve', '--shared' }} }})"
    argv = [program(version), "--clean", "-n", "--cmd", f"set rtp^={PLUGIN}", "-c", setup, "-c", "Orca"]
    argv += ["-c", REDRAWN_PICKER]
    with Terminal(argv, env=sandbox.env, cwd=sandbox.project, columns=80, rows=24) as terminal:
        terminal.wait_for("· test")
        terminal.type("/retry with\x02")
        terminal.wait_for("Type number")
        terminal.type("\r")
        terminal.wait_until_gone("Type number")
        terminal.wait_for("-- INSERT --")
        assert "│/retry with tabs" in enter(terminal, " tabs", "│/retry takes no text")
        enter(terminal, "\x15/undo", "│There are no changes.")
        enter(terminal, "/restart", "│The daemon is running.")  # only :Orca has this one
        assert "│The daemon is running." not in enter(terminal, "Go.", "more: gd")
        enter(terminal, "gd", "q close")
        terminal.type("q")
        terminal.wait_for("-- INSERT --")
        for count, word in enumerate(("first", "second", "third"), 1):
            enter(terminal, f"{word} steer", f"{count} waiting")
        terminal.type("\x0f:Orca stop\r")
        terminal.wait_for("Stopped.")
        assert "│first steer" in terminal.wait_for("│third steer")
        enter(terminal, "", "Which?")
        enter(terminal, "\x1c\x0e:Orca", "i type a choice")
        terminal.type("i")
        terminal.wait_for("-- INSERT --")
        enter(terminal, "\x1c\x0e:Orca\r2", "Finished.")
        assert "answered: B" in sandbox.model.sent()


def test_an_mcp_server_is_added_trusted_and_mended_without_a_shell(nvim, sandbox):
    sandbox.command("trust")
    nvim.pick("Orca mcp", "Add a server")
    eventually(lambda: "mcpServers" in str(nvim.lines()))
    server = {"command": sys.executable, "args": ["-c", "import absent_module"]}
    nvim.vim.current.buffer[:] = [json.dumps({"mcpServers": {"broken": server}})]
    nvim.ex("write")
    nvim.ask()
    nvim.question()  # a run asks about new settings once
    nvim.ex("Orca deny")
    nvim.sees("Review them with :Orca trust")
    assert "orca-daemon" not in nvim.chat()
    nvim.call("win_gotoid", nvim.window("chat"))
    nvim.call("search", "Review them")
    nvim.keys("<CR><CR>")
    assert "absent_module" in nvim.question()
    start_typing(nvim)
    nvim.keys("yes<CR>")
    nvim.hears("are trusted.")
    nvim.sees("> Go.")
    assert "Review them" not in nvim.chat()
    nvim.pick("Orca mcp", "broken", "Restart")
    nvim.hears("broken did not start")
    nvim.pick("Orca mcp", "broken: failed.*absent_module", "output")
    eventually(lambda: "Traceback" in str(nvim.lines("orca://mcp-output")))
    nvim.pick("Orca mcp", "broken", "Turn off")
    eventually(lambda: nvim.lua("return require('orca.session').status.mcpServersOff") == ["broken"])
    nvim.pick("Orca mcp", "broken: off", "Turn on")
    eventually(lambda: nvim.lua("return require('orca.session').status.mcpServers"))
    nvim.pick("Orca mcp", "broken", "settings")
    eventually(lambda: nvim.call("expand", "%:t") == ".mcp.json")


def test_a_bare_yes_for_another_chat_is_not_the_first_prompt_of_a_new_one(nvim):
    nvim.ask(tool("shell", command="touch b"))
    nvim.question()
    nvim.ex("Orca new")
    eventually(lambda: "that you have left" in nvim.question())
    nvim.keys("y<CR>")
    nvim.hears("use gy or gn")
    assert len(nvim.model.requests) == 1
    nvim.keys("gy<CR>")
    eventually((nvim.sandbox.project / "b").exists)


def test_earlier_keeps_the_place_in_the_chat(nvim):
    for number in range(3):
        nvim.run("\n\n".join(f"Row {number}.{row}" for row in range(30)), text=f"Prompt {number}")
    nvim.sees("Row 2.29")
    window = nvim.window("chat")
    nvim.call("win_execute", window, "call search('Row 1.7', 'w') | normal! zz")
    view = [nvim.call("line", where, window) for where in (".", "w0")]
    start_typing(nvim)
    for keys in "/earlier<CR>", "<Cmd>Orca earlier<CR>":
        tick = nvim.call("getbufvar", "orca://chat", "changedtick")
        nvim.keys(keys)
        eventually(lambda tick=tick: nvim.call("getbufvar", "orca://chat", "changedtick") > tick)
        nvim.sees("Row 2.29")
        assert [nvim.call("line", where, window) for where in (".", "w0")] == view


def test_the_bar_offers_no_typed_answer_once_other_words_are_in_the_input(nvim):
    nvim.ask(tool("shell", command="touch ran"))
    nvim.question()
    start_typing(nvim)
    eventually(lambda: "Esc" not in nvim.winbar("input"))
    nvim.keys("half a thought")
    eventually(lambda: "Esc, gy or gn" in nvim.winbar("input"))


def test_the_bars_name_a_way_to_answer_that_leaves_a_draft_alone(nvim):
    typed = threading.Event()
    asking = tool("call_tool", name="ask_user", arguments={"question": "Which?"})
    nvim.ask(lambda _: typed.wait(20) and tool("shell", command="touch ran"), asking, asking)
    start_typing(nvim)
    nvim.keys("My draft")
    eventually(lambda: nvim.lines("orca://input") == ["My draft"])
    typed.set()
    nvim.question()
    assert nvim.winbar("input") == "Esc, then gy or gn"
    nvim.keys("<Esc>gy")
    eventually(lambda: "Which?" in nvim.question())
    assert nvim.winbar("input") == "Esc, then :Orca answer" and nvim.winbar("question").startswith(":Orca answer")
    nvim.question()
    nvim.keys(":Orca<CR>iThat one<CR>")
    eventually(lambda: "answered: That one" in nvim.model.sent())
    nvim.question()
    assert nvim.lines("orca://input") == ["My draft"] and "My draft" not in nvim.model.sent()
    start_typing(nvim)
    nvim.keys("<C-o>0<C-o>D")
    eventually(lambda: nvim.winbar("question").startswith("Send") and "Esc" not in nvim.winbar("input"))


def test_a_selection_that_comes_back_is_sent_with_its_own_lines(nvim):
    nvim.open("a.txt", "first\nchosen\nlast\n")
    nvim.ask(tool("shell", command="touch a"))
    nvim.question()
    nvim.ex("2Orca attach")
    start_typing(nvim)
    nvim.keys("Delete it.<Cmd>Orca queue<CR>")
    eventually(lambda: nvim.lines() == [""])
    nvim.call("appendbufline", "a.txt", 0, "new")
    nvim.ex("Orca stop")
    eventually(lambda: nvim.lines("orca://input") == ["Delete it."])
    nvim.settle()
    nvim.ex("Orca send")
    eventually(lambda: "`chosen` in line 3" in nvim.model.sent())


@pytest.mark.parametrize("command", ["ask yes", "allow"])
def test_a_command_line_that_was_begun_before_a_question_does_not_answer_it(nvim, command):
    gate = threading.Event()
    nvim.ask(lambda _: gate.wait(30) and tool("shell", command="touch unmeant"))
    eventually(lambda: nvim.model.requests)
    nvim.keys(f":Orca {command}")
    gate.set()
    nvim.question(), nvim.lua("vim.wait(700)")
    nvim.keys("<CR>")
    eventually(lambda: "not taken as an answer" in nvim.question() or "came while you were" in str(nvim.notices()))
    nvim.keys(":Orca deny<CR>")
    nvim.settle()
    assert not (nvim.sandbox.project / "unmeant").exists()
