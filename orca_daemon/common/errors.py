"""This module defines the failures outside of a run: a bad request, and a file or package that must be skipped."""

from importlib.util import find_spec


class UsageError(Exception):
    """The caller asked for something that cannot be done as asked."""


class UnusableError(Exception):
    """A file or package cannot be used. The message is a clause that gives the reason, to follow "Skipped X: "."""


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"This needs the {extra} extra. In the checkout of orca-daemon: python -m pip install '.[{extra}]'"
        )
