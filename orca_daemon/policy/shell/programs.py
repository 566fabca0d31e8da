"""This module holds what is known about particular programs. It does no I/O."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from orca_daemon.policy.shell.bash import Word


def name_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# With other arguments, each of these does something else altogether.
_INTERPRETERS = name_set("""
    awk bash bun bunx busybox cmd csh dash deno ed emacs ex expect fish gawk gdb guile ipython irb java jshell julia
    ksh lldb lua luajit mawk mysql nawk node nodejs npx nu nvim osascript perl php pipx pnpx powershell psql pwsh py
    pypy python pythonw r rscript ruby sed sh sqlite tclsh tcsh ts-node tsx uvx vi vim wish zsh
""")
_RUNNERS = name_set("""
    at batch builtin chroot command crontab doas entr env eval exec flock hyperfine ionice ltrace nice nohup nsenter
    open parallel pkexec runuser screen script setsid source start start-process stdbuf strace su sudo systemd-run
    taskset time timeout tmux trap unshare valgrind watch wsl xargs xdg-open xvfb-run . iex invoke-expression
    invoke-command
""")
# These change what later parts of the same line mean, or evaluate their arguments.
SHELL_STATE = name_set("""
    alias bind cd compgen complete declare enable export fc getopts hash history jobs let local mapfile popd printf
    pushd read readarray readonly set shopt test typeset unset wait [
""")
_RUNNING_SUBCOMMANDS = name_set("dlx eval exec run-script shell x")
_RUNNING_PAIRS = {
    *(
        (tool, "run")
        for tool in name_set("conda docker go hatch kubectl mamba micromamba nix pdm pipenv pixi podman poetry rye uv")
    ),
    *(("git", name) for name in name_set("bisect config difftool filter-branch mergetool submodule")),
    ("docker", "compose"),
    ("gh", "api"),
    ("uv", "tool"),
}
_RUNNING_OPTIONS = re.compile(
    r"-(?:exec|execdir|ok|okdir|delete|fls|fprint\w*|toolexec)|--(?:eval|exec\w*|pre|(?:upload|receive)-pack|to-command"
    r"|checkpoint-action|(?:use-)?compress-program|open-files-in-pager|hostname-bin)(?:=.*)?",
    re.DOTALL,
)
_GIT_RUNNING_OPTIONS = re.compile(r"--output(?:=.*)?|-O.*|--(?:upl|rece|exe|open).*", re.DOTALL)
NO_SUBCOMMANDS = name_set("""
    basename black cat cc clang cmp column comm cp ctest cut date df diff dirname du echo egrep eslint false fgrep
    file find flake8 g++ gcc grep head isort jest jq ls mkdir mktemp mv mypy nl prettier ps pwd pylint pyright
    pytest readlink realpath rg rspec rubocop rustc rustfmt seq shellcheck sleep sort stat tac tail touch tr tree true
    tsc uname uniq unittest vitest wc which
""")
_RUNNING_THE_PROJECT = name_set("""
    bundle cargo cmake composer ctest dotnet eslint go gradle jest just make mix mvn mypy ninja nox npm pip pnpm poetry
    pre-commit prettier pylint pytest rake rspec terraform tox uv vitest yarn
""")
_GIT_GROUPS = name_set("annex lfs p4 subtree svn")
_CHANGE_THEIR_ARGUMENTS = name_set("chmod chown cp ln mkdir mv rm rmdir tee touch truncate unlink")
_SCRIPT_NAME = re.compile(r".+\.(?:py|[cm]?[jt]s|sh|rb|pl|php|lua)")
_SED_ADDRESS = r"(?:\d+|\$|/(?:[^/\\\[\n]|\\[^\n]|\[\^?+[^\]\[/\\\n]+\])+/)"
"""This matches a line's number, or a pattern whose end every sed finds at the same slash."""
_SED_LINES = re.compile(rf"(?:{_SED_ADDRESS}(?:,(?:\+\d+|{_SED_ADDRESS}))? ?p(?:; ?|$))+")
_PLAIN_FORMAT = re.compile(r"(?!-)(?:[^%]|%-?[\d.]*[sd%])*")

HARMLESS_VARIABLES = re.compile(
    r"CI|COLUMNS|DEBUG|FORCE_COLOR|LANG|LC_[A-Z]+|NODE_ENV|NO_COLOR|PYTHON(?:DONTWRITEBYTECODE|HASHSEED|UNBUFFERED)"
    r"|RUST_(?:BACKTRACE|LOG)|TZ"
)


def name_of(program: str) -> str:
    """Returns a program's name without its folder or `.exe`, so that `/usr/bin/Python3.11` gives `python3.11`.

    The name is in lower case, because some file systems ignore case.
    """
    return re.split(r"[/\\]", program)[-1].lower().removesuffix(".exe")


def runs_its_arguments(words: Sequence[Word]) -> bool:
    """Returns whether an argument of the command may be a program or a piece of code that the command runs."""
    name = name_of(words[0].text)
    texts = [word.text for word in words[1:]]
    if {name, re.sub(r"[\d.]+$", "", name)} & (_INTERPRETERS | _RUNNERS) or name == "ssh":
        return True
    if any(map(_RUNNING_OPTIONS.fullmatch, texts)):
        return True
    if name == "git" and (any(map(_GIT_RUNNING_OPTIONS.fullmatch, texts)) or _is_git_runner(texts)):
        return True
    first = next(iter(texts), "")
    return name not in NO_SUBCOMMANDS and (first in _RUNNING_SUBCOMMANDS or (name, first) in _RUNNING_PAIRS)


def runs_the_project(words: Sequence[Word]) -> bool:
    """Returns whether the command may run code or build files that it finds in the project or is given."""
    return name_of(words[0].text).rstrip("3") in _RUNNING_THE_PROJECT or runs_its_arguments(words)


def git_subcommand(words: Sequence[Word]) -> str | None:
    """Returns the subcommand of a git command.

    Returns None if the program is not git, if the subcommand cannot be known, or if it has subcommands like git's own,
    as `git lfs` does.
    """
    rest = list(words[1:]) if name_of(words[0].text) == "git" else []
    while rest and rest[0].text in ("-C", "--no-pager"):
        del rest[: 2 if rest[0].text == "-C" else 1]
    is_plain = rest and all(word.is_literal for word in words[: len(words) - len(rest) + 1])
    return rest[0].text if is_plain and rest[0].text[:1] != "-" and rest[0].text not in _GIT_GROUPS else None


def may_run_its_input(words: Sequence[Word]) -> bool:
    """Returns whether the command may run its standard input as code, as `sqlite3 app.db` and `ssh host` do.

    A command whose words hold or name its code does not count.
    """
    texts = [word.text for word in words[1:]]
    has_code = any(a in ("-c", "-e") and not b.startswith("-") for a, b in pairwise(texts))
    if has_code or any(map(_SCRIPT_NAME.fullmatch, texts)) or name_of(words[0].text) in ("awk", "find", "sed"):
        return False
    return runs_its_arguments(words)


def does_nothing(words: Sequence[Word]) -> bool:
    """Returns whether the command is a builtin that only tests a file or makes the shell stricter."""
    pattern = r"set(?: -[eux]+| -[eux]*o pipefail)+|test (?:! )?-[defrswxL] [\w./-]+"
    is_plain = all(word.is_literal and " " not in word.text for word in words)
    return is_plain and bool(re.fullmatch(pattern, " ".join(word.text for word in words)))


def changed_paths(words: Sequence[Word]) -> list[Word]:
    """Returns the arguments that a program such as `rm` or `cp` would change, and perhaps a few more."""
    if (name := name_of(words[0].text)) not in _CHANGE_THEIR_ARGUMENTS:
        return []
    operands = [word for word in words[1:] if not word.text.startswith("-")]
    options = [word.text for word in words[1:] if word.text.startswith("-")]
    attached = [Word(found[1]) for text in options if (found := re.fullmatch(r"(?:--t[\w-]*=|-[a-zA-Z]*?t)(.+)", text))]
    only_last = name == "cp" and not any(re.match(r"--[tS]|--su|-[a-zA-Z]*[tS]", text) for text in options)
    return operands[-1:] if only_last else operands + attached


def copies(words: Sequence[Word]) -> tuple[list[Word], list[Word]]:
    """Returns the sources of a `cp`, `mv` or `ln` command, and the operands that may be its destination.

    Both lists are empty for any other program.
    """
    if name_of(words[0].text) not in ("cp", "ln", "mv"):
        return [], []
    operands = [word for word in words[1:] if not word.text.startswith("-")]
    if any(re.match(r"--t|-[a-zA-Z]*t", word.text) for word in words[1:]):
        return operands, changed_paths(words)
    return operands[:-1], operands[-1:]


def tame_family(words: Sequence[Word]) -> str | None:
    """Returns the family for an everyday use of a program that is otherwise granted only exactly, or else None.

    The uses are `sed -n` that only prints, `printf` with a plain format, and `command -v`.
    """
    texts = [word.text for word in takewhile(lambda word: word.is_literal, words)]
    match texts:
        case ["sed", "-n", lines, *_] if _SED_LINES.fullmatch(lines) and not any(map(may_be_option, words[3:])):
            return "sed -n N,Mp"
        case ["printf", form, *_] if _PLAIN_FORMAT.fullmatch(form):
            return "printf"
        case ["command", "-v", *_]:
            return "command -v"
    return None


def may_be_option(word: Word) -> bool:
    if word.is_literal:
        return word.text.startswith("-")
    return word.is_computed or not re.match(r"[\w./~@]", word.text)


def arguments_of(words: Sequence[Word]) -> Sequence[Word]:
    return words[2:] if name_of(words[0].text) == "git" and words[1:2] == (Word("--no-pager"),) else words[1:]


def _is_git_runner(texts: Sequence[str]) -> bool:
    texts = texts[1:] if texts[:1] == ["--no-pager"] else texts
    first = next(iter(texts), "")
    short = {"rebase": "x", "clone": "uc"}.get(first)
    has_option = short and any(re.match(rf"-\w*[{short}]|--(?:conf|templ)", text) for text in texts)
    return bool(has_option) or first.startswith("-c") or ("git", first) in _RUNNING_PAIRS
