import base64
import os
import re
import signal
import subprocess
import threading

import pytest

from support import release
from support.daemon import COMMAND, eventually, is_running
from support.model_server import END, delta, error, held, tool, usage
from support.neovim import PLUGIN, program
from support.terminal import Terminal

pytestmark = pytest.mark.editors

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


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


@pytest.mark.parametrize("line", [1, 45])
def test_a_floating_question_does_not_cover_the_cursor(nvim, line):
    nvim.open("a.txt", "text\n" * 45)
    nvim.keys(f"{line}G")
    nvim.model.play(tool("shell", command="touch ran"))
    nvim.ex("Orca edit Go.")
    nvim.question()
    assert nvim.vim.api.win_get_config(nvim.window("question"))["anchor"] == ("SE" if line == 1 else "NE")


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


@pytest.mark.parametrize("is_chat_open", [True, False])
def test_a_question_takes_neither_the_cursor_nor_a_key(nvim, is_chat_open):
    nvim.open("a.txt", "")
    typing = threading.Event()
    nvim.ask(lambda request: typing.wait(30) and tool("shell", command="touch ran # \u202e"))
    if not is_chat_open:
        nvim.ex("Orca")
    nvim.keys("igy1")
    typing.set()
    assert "$ touch ran # \\u202e" in nvim.question()
    nvim.keys("gy2<CR>y<Esc>")
    assert nvim.lines() == ["gy1gy2", "y"] and nvim.status() == "Orca: needs an answer"
    nvim.keys(":Orca<CR>gy")
    nvim.sees("Finished.")
    assert (nvim.sandbox.project / "ran").exists() and not nvim.window("question")


def test_hidden_characters_in_a_command_are_written_out(nvim):
    nvim.ask(tool("shell", command="touch ran # \u202e \U000e0041"))
    question = nvim.question()
    assert r"$ touch ran # \u202e \U000e0041" in question
    nvim.sees(r"touch ran # \u202e \U000e0041")
    assert not {"\u202e", "\U000e0041"} & set(question + nvim.chat())


def test_hidden_characters_in_the_old_text_of_a_change_are_written_out(nvim):
    nvim.open("a.txt", "same\U000e0042 old\u202e\U000e0041\n")
    nvim.mode("edit")
    edit = tool("edit_file", path="a.txt", old_text="old\u202e\U000e0041", new_text="new")
    nvim.run(tool("read_file", path="a.txt"), edit)
    marks = eventually(lambda: nvim.vim.api.buf_get_extmarks(0, -1, 0, -1, {"details": True, "type": "virt_lines"}))
    (line,) = marks[0][3]["virt_lines"]
    assert "".join(part[0] for part in line) == r"same\U000e0042 old\u202e\U000e0041"


def test_an_answer_can_be_typed_into_the_input_in_insert_mode(nvim):
    nvim.ask(tool("shell", command="touch no"), tool("shell", command="touch ran"))
    nvim.question()
    assert ":Orca allow" in nvim.winbar("question") and "gy" not in nvim.winbar("input")
    nvim.keys(":Orca ask<CR>")
    eventually(lambda: "gy allow" in nvim.winbar("question") and "gy" in nvim.winbar("input"))
    assert "gy or gn, and Enter" in nvim.winbar("input")
    nvim.keys("n<CR>y<CR>")
    nvim.hears("“y” came too soon")
    eventually(lambda: "ran" in nvim.question())
    nvim.question()
    nvim.keys("gy<CR>")
    nvim.sees("Finished.")
    assert os.listdir(nvim.sandbox.project) == ["ran"] and nvim.lines("orca://input") == [""]
    assert '"gy' not in nvim.model.sent() and '"y' not in nvim.model.sent()
    nvim.settle()
    nvim.keys("gy<CR>")
    eventually(lambda: '"gy' in nvim.model.sent())


