"""These tests cover killed processes, full and read-only disks, and a client that stops reading. `ORCA_KILLS` sets the
number of kills. The tests work only on Linux.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from orca_daemon.storage import history
from orca_daemon.storage.replay import replay
from support import victims
from support.daemon import COMMAND, Sandbox, errors, eventually, is_running, of_type, results, working_in
from support.editor import Editor
from support.model_server import edit, tool

pytestmark = pytest.mark.live

KILLS = int(os.environ.get("ORCA_KILLS", "10"))
PART = sys.executable, "-I", "-S", victims.__file__
MCP = {"one": {"command": sys.executable, "args": ["-S", str(Path(victims.__file__).with_name("mcp_server.py"))]}}


@contextmanager
def model_process(port=0):
    with subprocess.Popen([*PART, "model", str(port)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process, int(process.stdout.readline())


@pytest.mark.timeout(60 + 10 * KILLS)
@pytest.mark.parametrize("victim", ["daemon", "editor", "mcp", "model"])
def test_a_kill_at_a_random_point(tmp_path, model, victim):
    for seed in range(KILLS):
        (folder := tmp_path / str(seed)).mkdir()
        sandbox, chance = Sandbox(folder, model), random.Random(f"{victim}{seed}")
        events = killed_run(sandbox, victim, chance, has_mcp=victim == "mcp" or seed % 5 == 0)
        eventually(lambda sandbox=sandbox: not working_in(sandbox.project))

        file = sandbox.project / "file"
        assert not file.exists() or file.read_text() in map(victims.content, range(victims.TURNS)), seed
        (path,) = (sandbox.home / "sessions").glob("*.jsonl")
        stored = history.parse(path.read_bytes(), "")
        kept = replay(stored, path.stem, False)
        for kind, field in (("user", "text"), ("assistant", "text"), ("tool_result", "output")):
            seen = [each[field] for each in of_type(events, kind)]
            assert [each[field] for each in of_type(kept, kind)][: len(seen)] == seen, seed
        assert len(stored.damaged) <= (1 if victim == "daemon" else 0), seed

        ending = kept[-1].get("status") or kept[-1]["code"]
        assert ending in {"daemon": "interrupted completed", "editor": "cancelled completed"}.get(victim, "completed")
        if victim in ("mcp", "model"):
            failed = [each for each in results(events) if each["isError"]]
            assert all(each["name"] == "one__echoText" and "MCP server one" in each["output"] for each in failed), (
                failed
            )
            assert all("127.0.0.1" in each["message"] for each in of_type(events, "retry")), seed
            assert file.read_text() == victims.content(victims.TURNS - 1), seed
        if (strays := other_files(sandbox)) and victim == "daemon":  # the next daemon removes the strays
            Editor(sandbox).session_id()
            sandbox.close()
        assert not other_files(sandbox), seed
        print(
            victim,
            ending,
            f"retries={len(of_type(events, 'retry'))}",
            f"failed={sum(e['isError'] for e in of_type(events, 'tool_result'))}",
            f"strays={len(strays)}",
        )


def other_files(sandbox):
    """Returns the names of the files in the project that neither the model nor the MCP server has made."""
    return [each.name for each in sandbox.project.iterdir() if each.name not in ("file", "cancelled")]


def killed_run(sandbox, victim, chance, has_mcp):
    (sandbox.folder / "mcp.json").write_text(json.dumps({"mcpServers": MCP if has_mcp else {}}))
    with model_process() as (server, port):
        flags = "--base-url", f"http://127.0.0.1:{port}", "--model", "m", "--mode", "auto", "--context-window", "999999"
        argv = *PART, "editor", COMMAND, "serve", *flags, "--mcp-config", sandbox.folder / "mcp.json"
        with subprocess.Popen(argv, cwd=sandbox.project, env=sandbox.env, stdout=subprocess.PIPE) as editor:

            def mcp():
                return next((pid for pid, line in working_in(sandbox.project).items() if b"mcp_server" in line), None)

            daemon = int(editor.stdout.readline())
            lines = [editor.stdout.readline() for _ in range(chance.randint(1, 8 * victims.TURNS))]
            pid = {"daemon": daemon, "editor": editor.pid, "model": server.pid}.get(victim) or eventually(mcp)
            time.sleep(chance.random() * 0.02)  # so that the kill is not tied to an event
            os.kill(pid, signal.SIGKILL)
            if victim == "model":
                server.wait()
            with model_process(port if victim == "model" else 0):
                lines += editor.stdout
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


@pytest.mark.isolated
@pytest.mark.parametrize("place", ["project", "home"])
def test_a_disk_that_fills_up_during_a_write(sandbox, place):
    disk = getattr(sandbox, place)
    mount("-t", "tmpfs", "-o", "size=1m", "none", disk)
    old, new = "old\n" * 5000, "new\n" * 10_000
    for free in range(0, 200_000, 8192):
        file, editor = sandbox.write("a", old), Editor(sandbox)
        editor.prompt(tool("read_file", path="a", limit=5000), tool("read_file", path="a", offset=4000))
        (filler := disk / "filler").write_bytes(b"\0" * (os.statvfs(disk).f_bavail * 4096 - free))
        end = editor.begin(tool("write_file", path="a", content=new)).result(30)["result"]
        said = [
            each.get("message") or each["output"] for each in editor.events() if each.get("isError") or "code" in each
        ]
        assert file.read_text() in (old, new) and all("No space left on device" in each for each in said), (free, said)
        assert said or (file.read_text() == new and end["status"] == "completed")
        filler.unlink()
        editor.prompt("There is room again.")
        editor.orca("review/undo")
        assert file.read_text() == old and os.listdir(sandbox.project) == ["a"]
        assert not history.parse((sandbox.home / "sessions" / f"{editor.session}.jsonl").read_bytes(), "").damaged
        editor.orca("session/delete")
        sandbox.close()


@pytest.mark.isolated
def test_a_read_only_state_folder(sandbox):
    stored = sandbox.run("Kept.")[-1]["sessionId"]
    mount("--bind", "-o", "ro", sandbox.home, sandbox.home)
    for flags in ([], ["--continue"], ["--continue", "--fork"]):
        end = sandbox.run(tool("shell", command="touch never"), flags=flags, code=1)[-1]
        assert (
            end["code"] == "storage"
            and "Read-only file system" in end["message"]
            and str(sandbox.home) in end["message"]
        )
    assert not os.listdir(sandbox.project) and "Kept." in sandbox.command("sessions", "--export", stored).stdout
    for words in (["trust"], ["sessions", "--delete", stored], ["sessions", "--rename", stored, "x"], ["doctor"]):
        done = sandbox.command(*words)
        assert done.returncode == 1 and "Read-only file system" in done.stdout + done.stderr
        assert "Traceback" not in done.stderr
    editor = Editor(sandbox)
    assert "Read-only file system" in editor.refusal("orca/config/set", model="other")["message"]


def test_a_client_that_never_reads_is_given_up_on(sandbox):
    sandbox.run("x" * 10_000_000, flags=["--context-window", "9000000"])
    (path,) = (sandbox.home / "sessions").glob("*.jsonl")
    pipe, before = subprocess.PIPE, path.read_bytes()
    daemon = sandbox.spawn("serve", *sandbox.flags, stdin=pipe, stderr=pipe, bufsize=0)
    for number, method in enumerate(["initialize", *["orca/session/open"] * 30]):
        body = json.dumps({"id": number, "method": method, "params": {"sessionId": path.stem}}).encode()
        daemon.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    eventually(lambda: not is_running(daemon.pid), 60)
    assert daemon.stderr.read().count(b"The client has stopped reading") == 1 and path.read_bytes() == before


def test_two_daemons_in_one_workspace_lose_no_edit(sandbox):
    file = sandbox.write("a", "".join(f"<{n}>\n" for n in range(400)))

    def step(request):
        side, turn = int(request["messages"][1]["content"]), sum(m["role"] == "assistant" for m in request["messages"])
        changes = [edit("a", f"<{n}>", f"[{n}]") for n in range(400) if n % 2 == side and n // 20 == turn - 1]
        return changes or ("Done." if turn else tool("read_file", path="a"))

    both = Editor(sandbox), Editor(sandbox)
    sandbox.model.play(*[step] * 99)
    runs = [each.start("orca/session/prompt", sessionId=each.session_id(), text=str(n)) for n, each in enumerate(both)]
    assert [run.result(100)["result"]["status"] for run in runs] == ["completed"] * 2
    assert not any(errors(both[0].events()) + errors(both[1].events()))
    assert file.read_text() == "".join(f"[{n}]\n" for n in range(400))
    assert both[1].refusal("orca/session/open", sessionId=both[0].session)["data"]["code"] == "locked"
    assert both[0].orca("review/undo")["conflicts"] == []
    assert file.read_text() == "".join(f"[{n}]\n" if n % 2 else f"<{n}>\n" for n in range(400))
