"""This module chooses the shell for the model's commands on Linux and macOS, and hands it a command."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

# 141 is the exit code after SIGPIPE, which a writer gets when its reader stops early.
_NOTE_PIPE = """case " ${PIPESTATUS[*]}" in *" 141 "*) _now= ;;
*" "[1-9]*" 0") _now="${PIPESTATUS[*]}" _pipe=$_now ;; *) _now= ;; esac"""
_TELL_PIPE = """_codes="$? $_now"; case $_codes in *" ") _which="an earlier" ;; *) _which=a ;; esac;
[ -z "$_pipe" ] || echo "[The parts of $_which pipe ended with the codes $_pipe]";
for _code in $_codes; do [ $_code = 0 ] || exit $_code; done"""
# What precedes a command is on its first line, so that the command's own lines keep their numbers.
_WATCH_PIPES = f"""[ -z "$BASH" ] || {{ trap '{_NOTE_PIPE}' DEBUG; trap '{_TELL_PIPE}' EXIT; }}""".replace("\n", " ")

# In this mode zsh splits words, counts from 0 and passes unmatched patterns on. `path` and `status` are plain names.
_LIKE_BASH = "--emulate", "ksh", "--no-rcs", "--no-sh-glob", "--no-ksh-glob", "--bsd-echo", "--bash-rematch"
# zsh's own `printf` runs what is quoted in a number, so a line that seems only to print could do anything.
_ZSH_PRELUDE = """disable -- printf noglob -; TMPPREFIX=${TMPDIR:-/tmp}/zsh;
mapfile() { local _line _all=(); [ "$1" != -t ] || shift; [ $# -le 1 ] || return 2;
while IFS= read -r _line || [ -n "$_line" ]; do _all+=("$_line"); done; set -A "${1:-MAPFILE}" "${_all[@]}"; };
readarray() { mapfile "$@"; }""".replace("\n", " ")

_APPLES_BASH = "/bin/bash"


@dataclass(frozen=True)
class Shell:
    """A shell is bash, or zsh in a mode in which it reads bash's everyday syntax."""

    name: str
    program: str

    def launch(self, command: str, *, tells_of_pipes: bool = False) -> tuple[list[str], dict[str, str]]:
        """Returns the command line that runs `command`, and the variables that it needs.

        With `tells_of_pipes`, bash reports a failure in an early part of a pipe, and fails if that pipe is the last.
        `pipefail` is not used, because it would change which commands run, and would take `yes | head` for a failure.
        """
        options: tuple[str, ...] = ()
        if self.name == "zsh":
            options, command = _LIKE_BASH, f"{_ZSH_PRELUDE}; {command}"
        elif tells_of_pipes and "|" in command and not _has_own_traps(command):
            command = f"{_WATCH_PIPES}; {command}"
        if re.search(r"\b(?:pgrep|pkill|ps)\b", command):  # on the command line, `pkill -f` would find the shell itself
            return [self.program, *options, "-c", 'eval "unset _ORCA_; $_ORCA_"'], {"_ORCA_": command}
        return [self.program, *options, "-c", command], {}

    @cached_property
    def description(self) -> str:
        """Returns what the model is told of this shell. It blocks, unless the shell is the usual bash of Linux."""
        if self.name == "bash" and sys.platform == "linux":
            return self.name
        named = self.name
        with suppress(OSError, subprocess.SubprocessError):
            printed = subprocess.check_output([self.program, "--version"], stdin=subprocess.DEVNULL, timeout=5)
            named += "".join(re.findall(r" \d+\.\d+", printed.decode(errors="replace"))[:1])
        return (
            f"{named} (set to act like bash; no shopt, read -a, /dev/tcp or PIPESTATUS)"
            if self.name == "zsh"
            else named
        )


def for_model(find_program: Callable[[str], str | None], wanted: str) -> Shell:
    """Returns the shell named `wanted`, or else bash. Where the only bash is that of macOS, it returns zsh.

    That bash is version 3.2, which has no `|&` and cannot read a here-document with an apostrophe inside `$(...)`.
    """
    bash = find_program("bash")
    is_outdated = sys.platform == "darwin" and os.path.realpath(bash or _APPLES_BASH) == _APPLES_BASH
    if (wanted == "zsh" or (is_outdated and wanted != "bash")) and (zsh := find_program("zsh")):
        return Shell("zsh", zsh)
    return Shell("bash", bash or "/bin/sh")


def _has_own_traps(command: str) -> bool:
    """Returns whether `command` uses anything that our traps would disturb."""
    return bool(re.search(r"\btrap\b|\bset -\w*[xv]|pipefail|PIPESTATUS|\$_\b", command))
