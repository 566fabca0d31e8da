"""These tests reload and close VS Code while its work goes on, and go on with that work in other programs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.daemon import COMMAND, eventually
from support.model_server import END, delta, edit, error, held, tool
from support.neovim import Neovim
from support.terminal import Terminal, answer
from support.workbench import WELCOME

from .steps import back_to_the_editor

pytestmark = pytest.mark.editors

BACKUP_MS = 2000
"""In a browser, VS Code keeps unsaved text over a reload only once it has rested for a second."""


def review_in_neovim(sandbox, title):
    with closing(Neovim("0.12", sandbox)) as nvim:
        nvim.pick("Orca sessions", title)
        nvim.sees("Finished.")
        nvim.ex("Orca review")
        return str(eventually(lambda: nvim.call("getqflist")))


def test_a_run_goes_from_vs_code_through_a_reload_to_the_terminal_and_is_reviewed_in_neovim(code, tmp_path):
    sandbox, streaming, away = code.sandbox, threading.Event(), threading.Event()
    file = code.open("journey.txt", "top\n\nold\n\nend\n")
    code.mode("Edit")
    half = held(delta(content="Half of "), streaming, delta(content="the answer.") + delta("stop") + END)
    code.send("Walk me through.", half)
    code.sees("Half of")
    back_to_the_editor(code)
    code.keys.type("mine ")
    code.page.wait_for_timeout(BACKUP_MS)
    code.input.fill("Not sent yet")
    code.reload()
    expect(code.input).to_have_value("Not sent yet", timeout=60_000)
    streaming.set()
    expect(code.panel.get_by_text("Half of the answer.")).to_have_count(2)  # once on the page, once for screen readers
    back_to_the_editor(code)
    code.keys.press("Control+Home")
    code.keys.type("all ")
    steps = tool("read_file", path="journey.txt"), lambda _: away.wait(60) and edit("journey.txt", "old", "new")
    code.send("Edit it.", *steps, tool("shell", command="touch asked"))
    eventually(lambda: len(code.model.requests) == 3)
    code.page.wait_for_timeout(BACKUP_MS)
    code.reload()
    code.page.goto("about:blank")
    away.set()
    with Terminal([COMMAND, "attach"], env=sandbox.env, cwd=sandbox.home) as terminal:
        answer(terminal, "touch asked", "y")
        (tmp_path / "terminal.txt").write_text(terminal.wait_for("Finished."))
    assert file.read_text() == "top\n\nnew\n\nend\n" and (sandbox.project / "asked").exists()
    with ThreadPoolExecutor() as thread:  # Playwright's event loop has this one
        assert "new" in thread.submit(review_in_neovim, sandbox, "Walk me through").result()
    code.load()
    code.sees("Finished.")
    eventually(lambda: code.text() == "all mine top\n\nnew\n\nend\n")
    back_to_the_editor(code)
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "all mine top\n\nnew\n\nend\n")
    expect(code.page.locator(".notification-toast")).to_have_count(0)


def test_a_question_is_asked_again_after_a_reload_and_after_a_restart(code):
    code.send("Remember 43.", tool("shell", command="touch reloaded"))
    expect(code.question).to_be_visible()
    code.reload()
    expect(code.question).to_contain_text("touch reloaded", timeout=60_000)
    code.command("Orca: Restart the Daemon")
    code.page.wait_for_timeout(1500)
    code.button("Allow").click()
    code.sees("Finished.")
    assert (code.sandbox.project / "reloaded").exists()


def test_a_server_goes_on_beside_another_chat_and_shows_its_output_and_its_crash(code):
    command = "echo Listening.; until [ -e ../crash ]; do sleep 0.05; done; echo No memory.; exit 3"
    code.mode("Auto")
    code.send("Serve it.", tool("process", action="start", command=command))
    code.sees("Finished.")
    code.command("Orca: New Chat")
    other = code.panel.locator(".chats .item", has_text="Serve it.")
    expect(other).to_contain_text("a process running")
    other.get_by_role("button").click()
    code.panel.get_by_role("list", name="Running in the background").get_by_text("echo Listening.").click()
    output = code.page.locator(".part.panel .view-lines")
    expect(output).to_contain_text("Listening.")
    (code.sandbox.folder / "crash").touch()
    expect(output).to_contain_text("No memory.")
    expect(code.panel.locator(".note.warning")).to_contain_text("No memory.")
    code.command("View: Toggle Panel Visibility")


def test_a_hidden_chat_that_fails_stays_marked_until_it_is_seen(code):
    gate = threading.Event()
    code.send("Fail later.", lambda _: gate.wait(60) and error(401, "Bad key."))
    eventually(lambda: code.model.requests)
    code.command("Orca: New Chat")
    code.sees(WELCOME)
    gate.set()
    expect(code.panel.locator(".chats .item", has_text="Fail later.")).to_contain_text("failed")
    code.page.locator(".statusbar").get_by_text("An Orca chat has failed").click()
    code.sees("Bad key.")
    expect(code.page.locator(".statusbar")).not_to_contain_text("has failed")


def test_a_stopped_daemon_stays_stopped_until_the_next_prompt(code):
    code.send("Remember 44.", "Noted.")
    code.sees("Noted.")
    stopped = code.sandbox.shared_pid()
    code.sandbox.command("stop")
    code.sees("The daemon was stopped.")
    code.input.fill("Still typed")
    code.page.wait_for_timeout(1000)
    assert code.sandbox.shared_pid() == stopped
    code.model.play("Back again.")
    code.input.press("Enter")
    code.sees("Back again.")
    assert "Remember 44." in code.model.sent() and "Still typed" in code.model.sent()
