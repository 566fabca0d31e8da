import sys
from contextlib import aclosing

import pytest

from orca_client import Client, DaemonError
from support.model_server import tool


@pytest.fixture
async def client(sandbox):
    sandbox.write("harness/__init__.py", "raise SystemExit('the project was imported')")
    async with Client(sandbox.project, flags=sandbox.flags, env=sandbox.env) as started:
        yield started


async def test_a_run_streams_its_events(client, sandbox):
    sandbox.model.play(tool("write_file", path="b.txt", content="b"), "Made.")
    session = await client.new_session(mode="edit")
    events = [event async for event in session.stream("Make it.")]
    assert (events[0]["type"], events[-1]["text"]) == ("user", "Made.")
    assert (sandbox.project / "b.txt").read_text() == "b" and (await client.status())["ready"]


async def test_leaving_a_stream_cancels_its_run(client, sandbox):
    sandbox.model.play(tool("shell", command="sleep 99"), "Second.")
    session = await client.new_session(mode="auto")
    async with aclosing(session.stream("Wait.")) as events:
        async for event in events:
            if event["type"] == "tool_call":
                break
    assert (await session.prompt("Go on."))["text"] == "Second."


async def test_a_refusal_has_its_code(client):
    with pytest.raises(DaemonError, match="mode") as caught:
        await client.new_session(mode="wild")
    assert caught.value.code == -32602


async def test_a_daemon_that_dies_fails_the_stream(client, sandbox):
    sandbox.model.play(tool("shell", command="kill -9 $PPID"))
    with pytest.raises(DaemonError, match="ended"):
        await (await client.new_session(mode="auto")).prompt("Go.")


@pytest.mark.parametrize("command", [["no-such-program"], [sys.executable, "-c", "pass"]])
async def test_a_daemon_that_does_not_start_is_an_error(command):
    with pytest.raises(DaemonError):
        async with Client(command=command):
            pass
