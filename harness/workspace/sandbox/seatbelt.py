"""This module confines commands on macOS, using Seatbelt. It has not been run on macOS."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator

from harness.workspace.files import paths
from harness.workspace.sandbox.walls import Walls

_PROGRAM = "/usr/bin/sandbox-exec"

# A rule for one operation wins over any rule for its whole family, wherever they stand. So each kind of access is named
# in one way throughout, and then the last rule that matches wins.
_READ, _WRITE, _SEE = "file-read-data file-read-xattr", "file-write*", "file-read-metadata file-test-existence"
_ABSENT = "(with errno ENOENT)"
"""git and most loaders of settings pass over a file that is absent, and fail on one that is forbidden."""

_FACTS = """
    kern.argmax kern.bootargs kern.boottime kern.hostname kern.maxfiles kern.maxfilesperproc kern.maxproc kern.ngroups
    kern.osproductversion kern.osrelease kern.ostype kern.osvariant_status kern.osversion kern.secure_kernel
    kern.tcsm_available kern.tcsm_enable kern.usrstack64 kern.version security.mac.lockdown_mode_state vm.loadavg
"""
_FAMILIES_OF_FACTS = "hw. machdep. sysctl.proc_ kern.proc.pid. kern.proc.pgrp. net.routetable."
_SERVICES = "com.apple.system.opendirectoryd.libinfo com.apple.PowerManagement.control"
_NETWORK_SERVICES = """
    com.apple.trustd.agent com.apple.ocspd com.apple.networkd com.apple.SystemConfiguration.configd
    com.apple.SystemConfiguration.DNSConfiguration
"""
_DEVICES = "/dev/null /dev/zero /dev/random /dev/urandom /dev/dtracehelper /dev/ptmx /dev/tty"
_OWN_TERMINAL = '(require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty"))'


def _each(kind: str, names: str) -> str:
    return " ".join(f'({kind} "{name}")' for name in names.split())


_ALWAYS = (
    "(version 1)",
    "(deny default)",
    "(allow process-exec process-fork ipc-posix-sem ipc-posix-shm pseudo-tty mach-host*)",
    # There are two ways to another process's environment, and so to our keys. `deny default` does not cover the first,
    # and the second has no name by which it could be denied, so only named facts of the system are allowed.
    "(deny process-info*)",
    "(allow signal process-info* (target same-sandbox))",
    f"(allow sysctl-read {_each('sysctl-name', _FACTS)} {_each('sysctl-name-prefix', _FAMILIES_OF_FACTS)})",
    f"(allow sysctl-write {_each('sysctl-name', 'kern.grade_cputype kern.tcsm_enable')})",  # Java and Node ask this way
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    f"(allow mach-lookup {_each('global-name', _SERVICES)})",
    "(allow system-socket (socket-domain AF_UNIX))",
    f"(allow {_SEE})",
    f"(deny {_READ} {_ABSENT})",
    f'(allow {_READ} (literal "/") (literal "/dev") (literal "/dev/autofs_nowait"))',
    f'(allow {_READ} {_WRITE} file-ioctl {_each("literal", _DEVICES)} (subpath "/dev/fd") {_OWN_TERMINAL})',
    '(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))',
)
_NETWORK = (
    '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
    "(allow network-inbound network-bind (local ip))",
    "(allow system-socket)",
    f"(allow mach-lookup {_each('global-name', _NETWORK_SERVICES)})",
)
_RULES = {
    "write": f"(allow {_READ} {_WRITE} (subpath PLACE))",
    "read": f"(allow {_READ} (subpath PLACE))\n(deny {_WRITE} (subpath PLACE))",
    "none": f"(deny {_READ} (subpath PLACE) {_ABSENT})\n(deny {_WRITE} (subpath PLACE))",
}
_UNSEEN = f"(deny {_SEE} (subpath PLACE) {_ABSENT})"
_PINNED = "(deny file-write-unlink (literal PLACE))"
_OWN_SOCKETS = """(allow network-bind network-inbound (local unix-socket (subpath PLACE)))
(allow network-outbound (remote unix-socket (subpath PLACE)))"""


class Seatbelt:
    """This class confines the commands of one session with Seatbelt.

    macOS cannot give a session a loopback interface of its own, so using the loopback counts as using the network. Nor
    can it give a session its own `/tmp`, so that is closed but for one folder.
    """

    shows_stand_ins = False

    def __init__(self) -> None:
        # The path of a socket in this folder may have only 104 bytes, most of which the user's own TMPDIR would take.
        self.temporary = os.path.realpath(tempfile.mkdtemp(prefix="orca-tmp-", dir="/tmp"))
        self._listener: socket.socket | None = None

    def prefix(self, walls: Walls, folder: str) -> list[str]:
        """Returns the `sandbox-exec` command line that keeps a command within `walls`.

        Paths are passed as parameters, so that no path can be read as a rule.
        """
        places = list(self._places(walls))
        rules = [*_ALWAYS, *(_NETWORK if walls.has_network else ())]
        if self._listener:
            rules.append(f'(allow network-outbound (remote ip "localhost:{self._listener.getsockname()[1]}"))')
        rules += (rule.replace("PLACE", f'(param "P{number}")') for number, (_, rule) in enumerate(places))
        parameters = [f"-DP{number}={path}" for number, (path, _) in enumerate(places)]
        return [_PROGRAM, "-p", "\n".join(rules), *parameters, "--"]

    def proxy_listener(self) -> socket.socket:
        self._listener = self._listener or socket.create_server(("127.0.0.1", 0))
        return self._listener

    def new_sockets(self, family: socket.AddressFamily, count: int) -> list[socket.socket]:
        return [socket.socket(family) for _ in range(count)]

    def servers(self) -> dict[int, str]:
        return {}

    def close(self) -> None:
        shutil.rmtree(self.temporary, ignore_errors=True)

    def _places(self, walls: Walls) -> Iterator[tuple[str, str]]:
        """Yields each path that needs a rule together with that rule, outer paths first."""
        boundaries = walls.boundaries()
        opened = [self.temporary, *(path for path, right in boundaries if right != "none")]
        for path, right in boundaries:
            yield path, _RULES[right]
            if right == "none" and not any(paths.is_within(path, each) for each in opened):
                yield path, _UNSEEN
        yield self.temporary, f"{_RULES['write']}\n{_OWN_SOCKETS}"
        for path in self.temporary, *sorted(walls.pinned()):
            yield path, _PINNED
