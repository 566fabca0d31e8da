"""These tests run `orca-daemon run` and `sessions` beside a shared daemon."""

import signal
import subprocess

import pytest

from support.daemon import eventually, is_running
from support.model_server import edit, error, tool
from support.systems import KILL
from support.windows import WAIT, Window

pytestmark = pytest.mark.own_processes


def test_a_joined_run_prints_and_ends_as_a_private_one_does(sandbox):
    def outcomes():
        for flags, steps in ([], [tool("shell", command="touch x"), "Ünï\n✓"]), ([], [error(401, "No.")]), (["-x"], []):
            sandbox.model.play(*steps)
            done = sandbox.command("run", "Go.", *sandbox.flags, *flags, input="Piped in.")
            assert not steps or "Piped in." in sandbox.model.sent()
            yield done.returncode, done.stdout, [line for line in done.stderr.split("\n") if "--resume" not in line]

    private = [*outcomes()]
    assert sandbox.shared_pid() is None and [each[0] for each in private] == [0, 1, 2]
    window = Window(sandbox)
    window.request("orca/status")
    assert [*outcomes()] == private and window.got("orca/session/state")


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (KILL, -KILL)])
def test_a_joined_run_ends_with_its_caller(sandbox, sent, code):
    window, pid = Window(sandbox), sandbox.project / "pid"
    sandbox.model.play(tool("shell", command="echo $$ > pid; sleep 60"))
    process = sandbox.spawn("run", "Go.", "--mode", "auto", *sandbox.flags, stderr=subprocess.DEVNULL)
    eventually(lambda: pid.exists() and pid.read_text())
    process.send_signal(sent)
    assert process.wait(30) == code
    eventually(lambda: not is_running(int(pid.read_text())))
    assert window.request("orca/status")["ready"]


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_a_joined_run_saves_the_edit_that_it_has_made_in_a_buffer(sandbox, flags):
    window, file = Window(sandbox), sandbox.write("a.txt", "top\n\nold\n")
    window.open(file), window.type(file, "top", "top mine"), window.request("orca/status")
    sandbox.model.play(tool("read_file", path="a.txt"), edit("a.txt", "old", "new"))
    sandbox.command("run", "Go.", "--mode", "edit", *sandbox.flags, *flags)
    eventually(lambda: file.read_text() == window.text(file) == "top mine\n\nnew\n", 15 if flags else 0)


def test_an_ephemeral_run_is_not_among_the_sessions_of_a_window(sandbox):
    window = Window(sandbox)
    window.request("orca/status")
    sandbox.model.play(WAIT)
    process = sandbox.spawn("run", "Go.", "--ephemeral", "--mode", "auto", *sandbox.flags, stderr=subprocess.DEVNULL)
    eventually((sandbox.folder / "waiting").exists)
    listed = window.request("orca/session/list")["sessions"]
    window.go_on()
    assert process.wait(30) == 0 and window.got("orca/session/state") and listed == []


def test_a_detached_run_is_listed_in_every_folder_waits_for_its_answer_and_shows_its_diff(sandbox):
    sandbox.model.play(tool("write_file", path="new.txt", content="new\n"), WAIT)
    done = sandbox.command("run", "Make it.", "--detach", *sandbox.flags)
    session, project = done.stdout.strip(), sandbox.project
    sandbox.project = sandbox.home
    eventually(lambda: f"Make it.  [waiting for you]  ({project})" in sandbox.command("sessions").stdout)
    window = Window(sandbox)
    window.handlers["orca/approval"], window.session = lambda _: {"decision": "once"}, session
    window.orca("session/open")
    eventually((sandbox.folder / "waiting").exists)
    assert "+new" in sandbox.command("sessions", "--diff", session).stdout
    assert "ended" not in sandbox.command("sessions", "--export", session).stdout
    window.go_on()
    assert window.ending()["status"] == "completed"
