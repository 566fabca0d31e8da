"""This module recognizes the commands that only read, and finds what each of them reads. It does no I/O."""

import re
from collections.abc import Sequence
from dataclasses import field
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from harness.kernel.frozen import frozen
from harness.platform import system
from orca_daemon.policy.shell import programs, wrappers
from orca_daemon.policy.shell.bash import Script, Word

NO_FILE = ("/dev/null", "/dev/stdout", "/dev/stderr")

Reach = Literal["nothing", "names", "sums", "content"]
"""A reach says what a program shows of the paths that it is given: nothing, names, counts and checksums, or content."""


@frozen
class _Usage:
    """A usage describes the arguments with which one program only reads.

    `flags` matches the harmless options that stand alone, and `valued` matches those that take the next word as a
    value.
    """

    reach: Reach
    flags: str = ""
    valued: str = ""
    takes_pattern: bool = False
    """This is true if the program's first operand is a pattern or a script, and not a path."""
    most_operands: int | None = None
    """The program only reads if it has at most this many operands. A further operand would name something to write."""
    has_no_harmful_use: bool = False


@frozen
class ReadScope:
    reach: Reach
    paths: list[Word] = field(default_factory=list)
    descends: Literal["no", "visible", "unignored", "all"] = "no"
    """This says which files the command reads within a folder. `visible` files are neither ignored nor hidden."""
    only_named: tuple[str, ...] = ()
    """If there are any patterns here, the command skips each file in a folder whose name matches none of them."""
    lists_files: bool = False
    """This is true if the command prints only the paths of files under `paths`."""


def _harmless(reach: Reach, flags: str = r"-.*", valued: str = "") -> _Usage:
    return _Usage(reach, flags, valued, has_no_harmful_use=True)


_SEARCH = (
    r"-[ABCm]\d+|--|--(?:colou?r|include|exclude|exclude-dir|max-count|(?:after-|before-)?context)=.*|--(?:count"
    r"|files-with(?:out)?-match(?:es)?|fixed-strings|ignore-case|line-number|only-matching|word-regexp|invert-match)"
)
_GIT_VIEW = (
    r"-[pswbzMCu]|-U?\d+|-n\d+|-[SGL].+|--|--(?:all|cached|staged|stat|shortstat|numstat|name-only|name-status|oneline"
    r"|graph|decorate|follow|no-merges|no-color|patch|no-patch|reverse|check|word-diff|quiet|exit-code|summary"
    r"|first-parent|no-ext-diff|abbrev-commit)|--(?:author|since|until|grep|max-count|date|format|pretty|stat|color"
    r"|diff-filter|unified)=.*"
)
_FIND_VALUED = (
    r"-(?:i?name|i?path|i?wholename|i?regex|type|m(?:ax|in)depth|size|[acm](?:time|min)|newer|perm|user|printf)"
)
_USAGES = {
    **{name: _harmless("nothing") for name in ("basename", "dirname", "false", "id", "nproc", "pwd", "seq", "sleep")},
    **{name: _harmless("nothing") for name in ("tr", "true", "type", "uname", "which", "whoami")},
    **{name: _harmless("names", r"(?!--files0|-X|--exclude-from)-.*") for name in ("du", "df", "realpath", "readlink")},
    "cat": _harmless("content", r"-[AbnsvET]*|--"),
    "cmp": _harmless("content", r"-[bls]+"),
    "column": _harmless("content", r"-t|-s.+", r"-s"),
    "comm": _harmless("content", r"-[123]+"),
    "cut": _harmless("content", r"-[bcdf].+|-s", r"-[bcdf]"),
    "date": _Usage("nothing", r"-[uIR]", most_operands=0),
    "diff": _Usage("content", r"-[bBiqNuwy]+|-U\d+|--brief", r"-U"),
    "file": _Usage("names", r"-[bi]+|--mime(?:-type)?"),
    "find": _Usage("names", r"-(?:[aoP]|and|or|not|print0?|prune|empty|quit|depth|executable|ls)", _FIND_VALUED),
    "grep": _Usage(
        "content", rf"-[EFHILPRchilnoqrsvwx]+(?:[ABC]\d+)?|{_SEARCH}", r"-[EFHIPhinrw]*[ABCme]", True, None, True
    ),
    "head": _harmless("content", r"-[cn]?-?\d+|-q", r"-[cn]"),
    "jq": _Usage("content", r"-[cejrsSM]+", takes_pattern=True),
    "ls": _harmless("names", r"-[1AFGRSadhilnprst]+|--|--color=\w+"),
    "md5sum": _harmless("sums", ""),
    "nl": _harmless("content", r"-ba"),
    "od": _harmless("content", r"-[abcx]+"),
    "rg": _Usage(
        "content",
        rf"-[FHINPSUchilnoqsvwx]+(?:[ABC]\d+)?|-t\w+|{_SEARCH}|--(?:files|hidden|no-heading|heading|multiline|smart-case"
        r"|json|vimgrep|no-ignore)|--(?:glob|type|max-depth|sort|max-columns)=.*",
        r"-[FHISinw]*[ABCMTegmt]|--(?:glob|type|max-depth|max-count|sort)",
        True,
    ),
    "sha256sum": _harmless("sums", ""),
    "sort": _Usage("content", r"-[bfghnruV]+|-[kt].+", r"-[kt]"),
    "stat": _harmless("names", r"-c.+|--(?:format|printf)=.*", r"-[cf]"),
    "tac": _harmless("content", ""),
    "tail": _harmless("content", r"-[cn]?\+?\d+|-q", r"-[cn]"),
    "tree": _Usage("names", r"-[adfF]+|--(?:dirsfirst|gitignore|noreport)", r"-[ILP]"),
    "uniq": _Usage("content", r"-[cdiu]+", most_operands=1),
    "wc": _harmless("sums", r"-[clmw]+"),
    "git blame": _Usage("content", r"-w|-L.+|--", r"-L"),
    "git branch": _Usage("nothing", r"-[arv]+|--(?:show-current|list|all)", most_operands=0),
    "git check-ignore": _Usage("names", r"-v|--"),
    "git describe": _Usage("nothing", r"--(?:tags|always)|--abbrev=\d+"),
    "git diff": _Usage("content", _GIT_VIEW),
    "git grep": _Usage("content", rf"-[EFHIPWchilnpqvw]+(?:[ABC]\d+)?|{_SEARCH}", r"-[EFIinw]*[ABCe]", True),
    "git log": _Usage("content", _GIT_VIEW, r"-[nSG]|--(?:author|since|grep)"),
    "git ls-files": _Usage("names", r"-[cdmosz]+|--|--(?:others|modified|cached|exclude-standard)"),
    "git ls-tree": _Usage("names", r"-[dr]+|--name-only"),
    "git merge-base": _Usage("nothing"),
    "git rev-list": _Usage("nothing", r"--(?:count|all)|-n?\d+"),
    "git rev-parse": _Usage("nothing", r"--(?:abbrev-ref|short|show-toplevel|verify|is-inside-work-tree)"),
    "git shortlog": _Usage("nothing", r"-[ens]+"),
    "git show": _Usage("content", _GIT_VIEW),
    "git status": _Usage("names", r"-[sb]+|-u(?:all|no)?|--|--(?:short|branch|ignored|porcelain(?:=v[12])?)"),
}
_PLAIN = re.compile(
    r"git (?:stash list|tag(?: -l| --list)?|worktree list|remote)|date(?: -u)? \+.*|command -v [\w.+ -]+"
)
_VERSIONED = re.compile(
    r"(?:python[\d.]*|node|git|gcc|cc|clang|make|rg|ruby|uv|ruff|bun|bash) --version|(?:node -v|python[\d.]* -V)"
)
_COPYING = programs.name_set("base64 cp egrep fgrep fold hexdump less more mv paste rev strings xxd")
_ECHOED = re.compile(r"""(?:[\w :="'-]|\$\?)+""")


