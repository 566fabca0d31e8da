"""The params and results of the `orca/*` methods."""

from typing import Literal

from pydantic import Field, JsonValue

from orca_daemon.protocol.base import Wire

MAX_PROMPT_CHARS = 4_000_000

Mode = Literal["ask", "edit", "plan", "auto"]


class StatusResult(Wire):
    ready: bool
    problems: list[str]
    provider: str | None
    model: str | None
    trusted: bool
    mcp_servers: list[JsonValue]


class SessionRef(Wire):
    session_id: str


class NewSessionParams(Wire):
    mode: Mode | None = None
    cwd: str | None = None
    """A path or a `file:` URI."""


class PromptParams(SessionRef):
    text: str = Field(max_length=MAX_PROMPT_CHARS)
