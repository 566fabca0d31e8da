"""This script is the client that the MCP conformance suite starts, with the server's address as the last argument.

It does what a user would do, with the daemon's own MCP client. It calls every tool, and when it is told to log in, it
does what `orca-daemon mcp --login` does and tries again. So a token counts only if it was stored and is found again.
"""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import httpx2

from harness.kernel import ToolError
from orca_daemon.common.launch import Launch
from orca_daemon.mcp import results
from orca_daemon.mcp.definitions import McpDefinition, definitions
from orca_daemon.mcp.link import McpConnection
from orca_daemon.mcp.server import McpServer

MAX_LOGINS = 2
METADATA_URL = "https://conformance-test.local/client-metadata.json"  # the suite expects this id, and nobody fetches it


def main() -> int:
    sys.addaudithook(stay_on_loopback)
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    scenario = os.environ.get("MCP_CONFORMANCE_SCENARIO", "")
    client = {key: context[key] for key in ("client_id", "client_secret") if key in context}
    client |= {"grant": "client_credentials"} if "client-credentials" in scenario else {}
    client |= {"client_metadata_url": METADATA_URL} if "cimd" in scenario else {}
    with tempfile.TemporaryDirectory() as home:
        os.environ["ORCA_DAEMON_HOME"] = home
        if "private_key_pem" in context:
            client["private_key_file"] = os.path.join(home, "key.pem")
            Path(client["private_key_file"]).write_text(context["private_key_pem"], "ascii")
        (definition,) = definitions(
            {}, {"suite": {"url": sys.argv[-1], "oauth": client or None}}, home, Launch.of_process({})
        )
        return asyncio.run(work(definition))


async def work(definition: McpDefinition) -> int:
    for logins in range(MAX_LOGINS + 1):
        try:
            await call_every_tool(definition)
            return 0
        except ToolError as error:
            print(error, file=sys.stderr)
            if "--login" not in str(error) or logins == MAX_LOGINS or not await log_in(definition):
                break
    return 1


async def call_every_tool(definition: McpDefinition) -> None:
    server = McpServer(definition, {})
    server.start()
    try:
        catalogue = await server.ready()
        for name in sorted(catalogue.specs.keys() - catalogue.resource_tools):
            print(results.of_call(await server.use(partial(call, name))).text)
    finally:
        await server.close()


async def call(name: str, link: McpConnection) -> dict[str, Any]:
    return await link.call(name, {"a": 2, "b": 3} if name == "add_numbers" else {}, print, take_default)


async def take_default(question: str, choices: Sequence[str]) -> str:
    return choices[0]


async def log_in(definition: McpDefinition) -> bool:
    visits = []

    async def open_url(url: str) -> None:
        visits.append(asyncio.create_task(browse(url)))

    server = McpServer(definition, {}, open_url)
    server.start()
    try:
        await server.settled()
        print(f"Login: {server.state} {server.error}", file=sys.stderr)
        return server.state == "ready"
    finally:
        await server.close()
        await asyncio.gather(*visits)


async def browse(url: str) -> None:
    """Visits `url` in place of a browser. The suite's authorization servers agree at once and redirect to our
    callback.
    """
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        await browser.get(url)


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    """Raises `OSError`, as an audit hook, when the process looks up any host but loopback.

    Some scenarios name outside hosts, which a faulty client might try to reach.
    """
    if event == "socket.getaddrinfo" and os.fsdecode(arguments[0] or "localhost") not in ("localhost", "127.0.0.1"):
        raise OSError(f"{arguments[0]!r} is not loopback")


if __name__ == "__main__":
    sys.exit(main())
