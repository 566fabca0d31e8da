"""What is known about particular programs. No I/O."""

import re
from collections.abc import Sequence

from orca_daemon.host.policy.bash import Word


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# With other arguments, each of these does something else altogether.
_INTERPRETERS = _names("""
    awk bash bun bunx busybox cmd csh dash deno ed emacs ex expect fish gawk gdb guile ipython irb java jshell julia
    ksh lldb lua luajit mawk mysql nawk node nodejs npx nu nvim osascript perl php pipx pnpx powershell psql pwsh py
    pypy python pythonw r rscript ruby sed sh sqlite tclsh tcsh ts-node tsx uvx vi vim wish zsh
""")
_RUNNERS = _names("""
    at batch builtin chroot command crontab doas entr env eval exec flock hyperfine ionice ltrace nice nohup nsenter
    open parallel pkexec runuser screen script setsid source start start-process stdbuf strace su sudo systemd-run
    taskset time timeout tmux trap unshare valgrind watch wsl xargs xdg-open xvfb-run . iex invoke-expression
    invoke-command
""")
_DESTRUCTIVE = _names("""
    chmod chown dd del erase install kill killall ln mkfs pkill rd remove-item ri rm rmdir shred tee truncate unlink
""")
_NETWORK = _names("""
    aria2c curl dig ftp host http httpie https invoke-restmethod invoke-webrequest irm iwr nc ncat netcat nmap
    nslookup openssl ping rclone rsync scp sftp socat ssh telnet wget xh
""")
# These change what later parts of the same line mean, or evaluate their arguments.
SHELL_STATE = _names("""
    alias bind cd compgen complete declare enable export fc getopts hash history jobs let local mapfile popd printf
    pushd read readarray readonly set shopt test typeset unset wait [
""")
_RUNNING_SUBCOMMANDS = _names("dlx eval exec run-script shell x")
_RUNNING_PAIRS = {
    *(
        (tool, "run")
        for tool in _names("conda docker go hatch kubectl mamba micromamba nix pdm pipenv pixi podman poetry rye uv")
    ),
    *(("git", name) for name in _names("bisect config difftool filter-branch mergetool submodule")),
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
_NO_SUBCOMMANDS = _names("""
    basename black cat cc clang cmp column comm cp ctest cut date df diff dirname du echo egrep eslint false fgrep
    file find flake8 g++ gcc grep head isort jest jq ls mkdir mktemp mv mypy nl prettier ps pwd pylint pyright
    pytest readlink realpath rg rustc rustfmt seq shellcheck sleep sort stat tac tail touch tr tree true tsc uname
    uniq wc which
""")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")

_GIT_VIEW = (
    r"-[pswbz]|-U?\d+|-n\d*|-[SGL].+|--|--(?:all|cached|staged|stat|shortstat|numstat|name-only|name-status|oneline|graph"
    r"|decorate|follow|no-merges|no-color|patch|reverse|check|word-diff)|--(?:author|since|until|grep|max-count|date)=.*"
)
# The options with which each only reads the paths that it is given.
_READ_ONLY = {
    "cat": r"-[AbnsvET]+",
    "echo": r"-[neE]+",
    "grep": r"-[EFHchilnoqsvwx]+|-[ABCm]\d*|--",
    "head": r"-[cn]?\d*",
    "ls": r"-[1AFSadhilrst]+",
    "pwd": r"-[LP]",
    "tail": r"-[cn]?\+?\d*",
    "true": r"",
    "wc": r"-[clmw]+",
    "git blame": r"-w|-L.*|--",
    "git diff": _GIT_VIEW,
    "git log": _GIT_VIEW,
    "git ls-files": r"--",
    "git rev-parse": r"--(?:abbrev-ref|short|show-toplevel)",
    "git show": _GIT_VIEW,
    "git status": r"-[sb]+|--|--(?:short|branch|porcelain)",
}
HARMLESS_VARIABLES = re.compile(
    r"CI|COLUMNS|DEBUG|FORCE_COLOR|LANG|LC_[A-Z]+|NODE_ENV|NO_COLOR|PYTHON(?:DONTWRITEBYTECODE|HASHSEED|UNBUFFERED)"
    r"|RUST_(?:BACKTRACE|LOG)|TZ"
)


def name_of(program: str) -> str:
    """`/usr/bin/Python3.11` is `python3.11`. Some file systems ignore case."""
    return re.split(r"[/\\]", program)[-1].lower().removesuffix(".exe")


def runs_its_arguments(words: Sequence[Word]) -> bool:
    """Whether an argument may be a program or a piece of code."""
    name = name_of(words[0].text)
    texts = [word.text for word in words[1:]]
    if {name, re.sub(r"[\d.]+$", "", name)} & (_INTERPRETERS | _RUNNERS) or name == "ssh":
        return True
    if any(map(_RUNNING_OPTIONS.fullmatch, texts)):
        return True
    if name == "git" and (any(map(_GIT_RUNNING_OPTIONS.fullmatch, texts)) or _is_git_runner(texts)):
        return True
    first = next(iter(texts), "")
    return name not in _NO_SUBCOMMANDS and (first in _RUNNING_SUBCOMMANDS or (name, first) in _RUNNING_PAIRS)


def family(words: Sequence[Word]) -> str | None:
    """The program and subcommand that a grant for this command covers. None if it can be granted only exactly."""
    name, arguments = name_of(words[0].text), _arguments(words)
    if runs_its_arguments(words) or name in _DESTRUCTIVE | _NETWORK | SHELL_STATE:
        return None
    if name in _NO_SUBCOMMANDS:
        # A computed argument could be an option that runs a program.
        return None if name in ("find", "rg", "sort") and any(w.is_computed for w in arguments) else words[0].text
    if arguments and arguments[0].is_literal and _SUBCOMMAND.fullmatch(arguments[0].text):
        return f"{words[0].text} {arguments[0].text}"
    # After an option, there is no telling a subcommand from the option's value.
    could_hide_one = any(not word.is_literal or _SUBCOMMAND.fullmatch(word.text) for word in arguments)
    return None if could_hide_one else words[0].text


def read_only_paths(words: Sequence[Word]) -> list[str] | None:
    """If the command only reads: all of its arguments that could be paths."""
    if not all(word.is_literal for word in words):
        return None
    name, texts = words[0].text, [word.text for word in _arguments(words)]
    if name == "git" and texts:
        name = f"git {texts.pop(0)}"
    if name not in _READ_ONLY or " " in words[0].text:
        return None
    if any(text.startswith("-") and not re.fullmatch(_READ_ONLY[name], text) for text in texts):
        return None
    if name == "echo":
        return []
    # An option can name a file too: after `--`, or as in `git log -L1,9:FILE`. So can a revision: `HEAD:FILE`.
    return [part for text in texts for part in {text, text.rpartition(":")[2]} if part]


def _arguments(words: Sequence[Word]) -> Sequence[Word]:
    return words[2:] if name_of(words[0].text) == "git" and words[1:2] == (Word("--no-pager"),) else words[1:]


def _is_git_runner(texts: Sequence[str]) -> bool:
    texts = texts[1:] if texts[:1] == ["--no-pager"] else texts
    first = next(iter(texts), "")
    short = {"rebase": "x", "clone": "uc"}.get(first)
    has_option = short and any(re.match(rf"-\w*[{short}]|--(?:conf|templ)", text) for text in texts)
    return bool(has_option) or first.startswith("-c") or ("git", first) in _RUNNING_PAIRS
