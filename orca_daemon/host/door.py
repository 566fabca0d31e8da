"""What the host needs from a front door."""

from harness.workspace import Editor
from orca_daemon.host.wire import WireEvent


class Door:
    """The defaults are those of a door with nobody behind it."""

    editor: Editor | None = None

    def emit(self, session_id: str, event: WireEvent) -> None:
        """Must not block or raise."""
