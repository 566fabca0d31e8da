"""These tests run real tools in the sandbox, and cover the ways into and out of the sandbox."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.confining import break_sandbox, needs_sandbox
from support.daemon import eventually, of_type, results
from support.git import git
from support.model_server import tool

pytestmark = needs_sandbox

SERVING_TEST = """
import http.server, threading, urllib.request
def test_own_server(tmp_path):
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.handle_request).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/a.txt").read() == b"one\\n"
"""


def running(marker):
    return subprocess.run(["pgrep", "-f", marker], capture_output=True).stdout.split()


def test_pytest_and_a_virtual_environment(sandbox, start):
    sandbox.write("test_a.py", SERVING_TEST)
    editor = start()
    assert "1 passed" in editor.says(f"{sys.executable} -m pytest -q -p no:randomly")
    assert editor.says(f"{sys.executable} -m venv --without-pip .venv && .venv/bin/python -c 'print(6 * 7)'") == "42"
    assert ".venv" in editor.use("python", code="import sys; sys.prefix")["output"] and editor.questions == []


@pytest.mark.skipif(not all(map(shutil.which, ("make", "cc", "npm"))), reason="needs make, cc and npm")
def test_make_with_a_compiler_and_npm_with_a_cache_of_its_own(sandbox, start):
    sandbox.write("a.c", '#include <stdio.h>\nint main(void) { puts("built"); }\n')
    sandbox.write("package.json", '{"scripts": {"test": "make -s a && ./a"}}')
    said = start().says("npm test && npm config get cache")
    assert "built" in said and str(sandbox.home / "sandbox/caches") in said and not (sandbox.folder / ".npm").exists()


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_keeps_the_users_registries_but_not_their_token(sandbox, start):
    (sandbox.folder / ".npmrc").write_bytes(
        b"@own:registry=http://127.0.0.1:9/\r\n//127.0.0.1:9/:_authToken=MARKER\r\n"
    )
    editor = start()
    editor.decision = "once"
    said = editor.says("npm config get @own:registry; env; cat ~/.npmrc", access="network")
    assert said.startswith("http://127.0.0.1:9/") and "MARKER" not in said


def test_git_reads_in_a_linked_worktree(sandbox, start):
    git(sandbox.project, "worktree", "add", "-q", "-b", "other", str(linked := sandbox.folder / "linked"))
    editor = start(folders=[linked])
    said = editor.says("echo two > a.txt; git status -sb; git log --format=%s; git diff | tail -1")
    assert said.startswith("## other\n M a.txt\nwork\n+two") and editor.shell("git commit -qam x")["isError"]


def test_a_server_is_reached_by_its_own_session_alone(sandbox, start):
    with socket.create_server(("127.0.0.1", 0)) as taken:  # the port is free in the sandbox all the same
        editor, port = start(), taken.getsockname()[1]
        editor.use("process", action="start", command=f"python3 -m http.server {port}", pattern="Serving")
    fetch = f"python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:{port}/a.txt').read())\""
    assert "one" in editor.says(fetch) and start().shell(fetch)["isError"]
    assert socket.socket().connect_ex(("127.0.0.1", port)) != 0
    assert "stopped by you" in editor.use("process", action="stop", id=1)["output"] and editor.shell(fetch)["isError"]


def test_python_keeps_its_state_through_an_interrupt_and_is_confined(sandbox, start):
    editor = start()
    assert "state is kept" in editor.use("python", code="x = 42\nwhile True: pass", timeout=0.3)["output"]
    assert editor.use("python", code="x")["output"] == "42"
    editor.orca("session/configure", mode="auto")
    editor.use("python", code="x = 'unconfined'")
    editor.orca("session/configure", mode="sandbox")
    assert editor.use("python", code="x")["output"] == "42"
    assert editor.use("python", code="open('../b', 'w')")["isError"]


@pytest.mark.parametrize("mode", ["sandbox", "auto"])
@pytest.mark.parametrize("ending", ["cancel", "kill"])
@pytest.mark.own_processes
def test_children_that_leave_their_group_end_too(sandbox, start, mode, ending):
    editor, marker = start(mode=mode), f"sleep 100.{abs(hash(sandbox.folder))}"
    sandbox.write("wait.sh", f"touch $1; exec {marker}")
    run = editor.begin(tool("shell", command="setsid sh wait.sh b & timeout 100 sh wait.sh c | tail"))
    eventually(lambda: len(running(marker)) == 2)
    if ending == "cancel":
        editor.orca("session/cancel"), run.result(30)
    else:
        editor.process.kill()
    eventually(lambda: not running(marker))


def test_a_commit_asks_once_and_each_row_says_how_it_ran(sandbox, start):
    editor = start()
    editor.decision = "workspace"
    commit = tool("shell", command="git commit -qam x", access="full")
    events = editor.prompt(*[tool("shell", command="echo x >> a.txt"), commit] * 2, tool("shell", command="git log"))
    ran = [each["display"]["access"] for each in results(events)]
    assert ran == [each["access"] for each in of_type(events, "tool_call")] == [*["confined", "full"] * 2, "read"]
    assert [each["title"] for each in editor.questions] == ["Run `git commit -qam x` outside the sandbox"]
    assert git(sandbox.project, "rev-list", "--count", "HEAD") == "3\n" and "run in a sandbox" in sandbox.model.sent()


def test_the_first_question_offers_the_sandbox_to_a_client_with_a_plugin(sandbox, start):
    editor = start(mode="ask")
    editor.decision = "sandbox"
    assert editor.shell("touch b")["display"]["access"] == "confined" and not editor.shell("touch c")["isError"]
    assert [each["offersSandbox"] for each in editor.questions] == [True]
    assert editor.orca("session/open")["mode"] == "sandbox"
    declining = start(mode="ask")
    declining.shell("touch d"), declining.shell("touch d")
    assert ["offersSandbox" in each for each in declining.questions] == [True, False]
    plain = start(mode="ask", plugin=())
    assert plain.shell("touch d")["isError"] and "sandbox" not in str(plain.got("window/showMessageRequest"))


PASSING_THROUGH = (
    'case "$*" in *info-fd*) exec REAL "$@";; esac; cd "$5"; while [ "$1" != -- ]; do shift; done; shift; exec "$@"'
)


@pytest.mark.parametrize(("script", "reason"), [((), "No permissions"), ((PASSING_THROUGH,), "let a command through")])
def test_a_sandbox_that_fails_its_self_test_is_not_used(sandbox, start, script, reason):
    break_sandbox(sandbox, *(each.replace("REAL", shutil.which("bwrap")) for each in script))
    editor = start()
    assert editor.shell("touch b")["isError"] and not (sandbox.project / "b").exists()
    assert editor.questions[0]["accessLabel"] == "no sandbox" and reason in editor.notices()[0]
    assert reason in editor.request("orca/status")["sandboxProblem"]
    assert reason in sandbox.command("doctor", *sandbox.flags).stdout
    asking = start(mode="ask")
    asking.shell("touch b")
    assert "offersSandbox" not in asking.questions[0]


def test_the_home_folder_as_a_project_asks(sandbox, start):
    editor = start(folders=[sandbox.folder])
    assert editor.shell("touch b")["isError"] and "whole home folder" in editor.notices()[0]


def test_closing_a_session_ends_what_it_left_running_and_empties_its_temporary_folder(sandbox, start):
    editor, marker = start(), f"sleep 100.{abs(hash(sandbox.folder))}"
    editor.shell(f"echo kept > /tmp/a; (setsid {marker} > /dev/null 2>&1 &)")
    assert editor.says("cat /tmp/a") == "kept" and running(marker)
    editor.orca("session/close")
    eventually(lambda: not running(marker))
    assert list(Path(sandbox.home, "sandbox/sessions").iterdir()) == []
