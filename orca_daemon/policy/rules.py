"""This module matches requirements against the allow and deny rules of the config."""

import fnmatch
import ipaddress
import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import lru_cache

from harness.environment import Environment
from harness.workspace.files import paths
from harness.workspace.search.globs import Glob, split_folder
from orca_daemon.config.schema import Rules
from orca_daemon.policy.requirements import Requirement
from orca_daemon.policy.shell import families, programs
from orca_daemon.policy.shell.bash import Word


def denial(rules: Rules, need: Requirement, roots: Sequence[str], environment: Environment) -> str | None:
    """Returns the deny rule that forbids `need`, or None if no rule does.

    A deny rule is read widely: the letter case of paths, tools and programs does not matter, and other words of a
    command may come between the rule's words.
    """
    if need.kind == "command":
        return next((rule for rule in rules.commands if _mentions(need, shlex.split(rule))), None)
    if need.kind == "tool":
        return denied_tool(rules, need.subject)
    if need.kind in ("host", "connection"):
        return next((rule for rule in rules.hosts if _is_host(need.subject, rule, True)), None)
    patterns = rules.read if need.kind == "read" else rules.write
    return next((rule for rule in patterns if path_test(rule, roots, True, environment)(need.subject)), None)


def denied_tool(rules: Rules, name: str) -> str | None:
    return next((rule for rule in rules.tools if fnmatch.fnmatchcase(name.casefold(), rule.casefold())), None)


def allows(rules: Rules, need: Requirement, roots: Sequence[str], environment: Environment) -> bool:
    """Returns whether an allow rule covers `need`.

    An allow rule is read narrowly: a command must start with the rule's words.
    """
    if need.kind == "host":
        return any(_is_host(need.subject, rule, False) for rule in rules.hosts)
    if need.grant and (need.kind == "tool" or need.grant.kind == "tool"):
        name = need.subject if need.kind == "tool" else need.grant.subject
        return any(fnmatch.fnmatchcase(name, rule) for rule in rules.tools)
    if need.kind == "command":
        if need.grant is None or need.is_special:
            return need.grant is not None and need.subject in rules.commands
        return any(_starts_with(need.words, shlex.split(rule)) for rule in rules.commands)
    patterns = rules.read if need.kind == "read" else rules.write
    if need.is_special:
        return any(paths.resolve(root, rule, environment) == need.subject for rule in patterns for root in roots)
    return any(path_test(rule, roots, False, environment)(need.subject) for rule in patterns)


def lists_host(patterns: Sequence[str], host: str) -> bool:
    """Returns whether one of the sandbox's host `patterns` covers `host`."""
    return any(fnmatch.fnmatchcase(host, each) for each in patterns) or lists_address(patterns, host)


def lists_address(patterns: Sequence[str], address: str) -> bool:
    """Returns whether `address` itself is among the sandbox's host `patterns`, which are in their shortest form."""
    try:
        return str(ipaddress.ip_address(address)) in patterns
    except ValueError:
        return False


def _is_host(host: str, rule: str, widely: bool) -> bool:
    """Returns whether `rule` matches `host`. With `widely`, the rule also covers other ports and subdomains."""
    pattern = rule.replace("[", "[[]")  # the bracket of an IPv6 address is not a pattern
    patterns = [f"{sub}{pattern}{port}" for sub in ("", "*.") for port in ("", ":*")] if widely else [pattern]
    return any(fnmatch.fnmatchcase(host, each) for each in patterns)


def _starts_with(words: Sequence[Word], rule: list[str]) -> bool:
    # With `..`, a word that starts with `scripts/` could lead anywhere.
    return len(words) >= len(rule) and all(
        word.is_literal and _fits(word.text, each) and (word.text == each or ".." not in word.text)
        for word, each in zip(words, rule, strict=False)
    )


def _fits(text: str, rule_word: str) -> bool:
    """Returns whether `text` matches one word of a rule, where a final `*` stands for any ending.

    People write `git push*` and `npm run test:*`, and nothing would tell them if such a deny rule never matched.
    """
    return text.startswith(rule_word[:-1]) if rule_word.endswith("*") else text == rule_word


def _mentions(need: Requirement, rule: list[str]) -> bool:
    words = need.words
    if words and not programs.runs_its_arguments(words):
        if not _is_program(words[0].text, rule[0]):
            return False
        if len(rule) > 1 and rule[1][0] != "-" and (own := programs.git_subcommand(words)) and not _fits(own, rule[1]):
            return False
        if len(rule) > 1 and families.first_level(words) is None and _may_hide(words[1:], rule[1]):
            return True
        tokens = [word.text for word in words]
    else:
        text = " ".join(word.text for word in words) or need.subject
        tokens = re.findall(r"[^\s;|&()`=,]+", re.sub(r"""['"\\]""", "", text))
    rest = iter(tokens)
    return any(_is_program(token, rule[0]) for token in rest) and all(
        any(_fits(token, word) for token in rest) for word in rule[1:]
    )


def _is_program(text: str, rule_word: str) -> bool:
    """Returns whether `text` is the program that `rule_word` names.

    Only the programs' names are compared, unless the rule is for all the programs of a folder.
    """
    if (name := programs.name_of(rule_word)) == "*":
        return _fits(text.removeprefix("./"), rule_word.removeprefix("./"))
    return _fits(programs.name_of(text), name)


def _may_hide(arguments: Sequence[Word], wanted: str) -> bool:
    """Returns whether the word in the place of a subcommand could expand to `wanted`.

    If the arguments start with an option, any of them may be in that place.
    """
    after_option = arguments and arguments[0].text.startswith("-") and not wanted.startswith("-")
    return any(
        word.is_computed or (not word.is_literal and ("{" in word.text or fnmatch.fnmatchcase(wanted, word.text)))
        for word in (arguments if after_option else arguments[:1])
    )


def path_test(rule: str, roots: Sequence[str], widely: bool, environment: Environment) -> Callable[[str], bool]:
    """Returns a function that tells whether `rule` covers a path.

    A rule that matches a folder covers everything in the folder.
    """
    folder, rest = split_folder(rule.rstrip("/\\") or rule)
    glob = _glob(rest.casefold() if widely else rest)
    bases = {
        base.casefold() if widely else base for base in (paths.resolve(root, folder, environment) for root in roots)
    }

    def covers(path: str) -> bool:
        target = path.casefold() if widely else path
        for base in [*bases, os.path.splitdrive(target)[0] + os.sep] if widely and folder == "." else bases:
            if paths.is_within(base, target):
                names = paths.label(base, target).split("/")
                if any(glob.matches("/".join(names[:count])) for count in range(1, len(names) + 1)):
                    return True
        return False

    return covers


_glob = lru_cache(maxsize=1024)(Glob)
