"""This module describes what a confined command may do with each path."""

import os
import socket
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from harness.workspace.files import paths

Right = Literal["none", "read", "write"]

_ORDER: tuple[Right, ...] = "none", "read", "write"
_MAX_LINKS = 40


class SandboxError(Exception):
    """This error says why commands cannot be confined. `fix` tells the user how to solve the problem."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(reason)
        self.fix = fix

    def with_fix(self) -> str:
        return f"{self}. {self.fix}".strip()


@dataclass(slots=True)
class Walls:
    """Walls say which paths a confined command may read or write, and whether it has the network.

    A path has the right of the nearest entry in `rights` at or above it, or the right `none` if there is no such entry.
    """

    rights: dict[str, Right] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    """This maps each symbolic link on the way to an opened path to the link's target."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    """This maps a path to another file, which the command finds at that path instead of the real file."""
    has_network: bool = False
    is_traced: bool = False
    """This is true if the command is started by a tracer, and so must not mount anything."""

    def copy(self) -> "Walls":
        return replace(self, rights=dict(self.rights), links=dict(self.links), stand_ins=dict(self.stand_ins))

    def open(self, path: str, right: Right) -> None:
        """Sets the right of the file or folder that `path` leads to, if it exists, and notes the links on the way."""
        if os.path.exists(path):
            self._note_links(path, _MAX_LINKS)
            self.rights[os.path.realpath(path)] = right

    def replace(self, path: str, stand_in: str) -> None:
        """Has the command find the file `stand_in` where `path` leads, and notes the links on the way."""
        self._note_links(path, _MAX_LINKS)
        self.stand_ins[os.path.realpath(path)] = stand_in

    def limit(self, path: str, right: Right) -> None:
        """Lowers to at most `right` the right of the place that `path` leads to, and of everything below that place."""
        if os.path.exists(real := os.path.realpath(path)):
            below = [each for each in self.rights if paths.is_within(real, each)] if os.path.isdir(real) else []
            self.rights |= {each: min(right, self.right_at(each), key=_ORDER.index) for each in (real, *below)}

    def right_at(self, path: str) -> Right:
        while path not in self.rights:
            if path == (path := os.path.dirname(path)):
                return "none"
        return self.rights[path]

    def boundaries(self) -> list[tuple[str, Right]]:
        """Returns the entries whose right differs from the right of the folder above, outer entries first."""
        changing = (each for each in self.rights.items() if each[1] != self._right_above(each[0]))
        return sorted(changing, key=lambda each: each[0].split(os.sep))

    def pinned(self) -> set[str]:
        """Returns the writable folders that a command must not rename.

        These folders hold read-only or hidden paths, which the next command would find less protected after a rename.
        """
        found = set()
        for path, right in self.boundaries():
            while right != "write" and self._right_above(path := os.path.dirname(path)) == "write":
                found.add(path)
        return {path for path in found if self.right_at(path) == "write"}

    def _right_above(self, path: str) -> Right:
        return "none" if path == (parent := os.path.dirname(path)) else self.right_at(parent)

    def _note_links(self, path: str, hops: int) -> None:
        while hops and path != (parent := os.path.dirname(path)):
            if os.path.islink(path):
                link = os.path.join(os.path.realpath(parent), os.path.basename(path))
                self.links[link] = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
                self._note_links(self.links[link], hops - 1)
            path = parent


class SandboxBackend(Protocol):
    """A backend enforces walls on the commands of one session, with the operating system's means.

    Its methods block, and raise `SandboxError` or `OSError`.
    """

    temporary: str
    """This is the path of the session's temporary folder, as commands see it."""
    shows_stand_ins: bool
    """If this is false, the backend cannot put one file in the place of another, and must be given no stand-ins."""

    def prefix(self, walls: Walls, folder: str) -> list[str]:
        """Returns the words to put before a command line, so that the command runs in `folder` within `walls`."""

    def proxy_listener(self) -> socket.socket:
        """Returns a socket that listens where commands can connect. The caller closes it. It is the same socket for as
        long as the commands' network is.
        """

    def new_sockets(self, family: socket.AddressFamily, count: int) -> list[socket.socket]:
        """Returns unconnected TCP sockets in the network that commands see."""

    def servers(self) -> dict[int, str]:
        """Returns the ports at which commands listen in a network of their own, each with an address that
        leads there.
        """

    def close(self) -> None: ...
