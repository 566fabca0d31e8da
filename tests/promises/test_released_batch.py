"""These tests show that the current code finishes a batch that the last release left half done."""

import shlex
import signal
import subprocess

import pytest

from support import release
from support.daemon import eventually, is_running
from support.fleet import batch_arguments, commit, events, git, summary, task
from support.model_server import tool


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_what_it_finished_stays_and_the_rest_is_done(sandbox, tmp_path, stop):
    old, out, pid = release.command(tmp_path / "release"), sandbox.folder / "out", sandbox.folder / "pid"
    commit(sandbox)
    hang_once = f"[ -e {shlex.quote(str(pid))} ] || {{ echo $$ > {shlex.quote(str(pid))}; exec sleep 60; }}"
    commands = {"done": "echo 1 > done", "cut": f"echo 2 > cut; {hang_once}", "waiting": "echo 3 > waiting"}
    tasks = [task(name, tool("shell", command=command)) for name, command in commands.items()]
    arguments = batch_arguments(sandbox, tasks, "--mode", "auto", "--jobs", "1")
    assert b"0.1.0" in subprocess.check_output([old, "--version"])
    with subprocess.Popen([old, *arguments], cwd=sandbox.project, env=sandbox.env) as runner:
        try:
            (sleeper,) = eventually(lambda: pid.exists() and pid.read_text().split(), 60)
        finally:
            runner.send_signal(stop)
    eventually(lambda: not is_running(sleeper))
    before, asked = {path: path.read_bytes() for path in out.glob("done.*")}, len(sandbox.model.requests)

    assert sandbox.command(*arguments).returncode == 0
    assert {name: each["status"] for name, each in summary(sandbox).items()} == dict.fromkeys(commands, "completed")
    assert len(before) == 2 and before == {path: path.read_bytes() for path in before}
    assert len(sandbox.model.requests) - asked == 4
    for name in commands:
        assert events(sandbox, name)[-1]["type"] == "result"
        git(sandbox, "apply", out / f"{name}.patch")
    assert [(sandbox.project / name).read_text() for name in commands] == ["1\n", "2\n", "3\n"]