def test_the_question_of_a_chat_that_was_left_says_so_and_waits_behind_the_open_ones(nvim):
    nvim.ask(tool("shell", command="touch first"))
    assert "have left" not in nvim.question()
    nvim.ex("Orca new")
    eventually(lambda: nvim.question().startswith("From a chat that you have left: “Go.”"))
    assert nvim.winbar("input") == "Ask"
    nvim.ask(tool("shell", command="touch second"))
    eventually(lambda: "second" in nvim.question())
    assert "have left" not in nvim.question()
    nvim.ex("Orca allow")
    eventually(lambda: os.listdir(nvim.sandbox.project) == ["second"] and "touch first" in nvim.question())
    nvim.ex("Orca allow")
    eventually(lambda: "1 other chat finished" in nvim.status())
    nvim.ex("Orca trust")
    nvim.question()
    nvim.run("Shall I go on?")
    assert nvim.hears("Nothing was applied.") and not nvim.window("question")


def test_the_chat_keeps_its_share_of_a_screen_that_shrinks(nvim):
    nvim.run("Hello.")
    nvim.ex("set columns=80")
    eventually(lambda: nvim.call("winwidth", nvim.window("chat")) == 32)


def test_a_denial_with_a_reason_and_a_question_that_a_new_mode_settles(nvim):
    nvim.ask(tool("write_file", path="no.txt", content="nope\n"), tool("shell", command="echo live; sleep 60"))
    assert "+nope" in nvim.question()
    nvim.ex("Orca deny Use the other folder")
    eventually(lambda: "sleep" in nvim.question())
    nvim.mode("auto")
    nvim.sees("```\nlive")
    assert not nvim.window("question") and "Use the other folder" in nvim.model.sent()
    nvim.ex("Orca stop")
    nvim.sees("Stopped.")


def test_steering_a_queued_prompt_and_stop(nvim):
    gate = threading.Event()
    look = delta(tool_calls=[{"index": 0, "id": "g", "function": tool("glob", pattern="*.none")}]) + END
    nvim.ask(
        held(delta(content="Looking"), gate, look), "First done.", held(delta(content="Endless"), threading.Event())
    )
    nvim.sees("Looking")
    nvim.keys(":Orca ask<CR>")
    nvim.keys("Be brief.<CR>Second.<M-CR>Third.<M-CR>")
    eventually(lambda: "3 waiting" in nvim.winbar("input"))
    gate.set()
    nvim.sees("Endless")
    assert "Be brief." in nvim.model.sent(1) and "Second." not in nvim.model.sent(1)
    nvim.ex("Orca stop")
    nvim.sees("Stopped.")
    assert nvim.lines() == ["Third."] and len(nvim.model.requests) == 3


def test_completion_and_attachments(nvim):
    nvim.sandbox.write("deep/zebra notes.txt", "stripes\n")
    nvim.sandbox.write("my shot.png", base64.b64decode(PIXEL))
    nvim.open("a.txt", "unseen\nchosen\n")
    nvim.ex("Orca attach my\\ shot.png")
    nvim.keys("GV:Orca ask<CR>")
    nvim.sees("go on typing")
    nvim.vim.api.buf_set_lines(1, 0, 0, True, ["above"])

    def offered():
        return [each["word"] for each in nvim.call("complete_info")["items"]]

    nvim.keys("/comp")
    eventually(lambda: offered() == ["/compact"])
    nvim.keys("<C-u>See @zebra")
    eventually(lambda: offered() == ['@"deep/zebra notes.txt"'])
    assert [(each["abbr"], each["menu"]) for each in nvim.call("complete_info")["items"]] == [
        ("zebra notes.txt", "deep/")
    ]
    nvim.keys("<Tab><CR>now<CR>")
    nvim.sees("Finished.")
    assert all(each in nvim.model.sent() for each in ("stripes", PIXEL, "chosen")) and "unseen" not in nvim.model.sent()
    nvim.keys("/new<CR>")
    eventually(lambda: "Finished." not in nvim.chat())
    nvim.keys("<Esc><C-w>h")
    assert "noselect" not in nvim.vim.options["completeopt"]


