"""These tests cover work with the chat closed, review after a restart, and the first run."""

import threading

import pytest

from support.daemon import eventually
from support.model_server import edit, error, tool
from support.neovim import Neovim

pytestmark = pytest.mark.editors

READ = tool("read_file", path="a.txt")
# This types an address without its scheme. When it is asked again, it adds the scheme to the text that it is offered.
MISTYPED_ADDRESS = """
local address = ...
vim.ui.input = function(options, done)
  local typed = _G.asked and "http://" .. options.default or address
  _G.asked = options.prompt
  done(typed)
end
"""


def layout(nvim):
    return nvim.call("winlayout"), nvim.call("winrestcmd").split("|")[:2], nvim.call("win_getid"), nvim.call("mode")


def answer(nvim):
    return "\n".join(eventually(lambda: nvim.window("answer") and nvim.lines("orca://answer")))


def test_an_answer_a_question_and_an_error_come_without_moving_anything(nvim):
    nvim.open("a.txt", "one\n")
    nvim.shows_chat, gate = False, threading.Event()
    nvim.ex("vsplit")
    nvim.ask(lambda _: gate.wait(30) and tool("shell", command="touch b"), "It is made.\n\nWhich next?")
    nvim.keys("Atyped")
    before = layout(nvim)
    gate.set()
    assert "touch b" in nvim.question() and layout(nvim) == before
    nvim.keys("<Cmd>Orca ask no, later<CR>")
    assert answer(nvim) == "It is made.\n\nWhich next?" and layout(nvim) == before
    assert "the user said no: later" in nvim.model.sent() and not nvim.window("chat")
    nvim.keys(" on<Esc>")
    assert nvim.lines() == ["onetyped on"]
    nvim.model.play(error(402, "no credit"))
    nvim.ex("Orca answer The second.")
    eventually(lambda: "no credit" in answer(nvim))
    nvim.ex("Orca retry")
    eventually(lambda: answer(nvim) == "Finished.")
    nvim.ex("Orca dismiss")
    assert not nvim.window("answer")


def test_a_long_proposal_is_shown_whole_and_answered_there(nvim):
    file, lines = nvim.open("a.txt", "old\n"), [f"line {number}" for number in range(80)]
    nvim.shows_chat, window = False, nvim.call("win_getid")
    nvim.ask(READ, edit("a.txt", "old", "\n".join(lines)))
    nvim.question()
    assert "more: :Orca diff" in nvim.winbar("question")
    nvim.ex("Orca diff")
    assert nvim.lines() == lines and nvim.lines("orca://before/1/a.txt") == ["old"] and nvim.vim.eval("&diff")
    nvim.keys("gy")
    eventually(lambda: file.read_text().split("\n")[:-1] == lines and nvim.call("tabpagenr", "$") == 1)
    assert nvim.call("win_getid") == window
    nvim.settle()
    nvim.keys("u")
    assert nvim.lines() == ["old"]


def test_a_plan_is_approved_in_one_step(nvim):
    nvim.shows_chat = False
    nvim.mode("edit")
    nvim.mode("plan")
    nvim.run("First, a file.", tool("write_file", path="planned", content=""))
    assert answer(nvim) and ":Orca approve" in nvim.winbar("answer") and nvim.status() == "Orca: has a plan"
    nvim.ex("Orca approve")
    eventually((nvim.sandbox.project / "planned").exists)


def test_changes_are_there_after_a_restart_with_their_words_marked(nvim, version):
    file = nvim.open("a.txt", "top\nlet one = 1\nlet two = 2\n\n\nend\n")
    nvim.mode("edit")
    nvim.run(READ, edit("a.txt", "one = 1\nlet two = 2", "uno = 1\nlet two = 22"), edit("a.txt", "end", "the end"))
    nvim.close()
    nvim.__init__(version, nvim.sandbox)
    nvim.ex("edit a.txt | Orca review")
    assert eventually(lambda: nvim.call("getqflist"))[-1]["text"] == "+1 -1  the end  (another chat)"
    nvim.ex("cclose")
    marks = [each[3] | {"at": each[1:3]} for each in nvim.vim.api.buf_get_extmarks(0, -1, 0, -1, {"details": True})]
    old = [part for mark in marks for line in mark.get("virt_lines", ()) for part in line]
    assert [text for text, colour in old if "OrcaRemovedText" in colour and text] == ["one", "2"]
    assert [mark["at"] for mark in marks if mark.get("hl_group") == "OrcaAddedText"] == [[1, 4], [2, 10], [5, 0]]
    nvim.keys("[g")
    eventually(lambda: nvim.call("line", ".") == 6)
    nvim.ex("Orca undo")
    eventually(lambda: file.read_text().endswith("\nend\n"))
    nvim.pick("Orca undo all", "^Go")
    eventually(lambda: "let one = 1" in file.read_text() and not nvim.call("maparg", "]g", "n"))


def test_the_first_prompt_sets_up_a_model_and_health_only_warns_before(version, sandbox):
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.configure('mode = "ask"\n')
    sandbox.model.pages["/v1/models"] = {"data": [{"id": "served"}]}
    nvim = Neovim(version, sandbox)
    try:
        nvim.ex("checkhealth orca")
        report = eventually(lambda: "No model is set up yet" in (text := "\n".join(nvim.lines())) and text)
        assert "ERROR" not in report and "--model" not in report
        nvim.lua(MISTYPED_ADDRESS, sandbox.model.url.removeprefix("http://"))
        nvim.pick("tabonly | enew | Orca ask Hello.", "^OpenAI", "no key", "served")
        assert answer(nvim) == "Finished." and sandbox.model.requests[-1]["model"] == "served"
        assert nvim.lua("return asked").startswith("Address (must be an address such as")
        nvim.lua("vim.ui.input = function(options, done) done(options.default) end")
        nvim.pick("Orca provider", "^OpenAI", "no key", "none of them")
        eventually(lambda: "You chose no model" in str(nvim.notices()))
    finally:
        nvim.close()


def test_the_answer_does_not_cover_the_output_of_a_process(nvim):
    nvim.shows_chat = False
    nvim.mode("auto")
    nvim.run(tool("process", action="start", command="echo up; sleep 60"), "Started.")
    assert answer(nvim) == "Started."
    nvim.ex("Orca processes")
    eventually(lambda: nvim.window("output") and not nvim.window("answer"))
