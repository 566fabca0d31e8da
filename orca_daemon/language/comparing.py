"""This module decides which problems an agent's changes have caused. It does no I/O."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import field

from harness.kernel.frozen import frozen
from harness.workspace.text import diff
from orca_daemon.language.source import Problem

_NAME = re.compile(r"[^\W\d]\w{2,}")
_DEFINED = re.compile(
    r"(?m)\b(?:def|class|function|const|let|var|fn|func|type|interface|enum|struct|trait)\s+(?:\([^)]*\)\s*)?(\w{3,})"
    r"|^(\w{3,}) *[:=]"
)
_PLACE = re.compile(r"(?i)\bline \d+|:\d+(?::\d+)?")


@frozen
class FileState:
    lines: list[str]
    old_lines: frozenset[str] | None = None
    """These are the file's lines before the agent changed it. The value is None if the agent has not changed it."""
    typed: Collection[str] = field(default_factory=frozenset)
    """These are the lines that the user has typed in meanwhile, stripped of surrounding whitespace."""

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def is_typed(self, number: int) -> bool:
        return bool(text := self.line(number).strip()) and text in self.typed

    def is_agents(self, number: int) -> bool:
        return self.old_lines is not None and self.line(number) not in self.old_lines and not self.is_typed(number)


def new_problems(
    before: list[Problem] | None, after: list[Problem], file: FileState, names: Collection[str]
) -> list[Problem]:
    """Returns the problems in `after` that the agent's changes have probably caused, errors first.

    `before` is None if the earlier problems are not known. `names` are the names that the changes may have broken.
    Lines move, so problems are matched by their messages. Among problems with the same message, those on the agent's
    lines count as the new ones.
    """

    def is_about_a_name(problem: Problem) -> bool:
        return any(name in names for name in _NAME.findall(f"{problem.message} {file.line(problem.line)}"))

    def is_users(problem: Problem) -> bool:
        if not file.typed or file.is_agents(problem.line):
            return False
        # Half a line can upset the lines around it, and in a file that the agent has not touched, any line.
        is_near = any(map(file.is_typed, range(problem.line - 2, problem.line + 2)))
        return is_near or (file.old_lines is None and not is_about_a_name(problem))

    known, new = Counter(_said(each) for each in before or ()), []
    for problem in sorted(after, key=lambda each: file.is_agents(each.line)):
        known[_said(problem)] -= 1
        is_likely = before is not None or file.is_agents(problem.line) or is_about_a_name(problem)
        if known[_said(problem)] < 0 and is_likely and not is_users(problem):
            new.append(problem)
    return sorted(new, key=lambda problem: (not problem.is_error, problem.line))


def broken_names(old: Mapping[str, str], new: Mapping[str, str]) -> set[str]:
    """Returns the names that other files may use and whose definition has changed or gone.

    `old` and `new` hold the texts of files by path, before and after the changes.
    """
    found = set[str]()
    for path, text in old.items():
        now = new.get(path, "")
        start, tail = diff.common_lines(text, now)
        kept = set(now[start : len(now) - tail].splitlines())
        gone = "\n".join(line for line in text[start : len(text) - tail].splitlines() if line not in kept)
        found |= {first or second for first, second in _DEFINED.findall(gone)}
        if assigned := set(re.findall(r"(?m)^\s*(?:[\w*&]+\s+)*\*?(\w{3,})\??\s*[(:=]", gone)):
            found |= assigned.difference(word[0] for word in _NAME.finditer(now))
    return found


def _said(problem: Problem) -> str:
    return _PLACE.sub("", problem.message)