@lru_cache(maxsize=256)
def changes_nothing(line: str) -> bool:
    """Returns whether a command line is known to change no file.

    Such a line can run beside other commands, and needs no recording.
    """
    script = wrappers.flattened(line, system.SHELL_NAME == "bash")
    if not script.is_clear or any(word.text not in NO_FILE for word in script.writes):
        return False
    return has_harmless_variables(script) and all(
        _is_idle(each.words) or look_of(each.words) for each in script.commands
    )


def has_harmless_variables(script: Script) -> bool:
    """Returns whether the script sets no variable that could make its programs do something else."""
    variables = [*script.variables, *(name for command in script.commands for name in command.variables)]
    return all(name.islower() or programs.HARMLESS_VARIABLES.fullmatch(name) for name in variables)


def look_of(words: Sequence[Word]) -> ReadScope | None:
    """Returns what the command reads, or None unless the command is known only to read."""
    if not words[0].is_literal or " " in words[0].text:
        return None
    name, arguments = words[0].text, list(programs.arguments_of(words))
    line = " ".join([name, *(word.text for word in arguments)])
    if all(word.is_literal for word in words) and (_PLAIN.fullmatch(line) or _VERSIONED.fullmatch(line)):
        return ReadScope("nothing")
    if name == "echo":
        is_plain = all(not word.is_computed or _ECHOED.fullmatch(word.text) for word in arguments)
        return (
            ReadScope("names", [w for w in arguments if not w.is_literal and not w.is_computed]) if is_plain else None
        )
    if name in ("printf", "sed") and programs.tame_family(words):
        is_plain = all(word.is_literal for word in words)
        return ReadScope("content", arguments[2:]) if name == "sed" else ReadScope("nothing") if is_plain else None
    if name == "git" and arguments and arguments[0].is_literal:
        name = f"git {arguments.pop(0).text}"
    if (usage := _USAGES.get(name)) is None or (found := _split(usage, arguments)) is None:
        return None
    options, operands = found
    if usage.most_operands is not None and (
        len(operands) > usage.most_operands or not all(w.is_literal for w in operands)
    ):
        return None
    if name == "rg" and "--files" in options:
        return ReadScope("names", operands, lists_files=True)
    if usage.takes_pattern and not any(re.fullmatch(r"-\w*e", each) for each in options):
        pattern, operands = operands[:1], operands[1:]
        if name == "jq" and any(
            re.search(r"env|ENV|import|include", each.text) or not each.is_literal for each in pattern
        ):
            return None
    if name == "find":
        operands = [word for word in operands if word.text not in ("(", ")", "!", ",")]
    operands += [Word(each.rpartition(":")[2]) for each in options if each.startswith("-L") and ":" in each]
    paths = operands if usage.reach != "nothing" else []
    return ReadScope(
        usage.reach, paths, _descent(name, options), _only_named(name, arguments), _lists_files(name, options)
    )


