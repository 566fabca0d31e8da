"""This module finds and imports the Python packages that the config can name.

An entry point in the group `orca_daemon.packages` names a module, or any object, that fits one of the protocols here.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, Protocol, runtime_checkable

from harness.kernel import Extension, Model, Tool
from harness.workspace import Workspace
from orca_daemon.common.errors import UnusableError

GROUP = "orca_daemon.packages"


@runtime_checkable
class HasTools(Protocol):
    def tools(self, workspace: Workspace) -> Iterable[Tool]: ...


@runtime_checkable
class HasExtensions(Protocol):
    def extensions(self, workspace: Workspace) -> Iterable[Extension]: ...


@runtime_checkable
class HasModel(Protocol):
    def model(self, options: dict[str, Any]) -> Model: ...


def installed() -> set[str]:
    """Returns the names of the installed packages, without running any of their code."""
    from importlib.metadata import entry_points

    return entry_points(group=GROUP).names


def load(name: str) -> object:
    """Loads and returns the object of the installed entry point that is called `name`. Raises `UnusableError`."""
    from importlib.metadata import entry_points

    with foreign_code():
        for entry in entry_points(group=GROUP, name=name):
            return entry.load()
    raise UnusableError(f"nothing in {sys.prefix} has an entry point of that name in the group {GROUP}")


@contextmanager
def foreign_code() -> Iterator[None]:
    """Guards a package's code: any failure becomes `UnusableError`, and prints go to standard error."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise UnusableError(f"{type(error).__name__}: {error}") from error
