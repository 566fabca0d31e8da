"""These tests answer the agent's questions, which must take no key that was meant for something else."""

import os
import threading

import pytest

from support.daemon import eventually
from support.model_server import tool

pytestmark = pytest.mark.editors


@pytest.mark.parametrize("line", [1, 45])
def test_a_floating_question_does_not_cover_the_cursor(nvim, line):
    nvim.open("a.txt", "text\n" * 45)
    nvim.keys(f"{line}G")
    nvim.model.play(tool("shell", command="touch ran"))
    nvim.ex("Orca edit Go.")
    nvim.question()
    assert nvim.vim.api.win_get_config(nvim.window("question"))["anchor"] == ("SE" if line == 1 else "NE")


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
