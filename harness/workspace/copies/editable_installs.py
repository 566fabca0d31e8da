"""This module keeps a Python that has the project as an editable install from importing the original, in place of a
copy. All I/O here blocks.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from harness.platform import programs
from harness.workspace.files import paths

_PACKAGE_IN_FINDER = re.compile(r"'[\w.]+': '([^']+)'")
"""This matches a package and its folder in the table of the import hook that setuptools installs."""


def with_copy_first(
    variables: Mapping[str, str], original_top: str, top: str, environments: Sequence[str] = ()
) -> dict[str, str]:
    """Returns `variables` with a `PYTHONPATH` that leads to the copy at `top` wherever an editable install leads to the
    original. The installs are those of the first Python on the `PATH`, and of the virtual `environments`.
    """
    given = variables.get("PYTHONPATH", "").split(os.pathsep)
    found = _folders_in_copy(variables.get("PATH", ""), variables.get("HOME", ""), original_top, top, *environments)
    wanted = dict.fromkeys(filter(None, [*(_moved(each, original_top, top) for each in given), *found]))
    return {**variables, "PYTHONPATH": os.pathsep.join(wanted)} if wanted else dict(variables)


@lru_cache(maxsize=64)
def _folders_in_copy(search_path: str, home: str, original_top: str, top: str, *environments: str) -> list[str]:
    folders, prefixes = search_path.split(os.pathsep), [*map(Path, environments)]
    if python := programs.find("python", folders) or programs.find("python3", folders):
        prefixes += Path(python).parent, Path(python).parent.parent, Path(home, ".local")
    sites = (site for each in prefixes for way in ("lib/*", "Lib") for site in each.glob(f"{way}/site-packages"))
    imported = (os.path.realpath(each) for site in sites for each in _imported_from(site))
    return [_moved(each, original_top, top) for each in imported if paths.is_within(original_top, each)]


def _imported_from(site: Path) -> Iterator[str]:
    """Yields each folder from which the editable installs in `site` have Python import."""
    for file in sorted([*site.glob("*.pth"), *site.glob("__editable__*_finder.py")]):
        with suppress(OSError):
            text = file.read_text("utf-8", "replace")
            if file.suffix == ".pth":
                yield from filter(os.path.isabs, text.splitlines())
            else:
                yield from map(os.path.dirname, _PACKAGE_IN_FINDER.findall(text))


def _moved(path: str, original_top: str, top: str) -> str:
    return top + path[len(original_top) :] if paths.is_within(original_top, path) else path
