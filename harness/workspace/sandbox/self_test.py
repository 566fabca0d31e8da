"""This module picks this system's way to confine commands, and checks that it works. Everything here blocks."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from harness.environment import Environment
from harness.platform import system
from harness.workspace.processes.children import shell_argv
from harness.workspace.sandbox import bubblewrap, toolchains
from harness.workspace.sandbox.seatbelt import Seatbelt
from harness.workspace.sandbox.walls import SandboxBackend, SandboxError

_SECONDS = 20
_PROBE = """
echo > written; echo > protected/written; echo > ../written
read -r hidden < hidden; read -r outside < ../outside; echo "$hidden $outside"
echo > /dev/tcp/127.0.0.1/$0 && echo leaked
"""


def new_enclosure(folder: str, outside: Collection[str], environment: Environment) -> SandboxBackend:
    """Returns a new enclosure of the kind that this system supports, or raises `SandboxError`.

    The enclosure keeps its files in `folder`, and takes no program from the folders listed in `outside`.
    """
    if system.SANDBOX == "bubblewrap":
        return bubblewrap.Bubblewrap(folder, outside, environment)
    if system.SANDBOX == "Seatbelt":
        return Seatbelt(folder)
    raise SandboxError("Windows has no sandbox that Orca can use", "Run Orca in WSL 2.")


def self_test(outside: Collection[str], environment: Environment) -> None:
    """Checks that the sandbox works, by having a confined command try each kind of forbidden access.

    The test uses files and a port of its own. Raises `SandboxError` or `OSError` if it fails.
    """
    with (
        tempfile.TemporaryDirectory() as made,
        closing(new_enclosure(os.path.join(made, "own"), outside, environment)) as enclosure,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        project = Path(made, "project").resolve()
        (project / "protected").mkdir(parents=True)
        for file in project / "hidden", project.parent / "outside":
            file.write_text("leaked\n")
        walls = toolchains.system_walls()
        walls.open(os.path.dirname(shell := shell_argv("", outside, environment)[0]), "read")
        walls.open(str(project), "write")
        walls.limit(str(project / "protected"), "read")
        walls.limit(str(project / "hidden"), "none")
        argv = [*enclosure.prefix(walls, str(project)), shell, "-c", _PROBE, str(server.getsockname()[1])]
        try:
            ran = subprocess.run(argv, input=b"", capture_output=True, cwd=project, env={}, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{system.SANDBOX} did not end its self-test in {_SECONDS} s") from None
        if not (project / "written").exists():
            said = ran.stderr.decode(errors="replace")
            raise bubblewrap.refusal(said) if system.SANDBOX == "bubblewrap" else SandboxError(said.strip()[:300])
        if b"leaked" in ran.stdout or (project / "protected/written").exists() or (project / "../written").exists():
            raise SandboxError(f"{system.SANDBOX} let a command through a wall in its self-test", "Reinstall it.")
