"""This module safely reads files that are loaded without the user's approval and may come from a stranger."""

import os

from harness.workspace import Workspace
from harness.workspace.files import paths
from orca_daemon.common.errors import UnusableError
from orca_daemon.policy import sensitive_paths


def inside(folder: str, path: str) -> str:
    """Returns `path` with links resolved. Raises `UnusableError` if the result is outside `folder`, which must be a
    real path.
    """
    try:
        real = os.path.realpath(path)
    except ValueError:
        raise UnusableError(f"{path!r} is not a usable path") from None
    if not paths.is_within(folder, real):
        raise UnusableError(f"it leads outside {folder}")
    return real


def permitted(workspace: Workspace, path: str, folder: str | None) -> str:
    """Returns `path` with links resolved. Raises `UnusableError` if it is hidden, or outside a given `folder`."""
    return visible(workspace, path, inside(folder, path) if folder else os.path.realpath(path))


def visible(workspace: Workspace, path: str, real: str) -> str:
    """Returns `real`, the resolved `path`. Raises `UnusableError` if it is a secret or a deny rule hides it."""
    if sensitive_paths.is_secret(real):
        raise UnusableError("it leads to a secret")
    if workspace.conceals(real) or (real != path and workspace.conceals(path)):
        raise UnusableError("a deny rule hides it")
    return real


def read(path: str, limit: int) -> tuple[str, bool]:
    """Returns up to `limit` characters, with `\\n` line endings, and whether that is all. Raises `UnusableError`."""
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        raise UnusableError("it is not a file" if os.path.exists(path) else "there is no such file")
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        raise UnusableError("it is not UTF-8. Save it as UTF-8") from None
    except OSError as error:
        raise UnusableError(error.strerror or str(error)) from None
    if "\0" in text:
        raise UnusableError("it is not UTF-8 text")
    if len(text) <= limit:
        return text, True
    # Cut at the end of a line or a word, since half of a key would not be masked.
    return text[:limit].rpartition("\n")[0] or text[:limit].rpartition(" ")[0], False
