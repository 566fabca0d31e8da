"""Everything that differs between operating systems. Both modules offer the same names."""

import sys

if sys.platform == "win32":
    from harness.workspace.platform import windows as system
else:
    from harness.workspace.platform import posix as system

__all__ = ["system"]
