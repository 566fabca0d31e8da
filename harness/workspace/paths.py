"""Gives each file one name, however it was spelled.

A path in this package is a string: absolute, with links resolved, or the URI of a buffer that has no file.
"""

import difflib
import itertools
import json
import os
import unicodedata
from contextlib import suppress

from harness.kernel import ToolError

UNTITLED = "untitled:"
_MAX_NEIGHBOURS = 2000


def resolve(root: str, path: str, *, follow: bool = True) -> str:
    """Without `follow`, a link at the end of the path is the file that is meant."""
    if path.startswith(UNTITLED):
        return path
    if not path or "\0" in path or len(path) > 4096:
        raise ToolError(f"{path[:100]!r} is not a usable path.")
    joined = os.path.join(root, os.path.expanduser(path) if path.startswith(("~/", "~\\")) else path)
    folder, name = os.path.split(joined)
    if follow or name in ("", ".", ".."):
        return os.path.realpath(joined)
    return os.path.join(os.path.realpath(folder), name)


def is_within(folder: str, path: str) -> bool:
    folder, path = os.path.normcase(folder), os.path.normcase(path)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def label(root: str, path: str) -> str:
    """The shortest way to name `path` to the model."""
    return (path[len(root) :].lstrip(os.sep).replace(os.sep, "/") or ".") if is_within(root, path) else path


def identity(path: str) -> str:
    """Equal for all names of one file, hard links too. Ignoring letter case costs only some overlap."""
    with suppress(OSError):
        status = os.stat(path)
        if status.st_nlink > 1:
            return f"{status.st_dev}:{status.st_ino}"
    return unicodedata.normalize("NFC", path).casefold()


def not_found(root: str, path: str) -> ToolError:
    message = f"{label(root, path)} does not exist."
    if (near := _near_miss(path)) is None:
        return ToolError(f"{message} Use glob to find files.")
    name = label(root, near)
    spelled = "" if name.isascii() and path.isascii() else f" (in JSON: {json.dumps(name)})"
    return ToolError(f"{message} Did you mean {name}{spelled}?")


def _near_miss(path: str) -> str | None:
    """Follows the path as far as it exists, then takes the most alike name at each step."""
    folder, rest = path, []
    while not os.path.lexists(folder):
        folder, name = os.path.split(folder)
        if not name:
            return None
        rest.append(name)
    for name in reversed(rest):
        try:
            with os.scandir(folder) as entries:
                names = {_plain(entry.name): entry.name for entry in itertools.islice(entries, _MAX_NEIGHBOURS)}
        except OSError:
            return None
        if not (close := difflib.get_close_matches(_plain(name), names, 1, 0.78)):
            return None
        folder = os.path.join(folder, name if name in names.values() else names[close[0]])
    return folder if rest else None


def _plain(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", name).casefold() if unicodedata.category(c) != "Cf")
