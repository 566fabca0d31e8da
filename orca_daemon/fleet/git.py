"""This module runs git for the batch runner and its workers."""

import os
import subprocess
from typing import Any

from harness.kernel import RunError
from harness.workspace.processes.children import find_program


def git(*arguments: object, **options: Any) -> bytes:
    """Runs git, blocks until it ends, and returns its output. Raises `RunError` if git is missing or fails.

    `options` are passed to `subprocess.run`.
    """
    if not (program := find_program("git", [os.getcwd()])):
        raise RunError("git is not on the PATH.", code="config")
    options = {"stdout": subprocess.PIPE, **({} if "input" in options else {"stdin": subprocess.DEVNULL}), **options}
    done = subprocess.run([program, *map(str, arguments)], stderr=subprocess.PIPE, **options)
    if done.returncode:
        raise RunError(f"git: {done.stderr.decode('utf-8', 'replace').strip()[-1000:]}", code="config")
    return bytes(done.stdout or b"")
