"""This package holds everything that differs between operating systems.

`system` is either `posix` or `windows`, and `link` is either `posix_link` or `windows_link`. The two modules of a pair
offer the same names. `link` is apart because a program that only joins the shared daemon must start quickly.
`programs` has both forms of its one function.
"""

import sys
from importlib import import_module

TYPE_CHECKING = False  # importing `typing` for this would take longer than all the rest

if sys.platform == "win32":
    from harness.platform import windows_link as link

    if TYPE_CHECKING:
        from harness.platform import windows as system
else:
    from harness.platform import posix_link as link

    if TYPE_CHECKING:
        from harness.platform import posix as system

__all__ = ["link", "system"]


def __getattr__(name: str) -> object:
    if name != "system":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{'windows' if sys.platform == 'win32' else 'posix'}")
