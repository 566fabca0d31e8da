"""This module runs the trial, and words its results so that they can be pasted into a public report."""

import asyncio
import platform
import re
import sys
import tempfile
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

import orca_daemon
from harness.environment import Environment
from harness.platform import system
from harness.workspace.processes.children import model_shell
from harness.workspace.sandbox.walls import SandboxError
from harness.workspace.text import passwords
from orca_daemon.host.doctor import Finding
from orca_daemon.trial.scripted_server import ScriptedCall, serving
from orca_daemon.trial.steps import StepError, Trial

_STEP_SECONDS = 90
_SHOWN_CHARS = 1500
_LEAST_SECRET_CHARS = 6


async def findings(environment: Environment) -> AsyncIterator[Finding]:
    """Yields what this machine is, and then the result of each step. None of the user's settings is read or shown."""
    yield Finding("ok", "version", f"orca-daemon {orca_daemon.__version__} on Python {platform.python_version()}")
    yield Finding("ok", "system", f"{system.NAME} {platform.release()} on {platform.machine()}")
    yield Finding("ok", "shell", model_shell([], environment).description)
    calls = deque[ScriptedCall]()
    with (
        tempfile.TemporaryDirectory(prefix="orca-trial-", ignore_cleanup_errors=True) as made,
        tempfile.TemporaryFile() as log,
        serving(calls) as url,
    ):
        folder = Path(made).resolve()
        for name, step in Trial(folder, url, calls, environment, log).steps().items():
            began, logged = time.monotonic(), log.tell()
            try:
                seen = await asyncio.wait_for(step(), _STEP_SECONDS)
                finding = Finding("ok", name, f"{seen} ({time.monotonic() - began:.1f} s)")
            except Exception as error:  # whatever goes wrong is what the report is for
                log.seek(logged)
                finding = Finding("FAULT", name, _worded(error), log.read().decode(errors="replace").strip())
            text, fix = (anonymous(each, folder, environment) for each in (finding.text, finding.fix))
            yield replace(finding, text=text[:_SHOWN_CHARS], fix=fix[-_SHOWN_CHARS:])


def anonymous(text: str, folder: Path, environment: Environment) -> str:
    """Returns `text` without secrets, and without the paths and names that tell whose machine this is."""
    secrets = (value for name, value in environment.variables.items() if passwords.is_secret_name(name))
    stand_ins = {value: "<secret>" for value in secrets if len(value) >= _LEAST_SECRET_CHARS}
    places = {str(folder): "<trial>", sys.prefix: "<python>", str(Path(orca_daemon.__file__).parents[1]): "<orca>"}
    places |= {environment.home: "~", environment.real_home: "~"}
    # An error may show a path as Python writes it, with doubled backslashes.
    stand_ins |= {each: shown for path, shown in places.items() for each in (path, repr(path)[1:-1]) if len(each) > 1}
    for private in sorted(stand_ins, key=len, reverse=True):
        text = text.replace(private, stand_ins[private])
    names = {"<user>": environment.get("USER") or environment.get("USERNAME"), "<host>": platform.node()}
    for shown, name in names.items():
        text = re.sub(rf"\b{re.escape(name)}\b", shown, text) if name else text
    return passwords.without_passwords(text)


def _worded(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"It did not end in {_STEP_SECONDS} s."
    return str(error) if isinstance(error, StepError | SandboxError) else f"{type(error).__name__}: {error}"
