"""This package is an async client for Orca Daemon. It knows only the wire protocol.

async with Client("path/to/project") as client:
    session = await client.new_session(mode="edit")
    async for event in session.stream("Fix the failing test"):
        print(event)
"""

from orca_client.client import Client, Event, Session
from orca_client.pipes import DaemonError

__all__ = ["Client", "DaemonError", "Event", "Session"]
