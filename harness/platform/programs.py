"""This module finds programs by name. It is apart from `system`, so that an `Environment` is quick to import."""

import os
import sys
from collections.abc import Sequence

if sys.platform == "win32":
    _SUFFIXES = ".com", ".exe", ".bat", ".cmd"

    def find(name: str, folders: Sequence[str]) -> str | None:
        """Returns the path of the program `name` in the first of `folders` that has it. A `name` with a folder of its
        own is not searched for.

        `shutil.which` would look in the current folder first, which is the project. For a path without a suffix, it
        would take the bash script that npm puts beside each `.cmd` file.
        """
        names = [name] if name.lower().endswith(_SUFFIXES) else [name + suffix for suffix in _SUFFIXES]
        places = [""] if os.path.dirname(name) else [folder.strip('"') for folder in folders if folder]
        return next(filter(os.path.isfile, (os.path.join(place, each) for place in places for each in names)), None)

else:
    import shutil

    def find(name: str, folders: Sequence[str]) -> str | None:
        return shutil.which(name, path=os.pathsep.join(folders))
