"""This module chooses which of the files that git does not hold a snapshot copies. Its functions block."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from harness.tool_folders import ToolFolders
from harness.workspace.files import disk

MAX_UNTRACKED_FILES = 50_000
MAX_IGNORED_FILES = 2000
MAX_IGNORED_BYTES = 100_000_000


def untracked_to_copy(root: str, files: list[str]) -> tuple[list[str], list[str]]:
    """Returns the untracked files to copy, and the folders that are left out because there are too many in all."""
    left_out = []
    while len(files) > MAX_UNTRACKED_FILES:
        left_out.append(folder := _fullest_folder(root, files))
        files = [path for path in files if not path.startswith(os.path.join(folder, ""))]
    return files, left_out


def ignored_to_copy(places: Iterable[str], tool_folders: ToolFolders) -> tuple[list[str], list[str]]:
    """Returns the ignored files to copy, of the ignored files and folders `places`, and the places that do not fit.

    The smallest places go first. A tool's own folder is neither copied nor named.
    """
    groups = {each: dict(islice(_sizes(each, tool_folders), MAX_IGNORED_FILES + 1)) for each in places}
    chosen, left_out, room = dict[str, int](), [], MAX_IGNORED_BYTES
    for place, files in sorted(groups.items(), key=lambda each: (len(each[1]), sum(each[1].values()))):
        size = sum(each for path, each in files.items() if each <= disk.MAX_FILE_BYTES and path not in chosen)
        if size <= room and len(chosen) + len(files) <= MAX_IGNORED_FILES:
            chosen |= files
            room -= size
        elif files:
            left_out.append(place)
    return list(chosen), left_out


def _fullest_folder(folder: str, files: list[str]) -> str:
    """Returns the deepest folder that holds most of the files of the fullest folder in `folder`."""
    is_top = True
    while True:
        start = len(os.path.join(folder, ""))
        counts = Counter(path[:end] for path in files if (end := path.find(os.sep, start)) >= 0)
        inner, count = next(iter(counts.most_common(1)), ("", 0))
        if count * 2 <= (len(files) - counts.total() if is_top else len(files)):
            return folder
        folder, files, is_top = inner, [path for path in files if path.startswith(inner + os.sep)], False


def _sizes(place: str, tool_folders: ToolFolders) -> Iterator[tuple[str, int]]:
    if not os.path.isdir(place) or os.path.islink(place):
        with suppress(OSError):
            if not tool_folders.covers(os.path.dirname(place)):
                yield place, os.lstat(place).st_size
        return
    waiting = [place]
    while waiting:
        if not tool_folders.covers(folder := waiting.pop()) and os.path.basename(folder) != ".git":
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    else:
                        yield entry.path, entry.stat(follow_symlinks=False).st_size
