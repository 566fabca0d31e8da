"""This module has helpers for tests that depend on whether the command sandbox works."""

import os
import shutil

import pytest

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap") and not os.environ.get("CI"), reason="needs bubblewrap")


def break_sandbox(sandbox, script="echo 'bwrap: No permissions to create a new namespace'; exit 1"):
    """Puts a shell script in the place of bubblewrap. By default the script fails for lack of permission."""
    (folder := sandbox.folder / "broken").mkdir()
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bwrap").chmod(0o755)
    sandbox.env["PATH"] = f"{folder}:{sandbox.env['PATH']}"
