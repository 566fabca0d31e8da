"""This module converts the prompts and MCP server definitions of an ACP client to the forms that the host takes."""

import os
from collections.abc import Iterable, Sequence

from acp import schema

from orca_daemon.common.errors import UsageError
from orca_daemon.methods.table import parse
from orca_daemon.protocol import orca
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.wire import uris


def prompt_of(blocks: Sequence[object]) -> Prompt:
    """Turns ACP content blocks into a `Prompt`. Raises `UsageError` if the prompt is empty, too large, or has audio.

    A whole file is attached by its path, so that the agent counts as having read it.
    """
    words, attachments, quotes = list[str](), list[dict[str, str]](), list[tuple[str, str]]()
    for block in blocks:
        resource = block.resource if isinstance(block, schema.EmbeddedResourceContentBlock) else block
        match resource:
            case schema.TextContentBlock(text=text):
                words.append(text)
            case schema.ImageContentBlock(data=data) | schema.BlobResourceContents(blob=data):
                attachments.append({"mimeType": resource.mime_type or "image/png", "data": data})
            case schema.ResourceContentBlock(uri=uri) | schema.TextResourceContents(uri=uri):
                path = uris.to_path(uri) if "#" not in uri and "?" not in uri else None
                if path and os.path.exists(path):
                    attachments.append({"uri": uri})
                elif isinstance(resource, schema.TextResourceContents):
                    quotes.append((uri[:1000], resource.text))
                space = " " if words and not words[-1][-1:].isspace() else ""
                words.append(space + (f"@{os.path.basename(path)}" if path else uri))
            case _:
                raise UsageError("A prompt can hold text, images and files, and no audio.")
    text = "".join(words)
    parse(orca.PromptParams, {"sessionId": "", "text": text, "attachments": attachments})  # checks the size limits
    if not text.strip() and not attachments:
        raise UsageError("The prompt is empty.")
    return Prompt(text, attachments, quotes=quotes)


def servers_of(servers: Iterable[object]) -> dict[str, object]:
    """Converts ACP's MCP server definitions to the form that a config file has, keyed by server name."""
    found: dict[str, object] = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            variables = {each.name: each.value for each in server.env}
            found[server.name] = {"command": server.command, "args": server.args, "env": variables}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {each.name: each.value for each in server.headers}
            found[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return found
