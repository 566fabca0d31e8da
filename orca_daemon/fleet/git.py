"""This module runs git for the batch runner and its workers."""

import subprocess
from typing import Any

from harness.environment import Environment
from harness.kernel import RunError


def git(environment: Environment, *arguments: object, **options: Any) -> bytes:
    """Runs git, blocks until it ends, and returns its output. Raises `RunError` if git is missing or fails.

    `options` are passed to `subprocess.run`.
    """
    if not (program := environment.find_program("git", [environment.working_folder])):
        raise RunError("git is not on the PATH.", code="config")
    options = {
        "stdout": subprocess.PIPE,
        "cwd": environment.working_folder,
        "env": environment.variables,
        **({} if "input" in options else {"stdin": subprocess.DEVNULL}),
        **options,
    }
    done = subprocess.run([program, *map(str, arguments)], stderr=subprocess.PIPE, **options)
    if done.returncode:
        raise RunError(f"git: {done.stderr.decode('utf-8', 'replace').strip()[-1000:]}", code="config")
    return bytes(done.stdout or b"")
