"""This module unpacks the source of the last release from this repository's history."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

COMMIT = "cb83f78"


def unpack(part, folder):
    archive = subprocess.run(["git", "archive", COMMIT, part], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the release, {COMMIT}")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / part


def command(folder):
    """Unpacks the release into `folder`, and returns the path of a program that runs the release's daemon."""
    client, *_ = (unpack(part, folder) for part in ("clients/python", "harness", "orca_daemon"))
    words = shlex.join([f"PYTHONPATH={folder}:{client}", sys.executable, "-P", "-m", "orca_daemon"])
    (program := folder / "orca-daemon").write_text(f'#!/bin/sh\nexec env {words} "$@"\n')
    program.chmod(0o755)
    return str(program)
