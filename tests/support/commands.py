"""This module runs commands under each way of recording, and lets a test act while a command waits."""

import subprocess
from contextlib import contextmanager

import pytest

from support.confining import needs_sandbox
from support.daemon import eventually
from support.model_server import tool

COMPARED, TRACED = "auto", "sandbox"
BOTH_WAYS = pytest.mark.parametrize(
    "mode", [pytest.param(COMPARED, id="compared"), pytest.param(TRACED, id="traced", marks=needs_sandbox)]
)
SIGNALS = "__pycache__"
"""A confined command can write in this folder, and nothing there is recorded."""


def shell(command, **more):
    return tool("shell", command=command, **more)


def wait(name="paused"):
    """Returns the part of a command line that waits until the test calls `go_on`."""
    return f"mkdir -p {SIGNALS}; touch {SIGNALS}/{name}; until [ -e {SIGNALS}/{name}.go ]; do sleep 0.01; done"


def reached(sandbox, name="paused"):
    eventually((sandbox.project / SIGNALS / name).exists)


def go_on(sandbox, name="paused"):
    (sandbox.project / SIGNALS / name).unlink()
    (sandbox.project / SIGNALS / f"{name}.go").touch()


@contextmanager
def paused(editor, sandbox, before="true", after="true"):
    """Runs the `with` block in the middle of a command, after the command's `before` part and before its
    `after` part.
    """
    run = editor.begin(shell(f"{before}; {wait()}; rm -r {SIGNALS}; {after}"))
    reached(sandbox)
    yield
    editor.orca("status")  # the daemon has heard all that the editor sent
    go_on(sandbox)
    assert run.result(30)["result"]["status"] == "completed"


def users_shell(sandbox, line):
    """Runs a command as the user would in a terminal, unseen by the daemon."""
    subprocess.run(line, shell=True, cwd=sandbox.project, env=sandbox.env, check=True, capture_output=True)


def changes(editor):
    return editor.orca("review/list")["changes"]


def rows(editor):
    return sorted((each["kind"], each["uri"].rpartition("/")[2]) for each in changes(editor))


def rewind(editor, keep=0, **more):
    return editor.orca("session/rewind", keepPrompts=keep, undoFiles=True, **more)


def notices(editor):
    return " ".join(each["message"] for each in editor.events() if each["type"] == "notice")
