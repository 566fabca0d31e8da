"""These tests show how long a call of an MCP tool may take, on a clock that the tool moves."""

import asyncio
from types import SimpleNamespace

import pytest
from mcp import types

from orca_daemon.mcp.link import MAX_CALL_SECONDS, McpConnection


@pytest.fixture
async def call(monkeypatch):
    """Returns a function that calls a tool with a timeout of 120 s. The tool reports progress after each of `waits`."""
    loop, skipped = asyncio.get_running_loop(), []
    now = loop.time
    monkeypatch.setattr(loop, "time", lambda: now() + sum(skipped))

    async def call_tool(name, arguments, seconds, report):
        for wait in arguments["waits"]:
            skipped.append(wait)
            for _ in range(3):  # a deadline that has passed cancels the call within these turns of the loop
                await asyncio.sleep(0)
            await report(1, None, "working")
        return types.CallToolResult(content=[])

    link = McpConnection(SimpleNamespace(name="one", entry=None, call_seconds=120), {}, print, print, None)
    link._client = SimpleNamespace(call_tool=call_tool)
    return lambda *waits: link.call("work", {"waits": waits}, lambda text: None)


async def test_progress_keeps_a_call_alive_up_to_the_overall_limit(call):
    assert (await call(100, 100, 100))["content"] == []
    for waits in [100, 121], [100] * (MAX_CALL_SECONDS // 100 + 1):
        with pytest.raises(TimeoutError):
            await call(*waits)
