"""This module gives each file one name, however its path was spelled.

A path in this package is a string. It is either absolute, with links resolved, or the URI of a buffer that has no file.
"""

import difflib
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

from harness.environment import Environment
from harness.kernel import ToolError
from harness.platform import system

UNTITLED = "untitled:"
_MAX_NEIGHBOURS = 2000
_UNUSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # the other surrogates stand for bytes of a name


def resolve(root: str, path: str, environment: Environment, *, follow: bool = True) -> str:
    """Returns `path` as an absolute path with links resolved, taking a relative path from `root`. If `follow` is false,
    a link at the end of the path is not resolved. Raises `ToolError` for an unusable path.
    """
    if path.startswith(UNTITLED):
        return path
    if not path or _UNUSABLE.search(path) or len(path) > 4096:
        raise ToolError(f"{path[:100]!r} is not a usable path.")
    joined = os.path.join(root, environment.expand_home(path) if path.startswith(("~/", "~\\")) else path)
    joined = system.plain_path(joined)
    folder, name = os.path.split(joined)
    if follow or name in ("", ".", ".."):
        return as_stored(root, os.path.realpath(joined))
    return os.path.join(as_stored(root, os.path.realpath(folder)), name)


def as_stored(root: str, path: str) -> str:
    """Returns `path` with the part below `root` spelled as it is on disk, so that `readme.md` finds the buffer of
    `README.md`.
    """
    if not system.REALPATH_MISSES_CASE or path == root or not is_within(root, path):
        return path
    found = root
    for name in label(root, path).split("/"):
        spellings: list[str] = []
        with suppress(OSError):
            if os.path.lexists(os.path.join(found, name)) and name not in (names := os.listdir(found)):
                spellings = [each for each in names if _folded(each) == _folded(name)]
        # A name that differs only in how its accents are composed stays, since editors compose them.
        found = os.path.join(found, unicodedata.normalize("NFC", spellings[0]) if spellings else name)
    return found


def is_within(folder: str, path: str) -> bool:
    folder, path = os.path.normcase(folder), os.path.normcase(path)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def label(root: str, path: str) -> str:
    """Returns the shortest way to name `path` to the model: relative if it is inside `root`, and otherwise
    unchanged.
    """
    return (path[len(root) :].lstrip(os.sep).replace(os.sep, "/") or ".") if is_within(root, path) else path


def identity(path: str) -> str:
    """Returns a key that is equal for all names of one file, including its hard links. Letter case is always ignored,
    which at worst makes work on two different files take turns.
    """
    with suppress(OSError):
        status = os.stat(path)
        if status.st_nlink > 1:
            return f"{status.st_dev}:{status.st_ino}"
    return _folded(path)


def keys(*files: str) -> set[str]:
    """Returns the keys to lock while changing `files`. Each file's name is a key as well as its `identity`, because its
    number of hard links can change in the meantime.
    """
    return {key for path in files for key in (identity(path), _folded(path))}


def listed(name: str) -> str:
    """Returns `name` as it should appear in a list: unchanged, or as a JSON string if it would not survive as a line of
    plain text.
    """
    return name if name.isprintable() and name == name.strip() else json.dumps(name)


def folders_above(root: str, path: str) -> list[str]:
    """Returns the folders that lie strictly between `path` and `root`, deepest first."""
    found = []
    while is_within(root, path := os.path.dirname(path)) and len(path) > len(root):
        found.append(path)
    return found


def named(root: str, files: Collection[str], limit: int = 5) -> str:
    """Returns the names of the first `limit` files and a count of the rest, for use in a sentence."""
    names = [listed(label(root, path)) for path in itertools.islice(files, limit)]
    rest = f" and {len(files) - limit:,} more" if len(files) > limit else ""
    return ", ".join(names) + rest


def not_found(root: str, path: str) -> ToolError:
    message = f"{label(root, path)} does not exist."
    if (near := _near_miss(path)) is None or near == root:
        return ToolError(message, advice="Use glob to find files.")
    name = label(root, near)
    is_plain = name.isascii() and label(root, path).isascii() and listed(name) == name
    spelled = "" if is_plain else f" (in JSON: {json.dumps(name)})"
    return ToolError(f"{message} Did you mean {name}{spelled}?")


def _near_miss(path: str) -> str | None:
    """Returns an existing path that resembles `path`, or None. Follows `path` as far as it exists, and then takes the
    most similar name at each step.
    """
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
        wanted = _plain(name)
        close = difflib.get_close_matches(wanted, names, 1, 0.78) or [n for n in names if _looks_like(n, wanted)]
        if not close:
            return None
        folder = os.path.join(folder, name if name in names.values() else names[close[0]])
    return folder if rest else None


def _looks_like(a: str, b: str) -> bool:
    """Returns whether two names differ only where one has an ASCII character and the other does not. In a short name,
    one such look-alike is enough to defeat the usual test of similarity.
    """
    return len(a) == len(b) and all(x == y or x.isascii() != y.isascii() for x, y in zip(a, b, strict=True))


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _plain(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", name).casefold() if unicodedata.category(c) != "Cf")
