"""The failure that is the caller's own."""

from importlib.util import find_spec


class UsageError(Exception):
    """The caller asked for something that cannot be done as asked."""


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"This needs the {extra} extra. In the checkout of orca-daemon: python -m pip install '.[{extra}]'"
        )