def test_rewind_fork_and_sessions(nvim):
    nvim.mode("edit")
    nvim.run("Alpha answer.", text="Alpha prompt.")
    nvim.run(tool("write_file", path="beta.txt", content="b"), "Beta answer.", text="Beta prompt.")
    nvim.pick("Orca rewind", "Beta", "edits")
    eventually(lambda: nvim.lines("orca://input") == ["Beta prompt."])
    assert not (nvim.sandbox.project / "beta.txt").exists()
    nvim.ex("Orca rename The first")
    nvim.ex("Orca fork 1")
    eventually(lambda: "go on typing" in nvim.chat())
    nvim.pick("Orca sessions", "The first$")
    nvim.sees("Alpha answer.")
    assert "Beta" not in nvim.chat()
    nvim.pick("Orca delete", "open", "Delete")
    eventually(lambda: "go on typing" in nvim.chat())


def test_the_model_and_trust(nvim):
    nvim.sandbox.write(".orca/config.toml", '[allow]\ncommands = ["touch"]\n')
    nvim.model.pages["/v1/models"] = {"data": [{"id": "small"}, {"id": "large"}]}
    nvim.pick("Orca model", "large")
    eventually(lambda: "large" in (nvim.sandbox.home / "config.toml").read_text())
    nvim.ex("Orca trust")
    assert "touch" in nvim.question()
    nvim.ex("Orca allow")
    nvim.hears("are trusted.")
    nvim.run(tool("shell", command="touch made"))
    assert (nvim.sandbox.project / "made").exists() and nvim.model.requests[-1]["model"] == "large"
    nvim.sandbox.write(".orca/config.toml", '[allow]\ncommands = ["rm"]\n')
    nvim.ask(tool("shell", command="rm made"))
    assert "have changed since you trusted it" in nvim.question()
    nvim.ex("Orca allow")
    nvim.settle()
    assert not (nvim.sandbox.project / "made").exists()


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


def test_a_killed_daemon_gives_one_message_and_the_chat_goes_on(nvim):
    nvim.open("a.txt", "old\n")
    nvim.ask(tool("shell", command="touch never"), text="Remember 42.")
    nvim.question()
    os.kill(first := nvim.sandbox.shared_pid(), signal.SIGKILL)
    eventually(lambda: not nvim.window("question") and nvim.sandbox.shared_pid() != first)
    nvim.keys("Aer<Esc>")
    nvim.run(tool("read_file", path="a.txt"), "Still here.")
    nvim.sees("Still here.")
    assert "Remember 42." in nvim.model.sent() and "older" in nvim.model.sent()
    assert nvim.notices() == ["Orca: The daemon ended. Starting it again."]
    os.kill(nvim.sandbox.shared_pid(), signal.SIGKILL)
    eventually(lambda: nvim.notices()[1:] == ["Orca: The daemon ended (exit code 1). Try :Orca restart or :Orca log"])
    nvim.ex("Orca restart")
    eventually(lambda: nvim.notices()[2:] == ["Orca: The daemon is running."])


def test_a_missing_daemon_is_named_and_the_prompt_is_kept(nvim):
    nvim.lua("require('orca').setup({ cmd = { 'no-such-daemon' } })")
    nvim.ex("Orca ask Keep me.")
    (notice,) = nvim.notices()
    assert all(each in notice for each in ("no-such-daemon", "`cmd`", nvim.sandbox.env["PATH"]))
    assert nvim.lines("orca://input") == ["Keep me."] and nvim.status() == ""


@pytest.mark.parametrize("flags", [[], ["--shared"]])
def test_an_older_daemon_is_named_and_the_prompt_is_kept(nvim, tmp_path, flags):
    nvim.lua("require('orca').setup({ cmd = ... })", [str(release.command(tmp_path / "release")), "serve", *flags])
    nvim.ex("Orca ask Keep me.")
    (notice,) = eventually(nvim.notices)
    assert "0.3.0 or later" in notice and "is 0.1.0" in notice
    eventually(lambda: nvim.lines("orca://input") == ["Keep me."])


def test_quitting_the_last_file_quits_neovim_and_a_private_daemon(nvim):
    nvim.lua("require('orca').setup({ cmd = ... })", [COMMAND, "serve"])
    nvim.run()
    pid = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(nvim.process.pid)]))
    assert nvim.errors() == []
    nvim.errors = list
    nvim.vim.input(":q<CR>")
    assert nvim.process.wait(20) == 0
    eventually(lambda: not is_running(pid))


