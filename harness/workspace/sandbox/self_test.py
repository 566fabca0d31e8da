"""This module picks this system's way to confine commands, and checks that it works. Everything here blocks."""

import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from harness.environment import Environment
from harness.platform import system
from harness.tracer.client import TracerProcess
from harness.tracer.log import version_from_json
from harness.workspace.processes.children import shell_argv
from harness.workspace.sandbox import bubblewrap, toolchains
from harness.workspace.sandbox.seatbelt import Seatbelt
from harness.workspace.sandbox.walls import SandboxBackend, SandboxError, Walls

_SECONDS = 20
_PROBE = """
echo > written; echo > protected/written; echo > ../written
read -r hidden < hidden; read -r outside < ../outside; echo "$hidden $outside"
echo > /dev/tcp/127.0.0.1/$0 && echo leaked
"""


def new_backend(folder: str, outside: Collection[str], environment: Environment) -> SandboxBackend:
    """Returns a new backend of the kind that this system supports, or raises `SandboxError`.

    The backend keeps its files in `folder`, and takes no program from the folders listed in `outside`.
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
        closing(new_backend(os.path.join(made, "own"), outside, environment)) as backend,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        project = Path(made, "project").resolve()
        (project / "protected").mkdir(parents=True)
        for file in project / "hidden", project.parent / "outside":
            file.write_text("leaked\n")
        walls, shell = _walls_around(project, outside, environment)
        walls.limit(str(project / "protected"), "read")
        walls.limit(str(project / "hidden"), "none")
        argv = [*backend.prefix(walls, str(project)), shell, "-c", _PROBE, str(server.getsockname()[1])]
        try:
            ran = subprocess.run(argv, input=b"", capture_output=True, cwd=project, env={}, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{system.SANDBOX} did not end its self-test in {_SECONDS} s") from None
        if not (project / "written").exists():
            said = ran.stderr.decode(errors="replace")
            raise bubblewrap.refusal(said) if system.SANDBOX == "bubblewrap" else SandboxError(said.strip()[:300])
        if b"leaked" in ran.stdout or (project / "protected/written").exists() or (project / "../written").exists():
            raise SandboxError(f"{system.SANDBOX} let a command through a wall in its self-test", "Reinstall it.")


def tracing_self_test(outside: Collection[str], environment: Environment) -> str:
    """Has a confined command change files of its own under a tracer, and returns what went wrong, or ""."""
    if system.SANDBOX != "bubblewrap":
        return f"{system.NAME} has no means for it"
    try:
        with (
            tempfile.TemporaryDirectory() as made,
            closing(
                TracerProcess(str(project := Path(made, "project").resolve()), f"{made}/logs", environment.variables)
            ) as tracer,
            closing(new_backend(os.path.join(made, "own"), outside, environment)) as backend,
        ):
            project.mkdir()
            (project / "file").write_text("old")
            walls, shell = _walls_around(project, outside, environment)
            walls.is_traced = True
            argv = [*backend.prefix(walls, str(project)), shell, "-c", "printf new > file"]
            options = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": project, "env": {}}
            with tracer.launch(1, argv, options) as command:
                try:
                    said = command.communicate(timeout=_SECONDS)[1].decode(errors="replace").strip()
                finally:
                    command.kill()
            seen = list[bytes]()
            while b"ended" not in seen and select.select([tracer.news], [], [], 2)[0] and os.read(tracer.news, 64):
                for kind, _, *details in (log := tracer.turn()).entries():
                    version = version_from_json(details[1]) if kind in ("old", "new") else None
                    seen.append(
                        log.read(*version.place) if version and isinstance(version.place, tuple) else kind.encode()
                    )
            is_right = seen[:1] == [b"old"] and seen[-2:] == [b"new", b"ended"]
            return "" if is_right else said[:300] or "its self-test did not see a write"
    except (OSError, SandboxError, subprocess.TimeoutExpired) as error:
        return f"its self-test failed: {error}"


def _walls_around(project: Path, outside: Collection[str], environment: Environment) -> tuple[Walls, str]:
    """Returns the walls within which a shell can write only in `project`, and the path of that shell."""
    walls = toolchains.system_walls()
    walls.open(os.path.dirname(shell := shell_argv("", outside, environment)[0]), "read")
    walls.open(str(project), "write")
    return walls, shell
