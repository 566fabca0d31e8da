"""This benchmark counts the approval questions that ten everyday tasks raise in each mode, in one trusted workspace.

The user allows every call, and does so for the whole workspace where that is offered. In the figures named `Once`, the
user allows only the one call each time. `--source FOLDER` measures another version, from its source.
"""

import asyncio
import os
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import _everyday
import _project
from _rig import Rig, report, rig

from orca_client import Client

SOURCE = sys.argv[sys.argv.index("--source") + 1] if "--source" in sys.argv else ""


def prepare(project: Path) -> None:
    for name, text in (_project.files() | _everyday.MORE_FILES).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    (project / "wheels").mkdir()
    with zipfile.ZipFile(project / "wheels/labels-3.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("labels-3.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: labels\nVersion: 3.0\n")
        wheel.writestr("labels-3.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("labels-3.0.dist-info/RECORD", "")
    script = (
        "git init -q; git config user.name b; git config user.email b@example.invalid; git add -A; git commit -qm all"
    )
    subprocess.run(["sh", "-ec", script], cwd=project, check=True)


async def count(model: Rig, mode: str, decision: str) -> dict[str, float]:
    prepare(model.project)
    asked, failed = list[str](), list[str]()

    async def approve(params: dict[str, Any]) -> dict[str, str]:
        asked.append(params["name"])
        print(mode, params["preview"]["title"], file=sys.stderr) if "--verbose" in sys.argv else None
        return {"decision": decision}

    def note(method: str, params: Any) -> None:
        if method == "orca/event" and params["event"].get("isError"):
            failed.append(params["event"]["output"])

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = model.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{model.env['PATH']}", "PYTHONPATH": SOURCE}
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python's cache misses an edit of the same length within one second
    command = [sys.executable, "-P", "-m", "orca_daemon", *model.argv("serve")[1:-1], mode]
    async with Client(model.project, command=command, env=env, approve=approve, on_notification=note) as client:
        await client.request("orca/workspace/trust", uri=model.project.as_uri(), trusted=True)
        for steps in _everyday.tasks(port, "wheels").values():
            kept = [
                (name, {k: v for k, v in given.items() if k != "access" or mode == "sandbox"}) for name, given in steps
            ]
            model.play([[each] for each in kept])
            assert (await (await client.new_session()).prompt("Go."))["status"] == "completed"
    assert len(failed) == 3, failed  # the failing test, and the two uses of diff on files that differ
    return {"": len(asked), ".commands": sum(name in ("shell", "process") for name in asked)}


def main() -> None:
    figures = {"calls": float(sum(map(len, _everyday.tasks(0, "").values())))}
    for mode in ("ask", "edit") if SOURCE else ("ask", "edit", "sandbox"):
        for name, decision in ("", "workspace"), ("Once", "once"):
            with rig() as model:
                figures |= {f"{mode}{name}{key}": n for key, n in asyncio.run(count(model, mode, decision)).items()}
    report(figures)


if __name__ == "__main__":
    main()
