"""These tests start, find, kill and stop the shared daemon, as a real process."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import orca_daemon
from harness.platform import link
from orca_daemon.joining.hello import greet
from orca_daemon.shared import serving
from support.confining import needs_sandbox
from support.daemon import eventually, is_running, results
from support.editor import Wire
from support.model_server import tool
from support.windows import Window

pytestmark = pytest.mark.own_processes


def starts(sandbox):
    return (sandbox.home / "daemon.log").read_text().count("has started")


def address_of(sandbox):
    return Path(f"/proc/{sandbox.shared_pid()}/cmdline").read_text().split("\0")[-2]


def test_windows_that_start_at_once_end_up_on_one_daemon_however_deep_the_state_is(sandbox):
    sandbox.home = sandbox.home.joinpath(*["deep folder"] * 20)
    sandbox.env["ORCA_DAEMON_HOME"], sandbox.env["XDG_RUNTIME_DIR"] = str(sandbox.home), "/proc/read-only"
    with ThreadPoolExecutor() as threads:
        first, *others = threads.map(lambda _: Window(sandbox), range(3))
    first.prompt("Shared.")
    for each in others:
        assert "Shared." in str(each.request("orca/session/open", sessionId=first.session)["events"])
    assert starts(sandbox) == 1 and str(sandbox.home / "daemon.log") in sandbox.command("doctor").stdout


def test_after_a_kill_nothing_is_left_running_and_the_next_window_goes_on(sandbox):
    first, pid = Window(sandbox), sandbox.project / "pid"
    first.begin(tool("shell", command="echo $$ > pid; sleep 60"), text="Remember 42.")
    eventually(lambda: pid.exists() and pid.read_text())
    os.kill(sandbox.shared_pid(), signal.SIGKILL)
    assert first.process.wait(30) == 1
    eventually(lambda: not is_running(int(pid.read_text())))
    second = Window(sandbox)  # which finds the dead daemon's socket
    assert second.standing(first.session) == "failed" and starts(sandbox) == 2
    second.session = first.session
    assert second.prompt() and "Remember 42." in sandbox.model.sent()


def test_stop_ends_one_sessions_work_or_the_daemon_and_tells_the_windows(sandbox):
    window = Window(sandbox)
    running = window.begin_waiting()
    assert sandbox.command("stop", window.session).returncode == 0
    assert running.result(30)["result"]["status"] == "cancelled" and window.process.poll() is None
    assert sandbox.command("stop").stdout == "Stopped the daemon.\n"
    assert window.process.wait(30) == 0 and eventually(lambda: window.got("orca/stopping"))
    eventually(lambda: not is_running(sandbox.shared_pid()))
    assert sandbox.command("stop").stdout == "No shared daemon is running.\n"


@pytest.mark.parametrize(("config", "said"), [("shared = false", None), ('packages = ["json"]', "names packages")])
def test_where_sharing_is_off_or_cannot_work_the_window_has_a_daemon_of_its_own(sandbox, config, said):
    sandbox.configure(config)
    window = Window(sandbox)
    window.request("orca/status")
    assert [said in each["message"] for each in window.got("window/showMessage")] == ([True] if said else [])
    eventually(lambda: not is_running(sandbox.shared_pid()))
    assert window.orca("session/open")["state"]["leavingNote"] is None


def test_after_an_upgrade_work_finishes_on_the_old_daemon_and_new_windows_get_the_new(sandbox):
    copy = sandbox.folder / "installed/orca_daemon"
    shutil.copytree(Path(orca_daemon.__file__).parent, copy)
    sandbox.env["PYTHONPATH"] = str(copy.parent)
    old = Window(sandbox)
    old.begin_waiting("Finished on the old one.")
    old.leave()
    old_pid = sandbox.shared_pid()
    try:
        (copy / "__init__.py").touch()
        new = Window(sandbox)
        assert new.standing(old.session) == "working" and sandbox.shared_pid() != old_pid
        attached = Window(sandbox, showing=old, flags=[f"--session={old.session}"])
        attached.go_on()
        assert attached.ending()["text"] == "Finished on the old one."
    finally:
        sandbox.command("stop")
    eventually(lambda: not is_running(old_pid) and not is_running(sandbox.shared_pid()))


@needs_sandbox
def test_only_the_user_can_reach_the_daemon_and_no_confined_command_can(sandbox):
    window = Window(sandbox, mode="sandbox")
    window.handlers["orca/approval"] = lambda _: {"decision": "once"}
    address = address_of(sandbox)
    assert os.stat(os.path.dirname(address)).st_mode & 0o777 == 0o700
    program = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
    subprocess.run([sys.executable, "-c", program], check=True)
    for more in {}, {"access": "network"}:
        (result,) = results(window.prompt(tool("shell", command=f'python3 -c "{program}"', **more)))
        assert "FileNotFoundError" in result["output"]


def test_the_relay_loads_next_to_nothing(sandbox):
    Window(sandbox)
    sandbox.env["PYTHONPROFILEIMPORTTIME"] = "1"
    process = sandbox.spawn("serve", "--shared", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    wire = Wire(sandbox, process=process)
    assert wire.request("initialize", capabilities={})["serverInfo"]["name"] == "orca-daemon"
    wire.request("shutdown"), wire.notify("exit")
    assert process.wait(30) == 0
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.read().decode().splitlines()}
    assert link.__name__ in loaded
    assert loaded.isdisjoint({"asyncio", "dataclasses", "argparse", "subprocess", "logging"})


def test_the_daemon_ends_when_it_has_been_idle(sandbox, monkeypatch):
    monkeypatch.setattr(serving, "IDLE_SECONDS", 0.3)
    listener = link.Listener(address := os.path.join(link.shared_folder(), f"test-{os.getpid()}"))

    async def serve():
        await serving.SharedDaemon(listener, sandbox.launch()).serve()

    (thread := threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)).start()
    hello = {"kind": "command", "arguments": ["serve"], "variables": sandbox.env, "folder": str(sandbox.project)}
    joined = greet(address, hello)
    thread.join(0.6)
    assert joined.answer == {"problem": None} and thread.is_alive()
    joined.link.close()
    thread.join(30)
    assert not thread.is_alive() and not os.path.exists(address)
