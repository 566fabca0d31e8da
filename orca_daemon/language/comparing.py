"""This module decides which problems an agent's changes have caused. It does no I/O."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Mapping

from harness.kernel.frozen import frozen
from harness.workspace.text import diff
from harness.workspace.text.strings import bare_lines
from orca_daemon.language.source import Problem

_NAME = re.compile(r"[^\W\d]\w{2,}")
_DEFINED = re.compile(
    r"(?m)\b(?:def|class|function|const|let|var|fn|func|type|interface|enum|struct|trait)\s+(?:\([^)]*\)\s*)?(\w{3,})"
    r"|^(\w{3,}) *[:=]"
)
_SHAPE = re.compile(r"(?:interface|type|struct|enum|trait)\b")
_MAX_HUNKS = 200
_DECLARATION_CHARS = 2000
_PLACE = re.compile(r"(?i)\bline \d+|:\d+(?::\d+)?")


@frozen
class FileState:
    lines: list[str]
    changed: Collection[int] = frozenset()
    """These are the numbers of the lines that differ from before the agent's change."""
    typed: Collection[str] = frozenset()
    """These are the lines that the user has typed in meanwhile, stripped of surrounding whitespace."""
    is_beside_typing: bool = False
    """This is true if the user's typing is unfinished in another file, which this one may depend on."""

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def is_typed(self, number: int) -> bool:
        return bool(text := self.line(number).strip()) and text in self.typed

    def is_agents(self, number: int) -> bool:
        return number in self.changed and not self.is_typed(number)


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
        if not (file.typed or file.is_beside_typing) or file.is_agents(problem.line):
            return False
        # Half a line can upset any other, and most of all those around it.
        return any(map(file.is_typed, range(problem.line - 2, problem.line + 2))) or not is_about_a_name(problem)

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
        found.update(filter(None, (_declared_at(text, each.start) for each in diff.hunks(text, now)[:_MAX_HUNKS])))
    return found


def uses_any(line: str, names: Collection[str]) -> bool:
    """Returns whether the line has one of `names`, other than as a name that the line itself defines."""
    rest = _DEFINED.sub(" ", line)
    return any(name in rest for name in names)


def changed_lines(old: str, lines: list[str]) -> set[int]:
    """Returns the numbers of those `lines` that the text `old` lacked, also where it had their like elsewhere."""
    blocks = diff.differing_blocks(bare_lines(old), lines)
    return {row + 1 for _, _, first, last in blocks for row in range(first, last)}


def open_brackets(text: str) -> int:
    """Returns how many more brackets `text` opens than it closes."""
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def _declared_at(text: str, offset: int) -> str:
    """Returns the name of the function among whose parameters `offset` lies, or of the type among whose members it
    lies. Returns "" if there is neither.
    """
    defined = list(_DEFINED.finditer(text, max(offset - _DECLARATION_CHARS, 0), offset))
    if not (defined and (name := defined[-1][1])):
        return ""
    since = text[defined[-1].end() : offset]
    if _SHAPE.match(defined[-1][0]):
        return name if open_brackets(since) > 0 else ""
    depths = itertools.accumulate(map(open_brackets, since))
    return name if since.startswith("(") and all(depth > 0 for depth in depths) else ""


def _said(problem: Problem) -> str:
    return _PLACE.sub("", problem.message)
