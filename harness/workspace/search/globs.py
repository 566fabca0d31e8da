"""This module matches paths against a glob. It does no I/O."""

import fnmatch
import os
import re

from harness.kernel import ToolError

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 256


class Glob:
    """A glob matches paths against a pattern with `*`, `?`, `[a-z]`, `{a,b}` and `**`.

    A pattern without a slash matches a file's name, at any depth. A name in a pattern also matches literally, so that
    `[id].tsx` finds the file of that name.
    """

    def __init__(self, pattern: str) -> None:
        pattern = pattern.replace(os.sep, "/")
        spellings = alternatives(pattern + "**" if pattern.endswith("/") else pattern)
        self.names = [each for each in spellings if "/" not in each]
        self.is_names_only = len(self.names) == len(spellings)
        self._name = re.compile("|".join(map(_regex, self.names)) or "(?!)")
        self._paths = [
            [None if part == "**" else re.compile(_regex(part)) for part in each.split("/") if part != "."]
            for each in spellings
            if "/" in each
        ]

    def matches(self, relative: str) -> bool:
        if self._name.match(relative.rpartition("/")[2]):
            return True
        return any(_matches(parts, relative.split("/")) for parts in self._paths)


def split_folder(pattern: str) -> tuple[str, str]:
    """Splits a pattern into the folder that it names without wildcards, and the rest, anchored in that folder."""
    pattern = pattern.replace(os.sep, "/")
    literal = re.split(r"[*?\[{]", pattern, maxsplit=1)[0]
    folder, slash, _ = literal.rpartition("/")
    return (folder + slash, "./" + pattern[len(folder) + 1 :]) if slash else (".", pattern)


def _regex(name: str) -> str:
    return rf"{re.escape(name)}\Z|{fnmatch.translate(name)}"


def alternatives(pattern: str) -> list[str]:
    """Expands the braces in `pattern`, and returns the patterns that result. Raises `ToolError` if there are too
    many.
    """
    done, waiting = list[str](), [pattern]
    while waiting:
        if len(done) + len(waiting) > _MAX_ALTERNATIVES:
            raise ToolError(f"The glob has more than {_MAX_ALTERNATIVES} alternatives.")
        if match := _BRACES.search(each := waiting.pop()):
            waiting += [each[: match.start()] + option + each[match.end() :] for option in match[1].split(",")]
        else:
            done.append(each)
    return done


def _matches(parts: list[re.Pattern[str] | None], names: list[str]) -> bool:
    reached = {0}
    for part in parts:
        if part is None:
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {index + 1 for index in reached if index < len(names) and part.match(names[index])}):
            return False
    return len(names) in reached
