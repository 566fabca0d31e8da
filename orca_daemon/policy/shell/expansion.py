"""This module works out, before a command runs, what bash will expand its words to. It lists folders to do so."""

import fnmatch
import glob
import itertools
import math
import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress

from harness.environment import Environment
from harness.kernel import ToolError
from harness.workspace.processes.children import model_shell
from harness.workspace.search.globs import alternatives
from orca_daemon.policy.shell.bash import Command, Word

MAX_NAMES = 20_000
MAX_ROUNDS = 100

_PIECE = re.compile(r"""'(?P<text>[^']*)'|\\(?P<escaped>.)|\$(?P<name>\w+|\{\w+\})|"|[^'"\\$`<>(]+""", re.DOTALL)
_QUOTED_PIECE = re.compile(r"""(?P<text>[^"\\$`]+)|\\(?P<escaped>["\\$`])|\$(?P<name>\w+|\{\w+\})|\"""")
_SPLITS_AGAIN = re.compile(r"[\s*?\[]")


def rounds(
    command: Command, assigned: Collection[str], folders: Collection[str], environment: Environment
) -> list[tuple[Word, ...]]:
    """Returns the command's words for each iteration of the loops around it, as far as the loops' values are known."""
    known = {
        name: values
        for name, values in command.loops
        if name not in assigned and values and all(_stays_whole(each, folders, environment) for each in values)
    }
    if math.prod(map(len, known.values())) > MAX_ROUNDS:
        return [command.words]
    each_round = (dict(zip(known, values, strict=True)) for values in itertools.product(*known.values()))
    return list(dict.fromkeys(tuple(_with(word, values) for word in command.words) for values in each_round))


def names(word: Word, folder: str, environment: Environment) -> list[str] | None:
    """Returns the names that `word` expands to in `folder`, and perhaps a few more, or None if they cannot be known."""
    if word.is_literal:
        return [word.text]
    if re.fullmatch(r"<\([^()]*\)", word.text):  # the output of a command, which is judged by itself
        return []
    pieces = _pieces(word, {"HOME": Word(environment.home), "PWD": Word(folder)})
    if pieces is None or any(each.is_literal and set(each.text) & set("{},") for each in pieces):
        return None
    pattern = "".join(glob.escape(each.text) if each.is_literal else _widened(each.text) for each in pieces)
    with suppress(ToolError):
        found = [_matches(each, folder, environment) for each in alternatives(pattern)]
        if all(each is not None for each in found):
            return [name for each in found for name in each or ()]
    return None


def _stays_whole(value: Word, folders: Collection[str], environment: Environment) -> bool:
    """Returns whether each word that a loop's `value` expands to stays that same word when used as an unquoted
    `$name`.
    """
    if value.is_computed or not value.text:
        return False
    found = [names(value, folder, environment) for folder in folders]
    return all(
        each is not None and not any(map(_SPLITS_AGAIN.search, set(each) - {value.text})) for each in found
    ) and (not value.is_literal or not _SPLITS_AGAIN.search(value.text))


def _with(word: Word, values: Mapping[str, Word]) -> Word:
    if not word.is_computed or (pieces := _pieces(word, values)) is None:
        return word
    if all(each.is_literal or not re.search(r"[*?\[{~]", each.text) for each in pieces):
        return Word("".join(each.text for each in pieces))
    plain = (shlex.quote(each.text) if each.is_literal else each.text for each in pieces if each.text)
    return Word("".join(plain), is_literal=False)


def _pieces(word: Word, values: Mapping[str, Word]) -> list[Word] | None:
    """Splits `word` into its quoted and unquoted parts, with `values` in the place of its variables.

    Returns None if the word holds anything else, such as an unknown variable or a command's output.
    """
    if re.search(r"\$\w+(?:\{|,|\})", word.text):  # braces are expanded first, and can lengthen the name
        return None
    pieces, position, is_quoted = list[Word](), 0, False
    while position < len(word.text):
        if not (found := (_QUOTED_PIECE if is_quoted else _PIECE).match(word.text, position)):
            return None
        position = found.end()
        if found[0] == '"':
            is_quoted = not is_quoted
        elif not found["name"]:
            text = found["text"] if found["escaped"] is None else found["escaped"]
            pieces.append(Word(found[0], is_literal=False) if text is None else Word(text))
        elif (value := values.get(found["name"].strip("{}"))) is None:
            return None
        else:
            pieces += [value] if value.is_literal else _pieces(value, {}) or [value]
    return pieces


def _widened(pattern: str) -> str:
    """Returns `pattern` with `*` in the place of each bracket expression.

    Bash has kinds of bracket expression that Python lacks, and `*` matches everything that any of them matches.
    """
    return re.sub(r"\[[^/]*\]", "*", pattern)


def _matches(pattern: str, folder: str, environment: Environment) -> list[str] | None:
    if re.search(r"\{[^{}]*\.\.[^{}]*\}", pattern):
        return None
    if "**/" in pattern and model_shell((), environment).name == "zsh":  # there it reaches every depth
        return None
    whole = environment.expand_home(pattern)
    found, room = [""], MAX_NAMES
    for part in whole.split("/"):
        if not re.search(r"[*?\[]", part):
            found = [f"{each}{part}/" for each in found]
            continue
        if part[0] == "." and fnmatch.fnmatchcase("..", part):
            return None
        above, found = found, []
        for each in above:
            with suppress(OSError, ValueError):
                listed = os.listdir(os.path.join(folder, each))
                if (room := room - len(listed) - 1) < 0:
                    return None
                found += [f"{each}{name}/" for name in fnmatch.filter(listed, part) if name[0] != "." or part[0] == "."]
    return [each[:-1] for each in found] or [whole]
