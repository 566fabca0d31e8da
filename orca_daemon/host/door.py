"""What the host needs from a front door."""

from dataclasses import dataclass

from harness.workspace import Editor
from orca_daemon.host import uris
from orca_daemon.host.wire import WireEvent


@dataclass(frozen=True, slots=True)
class Problem:
    """An error or a warning from a language server."""

    line: int
    """From 1."""
    is_error: bool
    message: str


class Door:
    """The defaults are those of a door with nobody behind it. The plain methods must not block or raise."""

    editor: Editor | None = None
    has_diagnostics = False
    stays_open = False
    """Whether somebody listens between runs. Only then are files watched; otherwise they are checked before a turn."""

    def emit(self, session_id: str, event: WireEvent) -> None:
        pass

    def review_changed(self, session_id: str) -> None:
        pass

    def uri(self, path: str) -> str:
        return uris.to_uri(path)

    async def diagnostics(self, path: str) -> list[Problem] | None:
        """None if they are unknown. The caller bounds the wait."""
        return None
