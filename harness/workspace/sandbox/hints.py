"""This module works out from a command's output what the sandbox blocked, to tell the model. It does no I/O."""

import re

from harness.kernel.frozen import frozen
from harness.platform import system
from harness.workspace.processes.confinement import Access
from harness.workspace.sandbox.bubblewrap import HIDDEN_TEXT

_REFUSED = (
    r"Read-only file system|EROFS|Device or resource busy|EBUSY|[Oo]peration not permitted|EPERM|read-only file system"
)
_NO_ROUTE = re.compile(
    r"\b(?:ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|(?i:Network is unreachable|(?:not|n't|failed to|unable to) resolve host"
    r"|name resolution|Name or service not known|dns error|nodename nor servname|UnknownHost)"
)
_NO_SERVER = re.compile(r"ECONNREFUSED|(?i:Connection ?refused|(?:not|n't|failed to|unable to) connect)")
_SOCKET = re.compile(r"\.sock(?:et)?\b|unix://|\.s\.PGSQL|(?i:unix.domain socket)")
_OWN_SANDBOX = re.compile(r"No usable sandbox|--no-sandbox|zygote_host|sandbox/linux/|setuid sandbox")
_NO_LOGIN = re.compile(r"\bE?40[13]\b.{0,30}(?i:unauthori|forbidden)|\bE401\b|could not read Username|User for \S+:")
_CHANGES_GIT = re.compile(r"\bgit (?:add|checkout|commit|merge|rebase|reset|restore|stash(?! list| show)|switch)\b")
_MOVES_BY_GIT = re.compile(r"\bgit (?:mv|rm(?! .*--cached))\b")
_ABSENT = re.compile(r"No such file|not found|cannot find|ENOENT")


@frozen
class ConfinedRun:
    """This is one run of a confined command, with how it went."""

    command: str
    output: str
    access: Access
    has_failed: bool
    may_write_git: bool = False
    was_host_refused: bool = False
    home: str = ""
    unseen: str = ""
    """This is a path that the command names or prints, and that exists only outside the sandbox."""
    masked: str = ""
    """This is a file that the command names, and in whose place it has found `HIDDEN_TEXT`."""


def hints(ran: ConfinedRun, no_way_out: str = "") -> list[str]:
    """Returns notes for the model on what the sandbox seems to have blocked, and how to ask for more access.

    If the model cannot ask, `no_way_out` says so.
    """
    full = no_way_out or 'To ask the user to run it outside the sandbox, pass access: "full".'
    network = no_way_out or 'To ask the user for that, pass access: "network".'
    found = [f"{wall} {full}" for wall in (_wall_of_files(ran), _wall_of_secrets(ran)) if wall]
    if ran.has_failed and _OWN_SANDBOX.search(ran.output):
        found.append("a browser cannot start its own sandbox inside this one. Pass it --no-sandbox.")
    elif ran.has_failed and _SOCKET.search(ran.output) and _cannot_connect(ran.output):
        found.append(f"the sockets of programs outside, such as Docker's or a database's, are closed. {full}")
    elif wall := _wall_of_network(ran):
        found.append(f"{wall} {network}")
    elif ran.has_failed and not ran.was_host_refused and _NO_LOGIN.search(ran.output):
        found.append(f"the user's passwords for registries and git are withheld. {full}")
    return [f"[Sandbox: {each}]" for each in found]


def _wall_of_files(ran: ConfinedRun) -> str:
    if not re.search(_REFUSED, ran.output) or _OWN_SANDBOX.search(ran.output):
        is_silent_git = ran.has_failed and _CHANGES_GIT.search(ran.command)  # as `git stash` is
        return ".git is read-only." if is_silent_git and not ran.may_write_git else ""
    if ran.access == "read":
        return f"only {system.TEMPORARY} is writable."
    if ran.home and re.search(rf"{re.escape(ran.home)}/\.", ran.output) and ".git" not in ran.output:
        return f"the home folder is read-only. Run a tool that keeps its files there with HOME={system.TEMPORARY}."
    if not re.search(rf"\.git\b.*(?:{_REFUSED})|(?:{_REFUSED}): \S*\.git\b", ran.output):
        return f"you can write in the project and {system.TEMPORARY}, but not to protected files or large ignored ones."
    if ran.may_write_git:
        return "you can commit, but git's config and hooks are read-only. `git -c NAME=VALUE` works."
    return ".git is read-only. Plain mv and rm work." if _MOVES_BY_GIT.search(ran.command) else ".git is read-only."


def _wall_of_secrets(ran: ConfinedRun) -> str:
    if ran.masked:
        seen = "gives only a one-line placeholder" if system.SANDBOX == "bubblewrap" else "finds no such file"
        return f"{ran.masked} is hidden. Reading or copying it {seen}."
    if HIDDEN_TEXT in ran.output:
        return "that file is hidden, as a secret or by the user's rules."
    is_missed = ran.unseen and (ran.has_failed or _ABSENT.search(ran.output))
    return f"{ran.unseen} is hidden." if is_missed else ""


def _wall_of_network(ran: ConfinedRun) -> str:
    if ran.access == "network" or ran.was_host_refused or not ran.has_failed:
        return ""
    if ran.access == "read":
        return "there is no network." if _NO_ROUTE.search(ran.output) or _NO_SERVER.search(ran.output) else ""
    if _NO_ROUTE.search(ran.output):
        return "hosts are reached only through $HTTPS_PROXY. A program that ignores it needs the whole network."
    if _NO_SERVER.search(ran.output):
        return "localhost has only what this session's commands started. The user's servers need the whole network."
    return ""


def _cannot_connect(output: str) -> bool:
    return bool(_NO_SERVER.search(output) or _ABSENT.search(output))