def is_known(program: str) -> bool:
    return program in _USAGES or program in ("git", "sed")


def widest_look(words: Sequence[Word]) -> ReadScope | None:
    """Returns the most that a command may read, if its program shows or copies the content of files, or else None.

    This is the fallback for a command whose options are not understood.
    """
    name = programs.name_of(words[0].text)
    if name not in _COPYING and (name not in _USAGES or _USAGES[name].reach != "content"):
        return None
    operands = programs.copies(words)[0] or [word for word in words[1:] if not word.text.startswith("-")]
    is_search = name in ("grep", "egrep", "fgrep", "rg")
    is_recursive = name == "rg" or any(re.match(r"-\w*[rRd]|--(?:rec|dere|dir)", word.text) for word in words[1:])
    if is_search and is_recursive:
        return ReadScope("content", [*operands, Word(".")] if len(operands) < 2 else operands, "all")
    return ReadScope("content", operands, "all" if name == "diff" else "no")


def _split(usage: _Usage, arguments: list[Word]) -> tuple[list[str], list[Word]] | None:
    """Splits `arguments` into options and operands. Returns None if an option is not known to be harmless."""
    options, operands, rest, has_ended = [], [], iter(arguments), False
    for word in rest:
        if has_ended or not (word.text.startswith("-") or programs.may_be_option(word)):
            operands.append(word)
        elif not word.is_literal and not re.match(r"--[\w-]+=[^$`{]*$", word.text):
            if not usage.has_no_harmful_use:
                return None
            operands.append(word)
        elif usage.valued and re.fullmatch(usage.valued, word.text):
            options.append(word.text)
            if (value := next(rest, None)) is None or not (value.is_literal or usage.has_no_harmful_use):
                return None
            if word.text == "-L":
                options.append(word.text + value.text)
            if not value.is_literal:  # the value may expand to several words
                operands.append(value)
        elif re.fullmatch(usage.flags, word.text, re.DOTALL):
            options.append(word.text)
            has_ended = word.text == "--"
        else:
            return None
    return options, operands


def _descent(name: str, options: list[str]) -> Literal["no", "visible", "unignored", "all"]:
    if name == "rg":
        widens = any(each == "--no-ignore" or re.fullmatch(r"-\w*g|--glob(?:=.*)?", each) for each in options)
        return "all" if widens else "unignored" if "--hidden" in options else "visible"
    if name == "diff" or (name == "grep" and any(re.match(r"-\w*[rR]", each) for each in options)):
        return "all"
    return "unignored" if name == "git grep" else "no"


def _only_named(name: str, arguments: list[Word]) -> tuple[str, ...]:
    texts = [word.text if word.is_literal else re.sub(r"""['"\\]""", "", word.text) for word in arguments]
    if (
        name == "find"
        and not {"-o", "-or", "-not", "!", ","} & set(texts)
        and not any(t[:2] == "-p" for t in texts[:-1])
    ):
        found = [value for option, value in pairwise(texts) if option == "-name"]
    elif name in ("grep", "rg") and not any(
        re.match(r"--$|-\w*e$|--exclude=|-t|--type|-\w+g$", text) for text in texts
    ):
        found = [text.partition("=")[2] for text in texts if text.startswith(("--include=", "--glob="))]
        found += [value for option, value in pairwise(texts) if option in ("-g", "--glob")]
    else:
        return ()
    return tuple(found) if all(re.fullmatch(r"[\w*?.-]+", each) for each in found) else ()


def _lists_files(name: str, options: list[str]) -> bool:
    if name in ("grep", "rg", "git grep"):
        return any(
            re.fullmatch(r"-[a-zA-Z]*l[a-zA-Z]*|--files-with-matches", each) and "t" not in each[:2] for each in options
        )
    return (name in ("find", "git ls-files") and "-printf" not in options) or (
        name == "git diff" and "--name-only" in options
    )


def _is_idle(words: Sequence[Word]) -> bool:
    return words[0] in (Word("cd"), Word("echo")) or programs.does_nothing(words)
