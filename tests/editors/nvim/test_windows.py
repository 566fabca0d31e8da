"""These tests quit Neovim while its work goes on, and use it beside other windows."""

import threading

import pytest

from support.daemon import COMMAND, eventually
from support.model_server import edit, error, tool
from support.neovim import PLUGIN, Neovim, program
from support.terminal import Terminal

pytestmark = pytest.mark.editors


def test_quitting_during_a_run_says_that_it_goes_on_and_the_next_neovim_finds_it(version, sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    gate = threading.Event()
    sandbox.model.play(lambda _: gate.wait(60) and "Done meanwhile.")
    argv = [program(version), "--clean", "--cmd", f"set rtp^={PLUGIN}"]
    argv += ["-c", f"lua require('orca').setup({{ cmd = {{ '{COMMAND}', 'serve', '--shared' }} }})"]
    with Terminal(["sh", "-c", '"$@"; echo Back.; cat', "sh", *argv], env=sandbox.env, cwd=sandbox.project) as terminal:
        terminal.type(":Orca\r")
        terminal.wait_for("ask · test")
        terminal.type(":Orca ask Take your time.\r")
        eventually(lambda: sandbox.model.requests)
        terminal.type(":Orca ask\r")
        terminal.wait_for("INSERT")
        terminal.type("Half a thought")
        terminal.wait_for("Half a thought")
        terminal.press("Escape")
        terminal.type(":qa\r")
        said = terminal.wait_for("Back.")
    assert "Orca: The run goes on without this window.\nTo come back: orca-daemon attach " in said
    gate.set()
    nvim = Neovim(version, sandbox)
    try:
        nvim.ex("Orca")
        eventually(lambda: nvim.status() == "Orca: 1 other chat finished")
        nvim.pick("Orca sessions", "not seen yet")
        nvim.sees("Done meanwhile.")
        eventually(lambda: nvim.status() == "" and nvim.lines("orca://input") == ["Half a thought"])
    finally:
        nvim.close()


def test_a_buffer_follows_what_a_script_does_and_a_failed_chat_is_marked(nvim, sandbox):
    nvim.open("a.txt", "old\n")
    nvim.run()
    sandbox.run(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"), tool("shell", command="echo x >> a.txt"))
    eventually(lambda: nvim.lines("a.txt") == ["new", "x"])
    sandbox.model.play(error(401, "Bad key."))
    sandbox.command("run", "Fail.", "--detach")
    eventually(lambda: "1 other chat failed" in nvim.status())


def test_the_output_of_a_process_is_followed_to_its_end(nvim, sandbox):
    nvim.mode("auto")
    command = "printf 'one\\ntw'; until [ -e ../go ]; do sleep 0.02; done; echo o; exit 3"
    nvim.run(tool("process", action="start", command=command))
    eventually(lambda: "1 running" in nvim.status())
    nvim.ex("Orca processes")
    eventually(lambda: nvim.lines("orca://output") == ["one", "tw"])
    (sandbox.folder / "go").touch()
    eventually(lambda: "3" in nvim.lines("orca://output")[-1])
    assert nvim.lines("orca://output")[:2] == ["one", "two"]


def test_a_stopped_daemon_stays_stopped_until_the_next_prompt(nvim, sandbox):
    nvim.run(text="Remember 42.")
    stopped = sandbox.shared_pid()
    sandbox.command("stop")
    nvim.hears("The daemon was stopped.")
    assert sandbox.shared_pid() == stopped
    nvim.run("Back again.")
    assert "Remember 42." in nvim.model.sent()
