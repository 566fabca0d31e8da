"""These tests leave the chat while its work goes on, and come back to it."""

import threading

import pytest

from support.daemon import eventually
from support.model_server import END, delta, held, tool
from support.terminal import enter

pytestmark = pytest.mark.editors


def test_a_run_and_a_draft_outlast_the_terminal_and_two_chats_show_one_session(chat, model, sandbox):
    gate = threading.Event()
    model.play(held(delta(content="Half of "), gate, delta(content="it.") + delta("stop") + END))
    with chat() as first:
        first.wait_for("/help")
        enter(first, "Go.", "Half of")
        first.press("C-d")
        assert "To stop: orca-daemon stop " in first.wait_for("The run goes on without this window.")
    with chat("attach") as second:
        second.wait_for("Half of")
        second.type("Not sent")
        eventually(lambda: "Not sent" in "".join(each.read_text() for each in sandbox.home.glob("drafts/*.json")))
    with chat("attach") as third, chat("--continue") as fourth:
        third.wait_for("Half of"), fourth.wait_for("Half of")
        gate.set()
        screens = [each.wait_for("Half of it.") for each in (third, fourth)]
        assert [each.count("Half of") for each in screens] == [1, 1] and "".join(screens).count("> Not sent") == 1
        sandbox.command("stop")
        third.wait_for("The daemon was stopped.")


def test_the_output_of_a_process_is_shown_as_it_comes(chat, model, sandbox):
    command = "for n in 1 2; do until [ -e ../go$n ]; do sleep 0.02; done; echo part-$n; done; exit 3"
    model.play(tool("process", action="start", command=command))
    with chat("--mode", "auto") as terminal:
        terminal.wait_for("/help")
        enter(terminal, "Serve.", "1 running")
        enter(terminal, "/processes 1", "Escape ends that")
        (sandbox.folder / "go1").touch()
        terminal.wait_for("part-1")
        terminal.press("Escape")
        terminal.wait_for("1 running")
        (sandbox.folder / "go2").touch()
        terminal.wait_for("part-2")
        terminal.wait_until_gone("1 running")
