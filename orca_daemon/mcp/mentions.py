"""This module attaches and completes the MCP resources that a prompt names as `@SERVER:URI`."""

import asyncio
import fnmatch
import re
from collections.abc import Sequence
from contextlib import suppress
from operator import methodcaller

from harness.kernel import Image, RunError, Text, ToolError
from orca_daemon.mcp import results
from orca_daemon.mcp.catalogue import READ_RESOURCE
from orca_daemon.mcp.server import McpServer

MAX_MENTIONS = 20
MAX_CHARS = 200_000

_MENTION = re.compile(r'(?<![^\s(])@(?:"([\w.-]+):([^"\n]+)"|([\w.-]+):(\S*[^\s.,;!?)]))')
_LISTING_SECONDS = 1


async def attached(text: str, servers: Sequence[McpServer], denied_tools: Sequence[str]) -> list[Text | Image]:
    """Reads the resources that `text` mentions, and returns their text and images.

    Raises `RunError` if there are too many, or if a resource is denied or cannot be read.
    """
    by_name, parts = {each.name: each for each in servers}, list[Text | Image]()
    named = [(each[0] or each[2], each[1] or each[3]) for each in _MENTION.findall(text)]
    if len(named := [each for each in dict.fromkeys(named) if each[0] in by_name]) > MAX_MENTIONS:
        raise RunError(f"A prompt may name at most {MAX_MENTIONS} resources of MCP servers.", code="attachment")
    for name, uri in named:
        tool = f"{name}__{READ_RESOURCE}".casefold()
        try:
            if any(fnmatch.fnmatchcase(tool, rule.casefold()) for rule in denied_tools):
                raise ToolError("your config denies reading that server's resources.")
            read = results.of_blocks(await by_name[name].use(methodcaller("read", uri)))
        except ToolError as error:
            raise RunError(f"Cannot attach {name}:{uri[:200]}: {error}", code="attachment") from None
        cut = "\n[The rest is not shown.]" if len(read.text) > MAX_CHARS else ""
        parts += Text(f"[Attached from the MCP server {name}:]\n{read.text[:MAX_CHARS]}{cut}"), *read.images
    return parts


async def offered(query: str, servers: Sequence[McpServer]) -> list[str]:
    """Returns the `SERVER:URI` completions that match `query`, which must begin with the start of a server's name."""
    name, _, rest = query.lower().partition(":")
    found = []
    for server in servers if name else ():
        if server.name.lower().startswith(name) and server.state == "ready" and server.catalogue:
            with suppress(ToolError, TimeoutError):
                async with asyncio.timeout(_LISTING_SECONDS):
                    listed = await server.use(lambda link: link.resources()) if server.catalogue.resource_tools else []
                fitting = (e["uri"] for e in listed if "uri" in e and rest in f"{e['uri']} {e.get('name')}".lower())
                found += [f"{server.name}:{uri}" for uri in fitting if uri.isprintable() and '"' not in uri]
    return found
