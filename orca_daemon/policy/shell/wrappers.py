"""This module unwraps commands that only run another command, such as `env`, `xargs` and `sh -c`. It does no I/O."""

import re
from collections.abc import Sequence
from dataclasses import replace

from orca_daemon.policy.shell import bash
from orca_daemon.policy.shell.bash import Command, Script, Word

_MAX_NESTING = 8
_SHELLS = {"sh", "bash", "dash"}
_INPUT = Word("(the input of xargs)", is_literal=False, is_computed=True)

# The options that each wrapper may have, as they look when joined with NULs.
_OPTIONS = {
    "command": r"(?:--\0)?",
    "env": r"(?:-u\0\w+\0|--\0)*",
    "nice": r"(?:-n\0?-?\d+\0)?",
    "stdbuf": r"(?:-[ioe]\0?\w+\0)+",
    "time": r"(?:-p\0)?",
    "timeout": r"(?:-[ks]\0?[\w.]+\0|--(?:signal|kill-after)=[\w.]+\0|--(?:foreground|preserve-status)\0)*"
    r"[\d.]+[smhd]?\0",
    "xargs": r"(?:-[0rt]+\0|--null\0|--no-run-if-empty\0|-[nPL]\0?\d+\0|-I\0?(?P<mark>[^\0]+)\0)*",
}


def flattened(line: str, is_bash: bool = True) -> Script:
    """Parses `line` into a script in which each wrapper is replaced by the command that the wrapper runs."""
    return _flattened(line, 0) if is_bash else _plain_words(line)


def _flattened(line: str, nesting: int) -> Script:
    script = bash.parse(line)
    waiting, script.commands = [(command, nesting) for command in reversed(script.commands)], []
    while waiting:
        command, level = waiting.pop()
        name = re.sub(r"^(/usr)?/bin/", "", command.words[0].text) if command.words[0].is_literal else ""
        if level < _MAX_NESTING and name in _SHELLS and (inner := _shell_script(command.words)):
            _merge(script, _flattened(inner, level + 1), command.variables)
        elif level < _MAX_NESTING and name in _OPTIONS and (wrapped := _wrapped(name, command)):
            waiting.append((wrapped, level + 1))
        else:
            script.commands.append(command)
    return script


def _shell_script(words: Sequence[Word]) -> str | None:
    is_simple = len(words) == 3 and all(word.is_literal for word in words)
    return words[2].text if is_simple and re.fullmatch(r"-[eux]*c", words[1].text) else None


def _merge(script: Script, inner: Script, variables: tuple[str, ...]) -> None:
    script.commands += [replace(each, variables=variables + each.variables) for each in inner.commands]
    script.reads += inner.reads
    script.writes += inner.writes
    script.variables += [*variables, *inner.variables]
    script.assigned += inner.assigned
    script.has_loop |= inner.has_loop
    script.has_input |= inner.has_input
    script.is_clear &= inner.is_clear


def _wrapped(name: str, command: Command) -> Command | None:
    """Returns the command that the wrapper `name` runs.

    Returns None if the wrapper runs nothing, or has options that are not understood.
    """
    words = command.words[1:]
    options = re.match(_OPTIONS[name], "".join(f"{word.text}\0" for word in words))
    if options is None:
        return None
    count, variables = options[0].count("\0"), command.variables
    if any(not word.is_literal and word.text not in ("{}", "-I{}") for word in words[:count]):
        return None
    while name == "env" and count < len(words) and words[count].is_literal and "=" in words[count].text:
        variables += (words[count].text.partition("=")[0],)
        count += 1
    if not (words := words[count:]) or words[0].text.startswith("-") or (name == "time" and "=" in words[0].text):
        return None
    if name == "xargs":
        mark = options["mark"]
        words = tuple(_INPUT if mark in word.text else word for word in words) if mark else (*words, _INPUT)
    return Command(words, variables, command.loops)


def _plain_words(line: str) -> Script:
    """Reads a PowerShell line without parsing it. Only a single command of plain words is understood."""
    if not re.fullmatch(r"[\w.][\w .:/\\=-]*", line.strip(), re.ASCII):
        return Script(is_clear=False)
    program, *arguments = line.split()
    return Script([Command((Word(program.lower().removesuffix(".exe")), *map(Word, arguments)))])
