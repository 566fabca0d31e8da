"""What benchmarks install into the user's cache, and the namespace that other people's programs run in."""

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
    """The command, from a wheel of this checkout, in an environment that has only its dependencies."""
    python = editors.python_with("installed", [])
    if not os.environ.get("IS_ISOLATED"):
        with tempfile.TemporaryDirectory() as folder:
            build = sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder
            subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
            install = "install", "-q", "--compile", "--no-index", "--no-deps", "--force-reinstall"
            subprocess.run([python, "-m", "pip", *install, *Path(folder).iterdir()], check=True)
    return python.with_name("orca-daemon")


def isolate() -> None:
    """Starts this script again where only loopback can be reached, and returns only there. Install first."""
    if not os.environ.get("IS_ISOLATED"):
        sys.exit(subprocess.call(editors.isolated([sys.executable, *sys.argv]), env={**os.environ, "IS_ISOLATED": "1"}))
