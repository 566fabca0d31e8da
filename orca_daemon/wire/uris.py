"""This module turns the URIs of clients into the paths of the workspace, and back."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.platform import system
from harness.workspace.files import paths
from orca_daemon.common.errors import UsageError


def to_path(uri: str) -> str | None:
    """Returns the path that `uri` names, with links resolved. Returns None for a URI that is neither a file nor an
    untitled buffer, such as a git revision.
    """
    if uri.startswith(paths.UNTITLED):
        return uri
    if not uri.startswith("file:"):
        return None
    parts = urlsplit(uri)
    path = unquote(parts.path, errors="surrogateescape")
    if not path or "\0" in path:
        return None
    real = os.path.realpath(system.uri_path(parts.netloc, path))
    return paths.as_stored(os.path.dirname(real), real)


def to_uri(path: str) -> str:
    return path if path.startswith(paths.UNTITLED) else Path(path).as_uri()


def required_path(uri: str) -> str:
    """Does what `to_path` does, but raises `UsageError` if the URI names neither a file nor an untitled buffer."""
    if (path := to_path(uri)) is None:
        raise UsageError("uri: must be a file or an untitled buffer")
    return path
