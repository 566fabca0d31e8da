"""This module works out from a command's output what the sandbox blocked, to tell the model. It does no I/O."""

import re

from harness.workspace.processes.confinement import Access
from harness.workspace.sandbox.bubblewrap import HIDDEN_TEXT

_REFUSED = r"Read-only file system|EROFS|Device or resource busy|EBUSY|Operation not permitted"
_NETWORK = re.compile(
    r"(?i)Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|(?:not|n't|failed to|unable to) (?:resolve|connect)"
    r"|name resolution|Name or service not known|dns error|Connection ?refused|ECONNREFUSED|nodename nor servname"
    r"|from versions: none"
)
_CHANGES_GIT = re.compile(r"\bgit (?:add|checkout|commit|merge|rebase|reset|restore|stash(?! list| show)|switch)\b")
_MOVES_BY_GIT = re.compile(r"\bgit (?:mv|rm(?! .*--cached))\b")
_ABSENT = re.compile(r"No such file|not found|cannot find|ENOENT")
_FULL = 'To ask the user to run it outside the sandbox, pass access: "full".'


def hints(command: str, output: str, access: Access, *, has_failed: bool, may_ask: bool, unseen: str = "") -> list[str]:
    """Returns notes for the model on what the sandbox seems to have blocked, and how to ask for more access.

    `unseen` is a path that the command names or prints, and that exists only outside the sandbox.
    """
    way_out, found = _FULL if may_ask else "Plan mode allows no more.", []
    if re.search(_REFUSED, output):
        if access == "read":
            wall = "only /tmp is writable."
        elif re.search(rf"\.git\b.*(?:{_REFUSED})", output):
            wall = ".git is read-only."
            if _MOVES_BY_GIT.search(command):
                wall += " Plain mv and rm work."
        else:
            wall = "you can write in the project and /tmp, but not to protected files or large ignored ones."
        found.append(f"{wall} {way_out}")
    elif has_failed and _CHANGES_GIT.search(command):  # `git stash` fails without printing anything
        found.append(f".git is read-only. {way_out}")
    if access != "network" and has_failed and _NETWORK.search(output):
        asking = 'To ask the user for it, pass access: "network".' if may_ask else way_out
        found.append(f"there is no network, and localhost has only what this session's commands started. {asking}")
    if HIDDEN_TEXT in output:
        found.append(f"that file is hidden, as a secret or by the user's rules. {way_out}")
    elif unseen and (has_failed or _ABSENT.search(output)):
        found.append(f"{unseen} is hidden. {way_out}")
    return [f"[Sandbox: {each}]" for each in found]
