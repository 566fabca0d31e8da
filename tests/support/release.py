"""This module unpacks the source of a release from this repository's history."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

COMMITS = {"0.1.0": "cb83f78", "0.2.0": "ad04771"}


def unpack(part, folder, version="0.1.0"):
    argv = ["git", "archive", COMMITS[version], part]
    archive = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the release {version}")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / part


def command(folder, version="0.1.0"):
    """Unpacks the release into `folder`, and returns the path of a program that runs the release's daemon."""
    client, *_ = (unpack(part, folder, version) for part in ("clients/python", "harness", "orca_daemon"))
    words = shlex.join([f"PYTHONPATH={folder}:{client}", sys.executable, "-P", "-m", "orca_daemon"])
    (program := folder / "orca-daemon").write_text(f'#!/bin/sh\nexec env {words} "$@"\n')
    program.chmod(0o755)
    return str(program)
