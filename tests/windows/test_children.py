"""These tests cover the programs that the daemon starts on Windows: how they are found, and that they end."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

import pytest

import support
from harness.platform import system
from support.commands import shell
from support.daemon import errors, eventually, is_running, results
from support.editor import Editor
from support.model_server import tool
from support.systems import KILL

MCP_SERVER = Path(support.__file__).with_name("mcp_server.py")
# The child starts a grandchild, which writes its id to the file `pid`.
FAMILY = """
import os, subprocess, sys, time
if sys.argv[1:]:
    with open("pid.new", "w") as file:
        file.write(str(os.getpid()))
    os.replace("pid.new", "pid")
else:
    subprocess.Popen([sys.executable, __file__, "grandchild"], creationflags=subprocess.CREATE_NEW_PROCESS_GROUP)
time.sleep(300)
"""
LANGUAGE_SERVER = r"""
import json, sys, urllib.parse
def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body)); sys.stdout.flush()
while line := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(line.split()[1])))
    if message["method"] == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    elif message["method"] == "textDocument/didOpen":
        uri, start = message["params"]["textDocument"]["uri"], {"line": 0, "character": 0}
        found = [{"range": {"start": start, "end": start}, "message": "it is bad"}]
        respelled = f"file:///{uri[8].lower()}%3A{uri[10:]}"  # as servers that are written for VS Code do
        send(method="textDocument/publishDiagnostics", params={"uri": respelled, "diagnostics": found})
"""


def grandchild_in(folder):
    return int(eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text(), 60))


def install_shim(folder, name, script):
    """Writes what npm does for a program: a `.cmd` file, and beside it a script for bash that Windows cannot run."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.cmd").write_text(f'@"{sys.executable}" "{script}" %*\n')
    (folder / name).write_text("#!/bin/sh\n")


def put_on_path(sandbox, name, script):
    install_shim(folder := sandbox.folder / "my programs", name, script)
    sandbox.env["PATH"] += f";{folder}"


def use_mcp_server(sandbox, command, *arguments):
    servers = {"one": {"command": command, "args": ["shown", *arguments]}}
    (sandbox.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    sandbox.flags += ["--mcp-config", str(sandbox.folder / "mcp.json")]
    sandbox.command("trust")
    (result,) = results(sandbox.run(tool("call_tool", name="one__environment", arguments={})))
    assert not result["isError"], result["output"]
    return json.loads(result["output"])[2:]


@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_a_commands_grandchild_ends_on_a_cancel_and_with_a_killed_daemon(sandbox, ending):
    sandbox.write("family.py", FAMILY)
    editor = Editor(sandbox)
    running = editor.begin(shell("python family.py"))
    pid = grandchild_in(sandbox.project)
    assert is_running(pid)
    if ending == "cancel":
        editor.orca("session/cancel")
        assert running.result(30)["result"]["status"] == "cancelled"
    else:
        os.kill(editor.process.pid, KILL)
    eventually(lambda: not is_running(pid))


async def test_a_child_starts_nothing_before_it_is_in_its_job(tmp_path):
    (script := tmp_path / "family.py").write_text(FAMILY)
    group = system.ProcessGroup()
    argv, options = group.launch([sys._base_executable, str(script)])
    child = await asyncio.create_subprocess_exec(*argv, cwd=tmp_path, **options)
    time.sleep(2)  # as when the event loop is busy
    group.adopt(child.pid)
    pid = grandchild_in(tmp_path)
    group.kill(), group.release()
    await child.wait()
    eventually(lambda: not is_running(pid))


def test_a_command_gives_its_exit_code_and_any_character(sandbox):
    (result,) = results(sandbox.run(shell("echo 'é ✓'; python -c \"print(chr(0x1F600)); exit(7)\"")))
    assert "é ✓\n😀" in result["output"] and "7" in result["output"]


def test_a_key_command_that_fails_is_quoted_without_colour_codes(sandbox):
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.configure(f'base_url = "{sandbox.model.url}"\nkey_command = "Write-Error locked"\n')
    said = sandbox.run(code=1)[-1]["message"]
    assert "locked" in said and "[0m" not in said


def test_the_python_tool_keeps_its_state_and_prints_any_character(sandbox):
    events = sandbox.run(tool("python", code="mark = '✓'"), tool("python", code="print(mark * 2)"))
    assert errors(events) == [False, False] and results(events)[1]["output"].strip() == "✓✓"


def test_an_mcp_server_starts_through_a_shim_on_the_path_and_not_the_projects_own(sandbox):
    put_on_path(sandbox, "serve-it", MCP_SERVER)
    sandbox.write("serve-it.cmd", "@echo planted> planted\r\n")
    assert use_mcp_server(sandbox, "serve-it", "two words") == ["two words"]
    assert not (sandbox.project / "planted").exists()


def test_an_mcp_server_starts_through_a_shim_that_is_named_by_its_path(sandbox):
    install_shim(sandbox.project / "node_modules" / ".bin", "serve-it", MCP_SERVER)
    assert use_mcp_server(sandbox, "./node_modules/.bin/serve-it", "x") == ["x"]


def test_a_shim_gets_arguments_that_mean_something_to_cmd(sandbox):
    arguments = ["db://host/name?a=1&b=2", "package@^1.2", "a|b", "this & that"]
    put_on_path(sandbox, "serve-it", MCP_SERVER)
    assert use_mcp_server(sandbox, "serve-it", *arguments) == arguments


def test_a_language_server_starts_through_a_shim_and_may_respell_the_drive(sandbox):
    (script := sandbox.folder / "server.py").write_text(LANGUAGE_SERVER)
    put_on_path(sandbox, "x-server", script)
    sandbox.configure('[language_servers.x]\ncommand = "x-server --stdio"\nextensions = "*.x"\n')
    sandbox.write("a.x", "bad\n"), sandbox.write("x-server.cmd", "@exit 1\r\n")
    sandbox.command("trust")
    events = sandbox.run(tool("read_file", path="a.x"), tool("diagnostics"))
    assert "a.x:1: error: it is bad" in results(events)[-1]["output"]
