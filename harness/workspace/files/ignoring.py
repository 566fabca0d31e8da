"""This module reads ignore files such as `.gitignore`, and says which paths they exclude. All I/O here blocks."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from pathspec import GitIgnoreSpec

from harness.workspace.files.stamps import Stamp, stamp

GITS_FILES = ".git/info/exclude", ".gitignore"
SEARCH_FILES = *GITS_FILES, ".ignore"

_Rules = list[tuple[str, GitIgnoreSpec, GitIgnoreSpec]]
"""This list has one entry for each ignore file: its folder, its rules for files, and its rules for folders."""


class IgnoredPaths:
    """This class says which paths under `root` git's rules ignore. It reads the rules of each folder only once."""

    def __init__(self, root: str) -> None:
        self._folders: dict[str, tuple[_Rules, str]] = {root: (_rules_from_above(root, GITS_FILES), "")}
        self._folders[root][0].extend(_rules(root, GITS_FILES))

    def folder_of(self, path: str) -> str:
        """Returns the outermost ignored folder that holds the file, or the file's own folder if only the file is
        ignored. Returns "" if the file is not ignored.
        """
        rules, ignored = self._at(folder := os.path.dirname(path))
        return ignored or (folder if _is_ignored(path, False, rules) else "")

    def _at(self, folder: str) -> tuple[_Rules, str]:
        if folder not in self._folders:
            rules, ignored = ([], "") if (parent := os.path.dirname(folder)) == folder else self._at(parent)
            if _is_repository(folder):
                rules, ignored = [], ""
            ignored = ignored or (folder if _is_ignored(folder, True, rules) else "")
            self._folders[folder] = rules if ignored else rules + _rules(folder, GITS_FILES), ignored
        return self._folders[folder]


def walk(
    top: str,
    enters: Callable[[str], bool] = lambda folder: True,
    names: tuple[str, ...] = SEARCH_FILES,
    on_ignored: Callable[[str], object] = lambda path: None,
) -> Iterator[os.DirEntry[str]]:
    """Yields every entry under `top` that is not a folder and that none of the ignore files `names` excludes.

    It follows no links, and calls `on_ignored` with each excluded file or folder.
    """
    waiting = [(top, _rules_from_above(top, names))]
    while waiting:
        folder, rules = waiting.pop()
        rules = ([] if _is_repository(folder) else rules) + _rules(folder, names)
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name == ".git":
                continue
            if _is_ignored(entry.path, is_folder, rules):
                on_ignored(entry.path)
            elif not is_folder:
                yield entry
            elif enters(entry.path):
                waiting.append((entry.path, rules))


def _is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def _rules_from_above(top: str, names: tuple[str, ...]) -> _Rules:
    """Returns the rules of the folders above `top`, up to the top of its repository, but for any that ignore `top`."""
    above, folder = [], top
    while (parent := os.path.dirname(folder)) != folder and not _is_repository(folder):
        above.append(folder := parent)
    return [rule for folder in reversed(above) for rule in _rules(folder, names, top)]


def _rules(folder: str, names: tuple[str, ...], spared: str = "") -> _Rules:
    rules, prefix = [], os.path.join(folder, "")
    for name in names:
        if os.path.isfile(path := os.path.join(folder, name)):
            with suppress(OSError):
                rules.append((prefix, *_parsed(path, stamp(path), spared[len(prefix) :])))
    return rules


@lru_cache(maxsize=256)
def _parsed(path: str, version: Stamp, spared: str) -> tuple[GitIgnoreSpec, GitIgnoreSpec]:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = [line.rstrip("\n") for line in file if _applies(line, spared)]
    # pathspec gets a path with a final slash wrong, as under `!*/`, so folders are checked without one.
    return GitIgnoreSpec.from_lines(lines), GitIgnoreSpec.from_lines(line.removesuffix("/") for line in lines)


def _applies(line: str, spared: str) -> bool:
    try:
        spec = GitIgnoreSpec.from_lines([line.rstrip("\n").removesuffix("/")])
    except (ValueError, re.error):  # git skips a line that it cannot read
        return False
    return not spared or line.strip() in ("*", "**") or not spec.match_file(spared)


def _is_ignored(path: str, is_folder: bool, rules: _Rules) -> bool:
    for folder, of_files, of_folders in reversed(rules):
        spec = of_folders if is_folder else of_files
        if (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict
    return False
