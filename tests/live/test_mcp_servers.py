"""These tests run the real command against MCP servers that the protocol's makers wrote."""

import json
import os
import runpy
import socket
import subprocess
from pathlib import Path

import pytest

from support.daemon import errors, eventually, of_type, results
from support.model_server import tool

# The first test installs the servers.
pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def installed():
    return runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "mcp_servers.py"))["install"]()


@pytest.fixture(scope="module")
def everything_url(installed):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv, env = [*installed.argv("everything"), "streamableHttp"], {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(port), seconds=60)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


@pytest.fixture(params=["stdio", "http"])
def everything(request, sandbox, installed):
    is_stdio = request.param == "stdio"
    entry = stdio(installed.argv("everything")) if is_stdio else {"url": request.getfixturevalue("everything_url")}
    return flags_for(sandbox, everything=entry)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stdio(argv, *more):
    return {"command": argv[0], "args": [*argv[1:], *map(str, more)]}


def flags_for(sandbox, **servers):
    path = sandbox.folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": servers}))
    return ["--mcp-config", str(path)]


def call(name, /, **arguments):
    return tool("call_tool", name=name, arguments=arguments)


def outputs(events):
    assert not any(errors(events)), results(events)
    return [result["output"] for result in results(events)]


def test_a_tool_is_found_and_called(sandbox, everything):
    steps = tool("search_tools", query="sum of two numbers"), call("everything__get-sum", a=17, b=25)
    found, total, echo = outputs(sandbox.run(*steps, call("everything__echo", message="größe ✓"), flags=everything))
    assert json.loads(found.split("\n")[0])["name"] == "everything__get-sum"
    assert "42" in total
    assert "größe ✓" in echo
    assert sandbox.model.requests[-1]["tools"] == sandbox.model.requests[0]["tools"]


def test_bad_arguments_return_the_schema(sandbox, everything):
    (result,) = results(sandbox.run(call("everything__get-sum", a="one", b=2), flags=everything))
    assert result["isError"]
    assert "a: 'one'" in result["output"] and '"properties"' in result["output"]


def test_structured_content_comes_once(sandbox, everything):
    (output,) = outputs(sandbox.run(call("everything__get-structured-content", location="Chicago"), flags=everything))
    assert json.loads(output).keys() == {"temperature", "conditions", "humidity"}


def test_an_image_reaches_the_model(sandbox, everything):
    (output,) = outputs(sandbox.run(call("everything__get-tiny-image"), flags=everything))
    assert "iVBOR" not in output
    assert "data:image/png;base64,iVBOR" in sandbox.model.sent()


def test_resources_are_linked_listed_and_read(sandbox, everything):
    link, document = "demo://resource/dynamic/text/2", "demo://resource/static/document/architecture.md"
    steps = [call("everything__get-resource-links", count=2), call("everything__list_resources")]
    reads = [call("everything__read_resource", uri=uri) for uri in (link, document)]
    links, listed, linked, read = outputs(sandbox.run(steps, reads, flags=everything))
    assert link in links
    assert document in listed and "demo://resource/dynamic/text/{resourceId}" in listed
    assert "Resource 2" in linked
    assert "Architecture" in read


def test_progress_is_shown(sandbox, everything):
    events = sandbox.run(call("everything__trigger-long-running-operation", duration=1, steps=4), flags=everything)
    assert "completed" in outputs(events)[0]
    assert "1 of 4\n2 of 4\n3 of 4\n" in "".join(event["text"] for event in of_type(events, "tool_progress"))


def test_a_prompt_is_a_slash_command(sandbox, everything):
    sandbox.run(prompt='/everything:args-prompt "San Jose" state=California', flags=everything)
    assert "What's weather in San Jose, California?" in sandbox.model.sent(0)


def test_the_filesystem_server(sandbox, installed):
    folder = sandbox.write("served/old.txt", "one\n").parent
    old, new = str(folder / "old.txt"), str(folder / "new ü.txt")
    events = sandbox.run(
        call("files__edit_file", path=old, edits=[{"oldText": "one", "newText": "two"}]),
        call("files__move_file", source=old, destination=new),
        call("files__read_text_file", path=new),
        call("files__read_text_file", path=old),
        flags=flags_for(sandbox, files=stdio(installed.argv("filesystem"), folder)),
    )
    assert errors(events) == [False, False, False, True]
    assert results(events)[2]["output"].strip() == "two"
    assert "ENOENT" in results(events)[3]["output"]
    assert Path(new).read_text() == "two\n"


def test_the_git_server(sandbox, installed):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=sandbox.project, env=sandbox.env, text=True)

    git("init", "-q")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-q", "--allow-empty", "-m", "Start")
    sandbox.write("notes.txt", "one\n")
    where = {"repo_path": str(sandbox.project)}
    events = sandbox.run(
        call("git__git_status", **where),
        call("git__git_add", files=["notes.txt"], **where),
        call("git__git_commit", message="Add notes", **where),
        flags=flags_for(sandbox, git=stdio(installed.argv("git"), "--repository", sandbox.project)),
    )
    assert "notes.txt" in outputs(events)[0]
    assert git("show", "--format=%s", "--name-only").split() == ["Add", "notes", "notes.txt"]