def test_the_command_completes_and_refuses_what_it_does_not_know(nvim):
    assert nvim.call("getcompletion", "Orca re", "cmdline") == [
        "redo",
        "rename",
        "restart",
        "retry",
        "review",
        "rewind",
    ]
    assert nvim.call("getcompletion", "'<,'>Orca mode a", "cmdline") == ["ask", "auto"]
    for wrong in ("fixx", "mode wild", "allow"):
        nvim.ex(f"Orca {wrong}")
    assert [each.split()[-1] for each in nvim.notices()] == ["ask", "auto.", "question."]
    assert nvim.lua("return #vim.lsp.get_clients()") == 0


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


def test_grants_notes_prompts_and_the_export_are_within_reach(nvim):
    nvim.ask(tool("memory", action="save", text="Tabs, please."), "Noted.", text="Remember my taste.")
    nvim.question()
    nvim.ex("Orca allow workspace")
    nvim.sees("Noted.")
    for command, words in (("grants", "notes.*all chats here"), ("memory", "Tabs, please")):
        nvim.pick(f"Orca {command}", words)
        eventually(lambda: "Orca: Removed" in str(nvim.notices()[-1:]))
        nvim.ex(f"Orca {command}")
        eventually(lambda: nvim.notices()[-1].startswith("Orca: There are no "))
    nvim.ex("Orca export")
    eventually(lambda: nvim.lines()[0] == "# Remember my taste.")
    nvim.pick("Orca prompts", "taste")
    eventually(lambda: nvim.lines("orca://input") == ["Remember my taste."])


def test_a_plan_is_a_checklist_and_a_question_takes_only_what_was_meant_as_its_answer(nvim, sandbox):
    asking, typing = tool("ask_user", question="Which one?", choices=["The first", "The second"]), threading.Event()
    widths = tool("ask_user", question="How wide?\nThink of the tabs.", choices=["2", "4", "8"])
    nvim.ask(
        tool("todo", items=[{"text": "Find it", "status": "completed"}, {"text": "Fix it", "status": "in_progress"}]),
        lambda _: typing.wait(30) and asking,
        widths,
        widths,
    )
    eventually(lambda: len(sandbox.model.requests) == 2)
    nvim.keys(":Orca ask<CR>")
    nvim.keys("Be br")
    typing.set()
    assert nvim.question() == "Which one?\n1. The first\n2. The second"
    nvim.keys("ief.<CR>")
    eventually(lambda: nvim.lines("orca://question")[0].startswith("That was not taken as an answer"))
    nvim.ex("Orca allow")
    assert "Send your answer" in nvim.notices()[-1]
    nvim.ex("Orca answer 2")
    nvim.sees("✓ Ask Which one?\n  You answered: The second")
    assert nvim.question() == "How wide?\nThink of the tabs.\n- 2\n- 4\n- 8"
    nvim.ex("Orca answer 2")
    nvim.sees("✓ Ask How wide?\n  Think of the tabs.\n  You answered: 2\n? Ask")
    nvim.lua("vim.wait(1100)")  # the daemon takes no typed answer sooner
    nvim.keys("2<CR>")
    nvim.sees("Finished.")
    assert sandbox.model.sent().count("answered: 2") == 2 and "not taken" not in nvim.chat()
    marks = (
        "vim.api.nvim_buf_get_extmarks(vim.fn.bufnr('orca://chat'), vim.api.nvim_create_namespace('orca.footer'), 0, -1"
    )
    assert [line[0][0] for line in nvim.lua(f"return {marks}, {{ details = true }})[1][4].virt_lines")] == [
        "☑ Find it",
        "▸ Fix it",
    ]
    nvim.keys("Mine.")
    nvim.pick("Orca rewind 1", "only")
    eventually(lambda: nvim.lines() == ["Go.", "Be brief.", "Mine."])


def test_the_effort_is_picked_and_reasoning_is_shown(nvim):
    nvim.pick("Orca effort", "^high")
    nvim.run("<think>Two and two.</think>It is 4.")
    nvim.sees("It is 4.")
    assert "Thought\nTwo and two." in nvim.chat() and "effort high" in nvim.winbar("chat")
    assert nvim.model.requests[-1]["reasoning_effort"] == "high"
