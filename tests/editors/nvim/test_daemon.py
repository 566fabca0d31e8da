"""These tests cover a daemon that is killed, missing or too old, and its end when Neovim quits."""

import os
import signal
import subprocess

import pytest

from support import release
from support.daemon import COMMAND, eventually, is_running
from support.model_server import tool

pytestmark = pytest.mark.editors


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
