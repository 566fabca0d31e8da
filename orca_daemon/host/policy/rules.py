"""Matches needs against the allow and deny rules of the config."""

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache

from harness.workspace import paths
from harness.workspace.globs import Glob, split_folder
from orca_daemon.host.policy import programs
from orca_daemon.host.policy.needs import Need
from orca_daemon.host.settings import Rules


def denial(rules: Rules, need: Need, roots: Sequence[str]) -> str | None:
    """The rule that forbids it. A deny rule is read widely: letter case and the words in between do not matter."""
    if need.kind == "command":
        return next((rule for rule in rules.commands if _mentions(need, shlex.split(rule))), None)
    if need.kind == "tool":
        return denied_tool(rules, need.subject)
    patterns = rules.read if need.kind == "read" else rules.write
    return next((rule for rule in patterns if _covers(rule, need.subject, roots, True)), None)


def denied_tool(rules: Rules, name: str) -> str | None:
    return next((rule for rule in rules.tools if fnmatch.fnmatchcase(name.casefold(), rule.casefold())), None)


def allows(rules: Rules, need: Need, roots: Sequence[str]) -> bool:
    """An allow rule is read narrowly: a command must start with its words."""
    if need.kind == "tool":
        return any(fnmatch.fnmatchcase(need.subject, rule) for rule in rules.tools)
    if need.kind == "command":
        if need.grant is None or need.is_special:
            return need.grant is not None and need.subject in rules.commands
        texts = [word.text if word.is_literal else None for word in need.words]
        return any(texts[: len(words)] == words for words in map(shlex.split, rules.commands))
    patterns = rules.read if need.kind == "read" else rules.write
    if need.is_special:
        return any(paths.resolve(root, rule) == need.subject for rule in patterns for root in roots)
    return any(_covers(rule, need.subject, roots, False) for rule in patterns)


def _mentions(need: Need, rule: list[str]) -> bool:
    words = need.words
    if words and not programs.runs_its_arguments(words):
        if programs.name_of(words[0].text) != programs.name_of(rule[0]):
            return False
        if len(rule) > 1 and len(words) > 1 and not words[1].is_literal and programs.family(words) is None:
            return True  # the subcommand could turn out to be anything
        tokens = [word.text for word in words]
    else:
        text = " ".join(word.text for word in words) or need.subject
        tokens = re.findall(r"[^\s;|&()`=,]+", re.sub(r"""['"\\]""", "", text))
    rest = iter(tokens)
    return any(programs.name_of(token) == programs.name_of(rule[0]) for token in rest) and all(
        word in rest for word in rule[1:]
    )


def _covers(rule: str, path: str, roots: Sequence[str], widely: bool) -> bool:
    """A rule that matches a folder covers all that is in it."""
    folder, rest = split_folder(rule.rstrip("/\\") or rule)
    glob = _glob(rest.casefold() if widely else rest)
    anywhere = [os.path.splitdrive(path)[0] + os.sep] if widely and folder == "." else []
    for base in {paths.resolve(root, folder) for root in [*roots, *anywhere]}:
        base, target = (base.casefold(), path.casefold()) if widely else (base, path)
        if paths.is_within(base, target):
            names = paths.label(base, target).split("/")
            if any(glob.matches("/".join(names[:count])) for count in range(1, len(names) + 1)):
                return True
    return False


_glob = lru_cache(maxsize=1024)(Glob)
