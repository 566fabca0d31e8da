"""This module picks this system's way to confine commands, and checks that it works. Everything here blocks."""

import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from harness.environment import Environment
from harness.platform import system
from harness.tracer.client import TracerProcess
from harness.tracer.log import version_from_json
from harness.workspace.processes.children import model_shell, shell_argv
from harness.workspace.sandbox import bubblewrap, toolchains
from harness.workspace.sandbox.seatbelt import Seatbelt
from harness.workspace.sandbox.walls import SandboxBackend, SandboxError, Walls

_SECONDS = 20
_REPORT = "This is a fault of Orca's. Please report it, with the output of: orca-daemon doctor --thorough"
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
        return Seatbelt()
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
        ran = _run(argv, project, {})
        if not (project / "written").exists():
            said = ran.stderr.decode(errors="replace")
            raise bubblewrap.refusal(said) if system.SANDBOX == "bubblewrap" else SandboxError(said.strip()[:300])
        if b"leaked" in ran.stdout or (project / "protected/written").exists() or (project / "../written").exists():
            raise SandboxError(f"{system.SANDBOX} let a command through a wall in its self-test", "Reinstall it.")
    if system.SANDBOX == "Seatbelt":  # it must list all that tools need, where bubblewrap only takes things away
        needs_self_test(outside, environment)


def needs_self_test(outside: Collection[str], environment: Environment) -> None:
    """Checks that a confined command can do what everyday tools need, and cannot read the environment of a process
    outside. What fails without the sandbox too is not held against it. Raises `SandboxError` or `OSError`.
    """
    secret, python = os.urandom(8).hex(), [sys.executable, "-I", "-S"]
    with (
        tempfile.TemporaryDirectory() as made,
        closing(new_backend(os.path.join(made, "own"), outside, environment)) as backend,
        subprocess.Popen([*python, "-c", "open(0).read()"], stdin=subprocess.PIPE, env={"KEY": secret}) as outsider,
    ):
        (project := Path(made, "project").resolve()).mkdir()
        walls, _ = _walls_around(project, outside, environment)
        for path in toolchains.installed(outside, environment):
            walls.open(path, "read")
        for path in sys.prefix, sys.base_prefix:
            walls.open(path, "read")
        here_document, _ = model_shell(outside, environment).launch("cat <<END\ntext\nEND")
        script = Path(__file__).with_name("needs_probe.py").read_text("utf-8")
        probe = [*python, "-c", script, str(outsider.pid), environment.find_program("git", outside) or ""]
        variables = {"PATH": os.pathsep.join(environment.search_path(outside)), "HOME": str(project)}

        def failures(prefix: list[str], temporary: str) -> dict[str, str]:
            ran = _run([*prefix, *probe, *here_document], project, variables | {"TMPDIR": temporary})
            if ran.returncode:
                return {"run Python": " ".join(ran.stderr.decode(errors="replace").split())}
            return dict(line.partition("\t")[::2] for line in ran.stdout.decode(errors="replace").splitlines())

        confined = failures(backend.prefix(walls, str(project)), backend.temporary)
        if secret in confined.pop("environment", ""):
            raise SandboxError(f"{system.SANDBOX} let a command read the environment of another process", _REPORT)
        anyway = failures([], "/tmp") if confined else {}
        if broken := [f"{need} ({why[-200:]})" for need, why in confined.items() if need not in anyway]:
            raise SandboxError(f"under {system.SANDBOX}, a command could not {' or '.join(broken)}", _REPORT)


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


def _run(argv: list[str], folder: Path, variables: dict[str, str]) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(argv, input=b"", capture_output=True, cwd=folder, env=variables, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise SandboxError(f"{system.SANDBOX} did not end its self-test in {_SECONDS} s") from None


def _walls_around(project: Path, outside: Collection[str], environment: Environment) -> tuple[Walls, str]:
    """Returns the walls within which a shell can write only in `project`, and the path of that shell."""
    walls = toolchains.system_walls()
    walls.open(os.path.dirname(shell := shell_argv("", outside, environment)[0]), "read")
    walls.open(str(project), "write")
    return walls, shell
