"""This module reads what a client said about itself in `initialize`."""

import re
from typing import Any

from harness.kernel.frozen import frozen
from orca_daemon import __version__
from orca_daemon.wire import uris

_EDITORS_WITH_OUR_PLUGIN = "neovim", "visual studio code", "code-server", "code - oss", "vscodium"


@frozen
class Greeting:
    """A greeting wraps the params of `initialize`. A capability that is missing or malformed counts as not offered."""

    params: dict[str, Any]

    def offers(self, *path: str) -> bool:
        value = self._capability(*path)
        return bool(value) or (value == {} and path[0] != "experimental")

    def answers(self, request: str) -> bool:
        return self.offers("experimental", "orca", request)

    @property
    def commands(self) -> list[str]:
        """Returns the names of the built-in slash commands that the client carries out itself."""
        names = self._capability("experimental", "orca", "commands")
        return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []

    @property
    def is_outdated_plugin(self) -> bool:
        """Returns whether the client is our own plugin for VS Code or Neovim, and older than this daemon.

        Ours give their version as `pluginVersion`. One that gives none is known by its editor's name.
        """
        if isinstance(version := self._capability("experimental", "orca", "pluginVersion"), str):
            return _major_and_minor(version) < _major_and_minor(__version__)
        return self.has_plugin and self._name.startswith(_EDITORS_WITH_OUR_PLUGIN)

    @property
    def has_plugin(self) -> bool:
        """Returns whether the client draws runs itself. A client that only saves buffers or hands over diagnostics does
        not count.
        """
        return self.answers("approval")

    @property
    def shows_documents(self) -> bool:
        """Returns whether the client supports `window/showDocument`. Helix supports it without announcing it."""
        return self._name == "helix" or self.offers("window", "showDocument", "support")

    @property
    def takes_keys_for_questions(self) -> bool:
        """Returns whether the client would interrupt the user's typing to show a `window/showMessageRequest`."""
        return self._name in ("eglot", "neovim", "helix")

    @property
    def process_id(self) -> int | None:
        number = self.params.get("processId")
        return number if isinstance(number, int) and 0 < number < 2**31 else None

    @property
    def folders(self) -> list[str]:
        listed = self.params.get("workspaceFolders")
        named = [each.get("uri") for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        found = (uris.to_path(uri) for uri in named or [self.params.get("rootUri")] if isinstance(uri, str))
        return [folder for folder in found if folder]

    @property
    def _name(self) -> str:
        about = self.params.get("clientInfo")
        return str(about.get("name")).lower() if isinstance(about, dict) else ""

    def _capability(self, *path: str) -> object:
        value = self.params.get("capabilities")
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value


def _major_and_minor(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:2]]
