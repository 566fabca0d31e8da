"""This module defines what a server is told about the daemon that it is part of."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a private server answers `initialize` before it loads these
    from orca_daemon.host.daemon import Daemon
    from orca_daemon.server.left_buffers import LeftBuffers


@dataclass(frozen=True, slots=True)
class Sharing:
    """This is what all the servers of a shared daemon have in common."""

    daemon: "Daemon"
    left_buffers: "LeftBuffers"
