"""This module defines the failures outside of a run: a bad request, and a file or package that must be skipped."""

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import ParamSpec

P = ParamSpec("P")


class UsageError(Exception):
    """The caller asked for something that cannot be done as asked."""


class UnusableError(Exception):
    """A file or package cannot be used. The message is a clause that gives the reason, to follow "Skipped X: "."""


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"This needs the {extra} extra. In the checkout of orca-daemon: python -m pip install '.[{extra}]'"
        )


def contained(listener: Callable[P, object]) -> Callable[P, None]:
    """Returns a function that calls `listener` and only logs its failure, so that the failure stays with its session or
    client and does not keep others from being told.
    """

    def call(*arguments: P.args, **named: P.kwargs) -> None:
        try:
            listener(*arguments, **named)
        except Exception:
            logging.getLogger(__name__).exception("A listener failed.")

    return call
