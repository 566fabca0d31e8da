"""This module finds a project's own Python."""

import glob
import os

from harness.platform import system

USUAL_NAMES = ".venv", "venv", "env"


def project_python(root: str) -> str | None:
    """Returns the interpreter of the first of `environments_in(root)`, or None if there is none."""
    return next((os.path.join(each, system.VENV_PYTHON) for each in environments_in(root)), None)


def environments_in(root: str) -> list[str]:
    """Returns the environments in `root` that have a usual name, or else the only one that is there."""
    usual = [os.path.join(root, name) for name in USUAL_NAMES]
    if found := list(filter(_has_python, usual)):
        return found
    marks = glob.glob(os.path.join("*", "pyvenv.cfg"), root_dir=root, include_hidden=True)
    others = [os.path.join(root, os.path.dirname(each)) for each in marks]
    return others if len(others) == 1 and _has_python(others[0]) else []


def _has_python(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, system.VENV_PYTHON))
