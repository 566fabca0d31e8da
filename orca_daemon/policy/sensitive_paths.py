"""This module tells ordinary paths from secret and protected paths, which always call for a question."""

import os
import re
from collections.abc import Sequence

from harness.workspace.files import paths
from orca_daemon.common.launch import Folders

_PROTECTED = (".git", ".orca")
_SECRET_NAME = re.compile(
    r"\.env(?:\..*)?|.*\.env|\.envrc|\.dev\.vars|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)?|[._]netrc|\.npmrc|\.pypirc"
    r"|\.pgpass|\.git-credentials|\.htpasswd|\.vault-token|credentials(?:\.json|\.toml)?|secrets?\.(?:json|ya?ml|toml)"
    r"|.*\.(?:pem|key|p12|pfx|p8|jks|keystore|ppk|kdbx|tfstate|tfvars)",
    re.DOTALL,
)
_SAMPLE = re.compile(r".*\.(?:example|sample|template|dist|pub)", re.DOTALL)
_SECRET_FOLDERS = {".ssh", ".gnupg", ".aws", ".kube"}


def is_inside(roots: Sequence[str], path: str) -> bool:
    return path.startswith(paths.UNTITLED) or any(paths.is_within(root, path) for root in roots)


def is_secret(path: str) -> bool:
    *folders, name = _names(path)
    if (*folders[-1:], name) == (".codex", "auth.json"):
        return True
    return not _SAMPLE.fullmatch(name) and bool(_SECRET_NAME.fullmatch(name) or _SECRET_FOLDERS & {*folders, name})


def has_protected_name(path: str) -> bool:
    return _names(os.path.basename(path))[0] in _PROTECTED


def linked_places(roots: Sequence[str], folders: Folders) -> list[str]:
    """Returns the protected paths that may be links to other places, and Orca's own config and state folders."""
    linked = [os.path.join(root, name) for root in roots for name in (*_PROTECTED, ".git/hooks", ".orca/config.toml")]
    return [*linked, str(folders.config), str(folders.config_file), str(folders.state)]


class ProtectedPaths:
    """This container holds the paths where a write can make a program run, or change what the agent may do.

    Links are resolved once, when the container is made.
    """

    def __init__(self, roots: Sequence[str], folders: Folders) -> None:
        self._roots = roots
        self._places = [os.path.realpath(each).casefold() for each in linked_places(roots, folders)]
        self._copies = folders.copies

    def __contains__(self, path: str) -> bool:
        around = max((root for root in self._roots if paths.is_within(root, path)), key=len, default="")
        if not set(_PROTECTED).isdisjoint(_names(path[len(around) :])):
            return True
        places = self._places
        if around and paths.is_within(self._copies, around):  # a copy of the project lies in our own folder
            places = [each for each in places if not paths.is_within(each, around.casefold())]
        return any(paths.is_within(each, path.casefold()) for each in places)


def _names(path: str) -> list[str]:
    """Splits `path` into its names, as a file system that ignores case, trailing dots and stream names would read
    them.
    """
    return [name.partition("::")[0].rstrip(". ") for name in path.casefold().replace(os.sep, "/").split("/")]
