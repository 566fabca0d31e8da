"""This module turns an MCP server's prompts into slash commands."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from harness.kernel import RunError, ToolError
from orca_daemon.common.slash_command import SlashCommand, arguments
from orca_daemon.mcp import results
from orca_daemon.mcp.server import McpServer


def commands(server: McpServer) -> list[SlashCommand]:
    return [
        SlashCommand(
            f"{server.name}:{'-'.join(prompt['name'].split())}",
            str(prompt.get("description", "")),
            "mcp",
            partial(_expand, server, prompt),
            " ".join(
                each["name"] if each.get("required") else f"[{each['name']}]" for each in prompt.get("arguments", ())
            ),
        )
        for prompt in (server.catalogue.prompts if server.catalogue else ())
    ]


async def _expand(server: McpServer, prompt: Mapping[str, Any], typed: str) -> str:
    wanted = prompt.get("arguments", ())
    given = arguments([each["name"] for each in wanted], typed)
    if missing := [each["name"] for each in wanted if each.get("required") and each["name"] not in given]:
        raise RunError(f"/{server.name}:{prompt['name']} needs {', '.join(missing)}.", code="command")
    try:
        messages = await server.use(lambda link: link.prompt(prompt["name"], given))
    except ToolError as error:
        raise RunError(str(error), code="command") from None
    return results.of_blocks([message["content"] for message in messages]).text
