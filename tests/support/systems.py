"""This module has what the tests need in order to run on Windows as well."""

import os
import shutil
import signal
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_ROOT = not IS_WINDOWS and os.geteuid() == 0
KILL = signal.SIGTERM if IS_WINDOWS else signal.SIGKILL
"""`os.kill` ends a process at once with this signal."""

_OF_WINDOWS = "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "COMPUTERNAME", "WINEDEBUG", "WINEDLLOVERRIDES"


def home_variables(folder):
    """Returns the variables that make `folder` the home, and those that programs on Windows cannot do without."""
    variables = {"HOME": str(folder)}
    if IS_WINDOWS:
        variables |= {name: os.environ[name] for name in (*_OF_WINDOWS, "LOCALAPPDATA") if name in os.environ}
        variables["USERPROFILE"] = str(folder)
    return variables


def skip_if_for_bash(tool_names):
    """Skips the test on Windows if it has the model run a command, unless it is one of those in `tests/windows`."""
    runs_command = not {"shell", "process"}.isdisjoint(tool_names)
    if IS_WINDOWS and runs_command and "tests/windows/" not in os.environ["PYTEST_CURRENT_TEST"]:
        pytest.skip("its commands are written for bash")


def skip_without_git():
    if IS_WINDOWS and not shutil.which("git"):
        pytest.skip("needs git")
