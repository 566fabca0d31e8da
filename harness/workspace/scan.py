"""Stands in for ripgrep: `scan.py PATH [PATTERN]` prints what `search.py` asks ripgrep for.

It runs as a child process, because a regular expression that runs away cannot be stopped in a thread.
"""

import os
import re
import sys
from collections.abc import Iterator

from pathspec import GitIgnoreSpec

_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
_MAX_LINE_BYTES = 1_000_000

_Rules = list[tuple[str, GitIgnoreSpec]]


def main(target: str, pattern: str | None = None) -> int:
    try:
        regex = None if pattern is None else re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        print(f"regex parse error: {error}")
        return 2
    out = sys.stdout.buffer
    for path in _walk(target) if os.path.isdir(target) else [target]:
        if regex is None:
            out.write(os.fsencode(path) + b"\0")
            continue
        for number, line in _matching_lines(path, regex):
            out.write(b"%b\0%d:%b\n" % (os.fsencode(path), number, line[:2000].encode("utf-8", "replace")))
    return 0


def _matching_lines(path: str, regex: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    try:
        with open(path, "rb") as file:
            if b"\0" in file.peek(65536):
                return
            number = 1
            while data := file.readline(_MAX_LINE_BYTES):
                line = data.decode("utf-8-sig", "replace").removesuffix("\n").removesuffix("\r")
                if regex.search(line):
                    yield number, line
                number += data.endswith(b"\n")
    except OSError:
        return


def _walk(top: str) -> Iterator[str]:
    above, folder = [], top
    while (parent := os.path.dirname(folder)) != folder:
        above.append(folder := parent)
    waiting = [(top, [rule for folder in reversed(above) for rule in _rules(folder)])]
    while waiting:
        folder, rules = waiting.pop()
        rules = rules + _rules(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or _is_ignored(entry.path + "/" * is_folder, rules):
                continue
            if is_folder:
                waiting.append((entry.path, rules))
            elif entry.is_file(follow_symlinks=False):
                yield entry.path


def _rules(folder: str) -> _Rules:
    rules = []
    for name in _IGNORE_FILES:
        if os.path.isfile(path := os.path.join(folder, name)):
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                rules.append((os.path.join(folder, ""), GitIgnoreSpec.from_lines(filter(_is_valid, file))))
    return rules


def _is_valid(line: str) -> bool:
    """Git skips a line that it cannot read; pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: str, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict
    return False


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
