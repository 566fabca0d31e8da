"""These tests use the commands that steer, rewind and set up a chat."""

import base64
import threading

import pytest

from support.daemon import eventually
from support.model_server import END, delta, held, tool

pytestmark = pytest.mark.editors

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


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


def test_the_effort_is_picked_and_reasoning_is_shown(nvim):
    nvim.pick("Orca effort", "^high")
    nvim.run("<think>Two and two.</think>It is 4.")
    nvim.sees("It is 4.")
    assert "Thought\nTwo and two." in nvim.chat() and "effort high" in nvim.winbar("chat")
    assert nvim.model.requests[-1]["reasoning_effort"] == "high"
