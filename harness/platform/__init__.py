"""This package holds everything that differs between operating systems.

`system` is either `posix` or `windows`, and both modules offer the same names.
"""

import sys

if sys.platform == "win32":
    from harness.platform import windows as system
else:
    from harness.platform import posix as system

__all__ = ["system"]
