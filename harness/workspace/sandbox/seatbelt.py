"""This module confines commands on macOS, using Seatbelt. It has not been run on macOS."""

import os
import socket

from harness.workspace.sandbox.walls import Walls

_PROGRAM = "/usr/bin/sandbox-exec"
_ALWAYS = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-inbound network-bind (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))"""
_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0})\n(deny file-write* {0})",
    "none": "(deny file-read-data file-read-xattr file-write* {0})",
}


class Seatbelt:
    """This class confines the commands of one session with Seatbelt, and keeps its files in `folder`.

    macOS cannot give a session a loopback interface of its own, so using the loopback counts as using the network.
    """

    def __init__(self, folder: str) -> None:
        self.temporary = os.path.join(os.path.realpath(folder), "tmp")
        os.makedirs(self.temporary, exist_ok=True)
        self._listener: socket.socket | None = None

    def prefix(self, walls: Walls, folder: str) -> list[str]:
        """Returns the `sandbox-exec` command line that keeps a command within `walls`.

        The last rule that matches a path wins. Paths are passed as parameters, so that no path can be read as a rule.
        """
        places = [(path, _RULES[right], "subpath") for path, right in (*walls.boundaries(), (self.temporary, "write"))]
        places += [(path, "(deny file-write-unlink {0})", "literal") for path in sorted(walls.pinned())]
        rules = [rule.format(f'({scope} (param "P{number}"))') for number, (_, rule, scope) in enumerate(places)]
        parameters = [f"-DP{number}={path}" for number, (path, _, _) in enumerate(places)]
        general = [_ALWAYS, _NETWORK] if walls.has_network else [_ALWAYS]
        if self._listener:
            general.append(f'(allow network-outbound (remote ip "localhost:{self._listener.getsockname()[1]}"))')
        return [_PROGRAM, "-p", "\n".join([*general, *rules]), *parameters, "--"]

    def proxy_listener(self) -> socket.socket:
        self._listener = self._listener or socket.create_server(("127.0.0.1", 0))
        return self._listener

    def new_sockets(self, family: socket.AddressFamily, count: int) -> list[socket.socket]:
        return [socket.socket(family) for _ in range(count)]

    def servers(self) -> dict[int, str]:
        return {}

    def close(self) -> None:
        pass
