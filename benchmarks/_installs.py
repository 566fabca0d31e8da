"""This module installs what the benchmarks need into the user's cache, and enters the namespace in which other people's
programs run.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "scripts"))

import editors  # noqa: E402

__all__ = ["ROOT", "editors", "installed", "isolate"]


def installed() -> Path:
    """Installs a wheel of this checkout into an environment that has only its dependencies, and returns the path of the
    `orca-daemon` command there. After `isolate`, it only returns the path.
    """
    python = editors.python_with("installed", [])
    if not os.environ.get("IS_ISOLATED"):
        with tempfile.TemporaryDirectory() as folder:
            build = sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder
            subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
            install = "install", "-q", "--compile", "--no-index", "--no-deps", "--force-reinstall"
            subprocess.run([python, "-m", "pip", *install, *Path(folder).iterdir()], check=True)
    return python.with_name("orca-daemon")


def isolate() -> None:
    """Starts the running script again in a namespace where only loopback can be reached, and returns only in that
    second process. Install everything before calling this function.
    """
    if not os.environ.get("IS_ISOLATED"):
        sys.exit(subprocess.call(editors.isolated([sys.executable, *sys.argv]), env={**os.environ, "IS_ISOLATED": "1"}))
