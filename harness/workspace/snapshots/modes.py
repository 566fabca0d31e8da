"""This module remembers the modes of tracked files, of which git knows only whether a file can be run."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from harness.workspace.files.content import kind_of


@dataclass(slots=True)
class Modes:
    usual: list[int] = field(default_factory=list)
    """This has the most common mode of each kind of file."""
    unusual: dict[str, int] = field(default_factory=dict)

    def read(self, files: Iterable[str]) -> None:
        """Notes the modes that `files` have now. This method blocks."""
        found = {}
        for path in files:
            with suppress(OSError):
                found[path] = os.lstat(path).st_mode
        for mode, _ in Counter(found.values()).most_common():
            if kind_of(mode) not in map(kind_of, self.usual):
                self.usual.append(mode)
        for path, mode in found.items():
            self.note(path, mode)

    def note(self, path: str, mode: int) -> None:
        if mode in self.usual:
            self.unusual.pop(path, None)
        else:
            self.unusual[path] = mode

    def of(self, path: str, mode_in_git: int) -> int:
        known = self.unusual.get(path), *self.usual
        return next((mode for mode in known if mode and kind_of(mode) == kind_of(mode_in_git)), mode_in_git)
