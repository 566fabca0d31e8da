"""This module recognises the folders that a tool fills and can fill again, such as `node_modules`. It blocks."""

import os

NAMES = "node_modules", "__pycache__"
MARKERS = "pyvenv.cfg", "CACHEDIR.TAG"
"""A tool leaves one of these files in a folder that it owns. A name such as `out` or `vendor` proves nothing."""


class ToolFolders:
    """This class says which paths under `root` lie in a tool's folder. It remembers each answer until `forget`."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._distrusted: set[str] = set()
        self._known: dict[str, bool] = {}

    def covers(self, folder: str) -> bool:
        """Returns whether `folder` is a tool's folder, or is inside one. The root never is."""
        if len(folder) <= len(self._root):
            return False
        if (known := self._known.get(folder)) is None:
            parent, name = os.path.split(folder)
            known = self._known[folder] = name in NAMES or self.covers(parent) or self._has_marker(folder)
        return known

    def distrust(self, folder: str) -> None:
        """Makes a marker in `folder` count for nothing, because the folder held other files before it."""
        self._distrusted.add(folder)

    def forget(self) -> None:
        self._known.clear()

    def _has_marker(self, folder: str) -> bool:
        return folder not in self._distrusted and any(os.path.isfile(os.path.join(folder, name)) for name in MARKERS)
