"""These tests start, join, kill and stop the shared daemon, which listens on a named pipe."""

import os
from concurrent.futures import ThreadPoolExecutor

from support.daemon import eventually, is_running
from support.model_server import edit, tool
from support.systems import KILL
from support.windows import Window


def starts(sandbox):
    return (sandbox.home / "daemon.log").read_text("utf-8").count("has started")


def test_windows_share_one_daemon_that_outlives_them_until_it_is_stopped(sandbox):
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda _: Window(sandbox), range(2))
    first.prompt("Shared ✓" * 20_000)
    assert "Shared ✓" * 20_000 in str(second.request("orca/session/open", sessionId=first.session)["events"])
    first.leave(), second.leave()
    third = Window(sandbox)
    assert third.request("orca/status")["ready"] and starts(sandbox) == 1
    assert sandbox.command("stop").stdout == "Stopped the daemon.\n"
    assert third.process.wait(30) == 0
    eventually(lambda: not is_running(sandbox.shared_pid()))
    assert sandbox.command("stop").stdout == "No shared daemon is running.\n"


def test_after_a_kill_the_next_window_starts_a_daemon_and_goes_on(sandbox):
    first = Window(sandbox)
    first.prompt(text="Remember 42.")
    os.kill(sandbox.shared_pid(), KILL)
    assert first.process.wait(30) == 1
    second = Window(sandbox, showing=first)
    assert second.prompt() and "Remember 42." in sandbox.model.sent() and starts(sandbox) == 2


def test_a_run_joins_the_daemon_edits_a_windows_buffer_and_prints_any_character(sandbox):
    window, file = Window(sandbox), sandbox.write("a.txt", "top\n\nold\n")
    window.open(file), window.type(file, "top", "top mine"), window.request("orca/status")
    sandbox.model.play(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"), "Done ✓")
    done = sandbox.command("run", "Go.", "--mode", "edit", *sandbox.flags)
    assert (done.returncode, done.stdout) == (0, "Done ✓\n") and window.text(file) == "top mine\n\nnew\n"


def test_a_detached_run_returns_while_its_daemon_goes_on(sandbox):
    sandbox.model.play(tool("write_file", path="new.txt", content="new\n"))
    assert sandbox.command("run", "Go.", "--detach", "--mode", "edit", *sandbox.flags).returncode == 0
    eventually((sandbox.project / "new.txt").exists)
    assert is_running(sandbox.shared_pid())
