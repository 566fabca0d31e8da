"""This benchmark measures the time that recording adds to a command, as a multiple of one `git status` in the same
repository. It also measures how much recording stores.

The time runs from the model's last byte to the next request, minus the time for the same command in the same folder
without recording. The model takes either a second or no time to write each call.
"""

import asyncio
import os
import statistics
import subprocess
import time
from pathlib import Path

from _rig import Rig, report, rig

from orca_client import Client

ROUNDS = 5
COMMANDS = 6
WHO = "-c", "user.name=b", "-c", "user.email=b@example.invalid", "-c", "gc.auto=0"


def fill(project: Path, count: int) -> None:
    for number in range(count):
        if number % 50 == 0:
            (folder := project / f"package_{number // 1000}" / f"module_{number}").mkdir(parents=True)
        (folder / f"{number}.py").write_text(f"value = {number}\n" * 100)


def git(project: Path, *arguments: str) -> float:
    """Runs git in `project`, and returns the milliseconds that git took."""
    began = time.perf_counter()
    subprocess.run(["git", *WHO, *arguments], cwd=project, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - began) * 1e3


async def session(model: Rig, project: Path, commands: list[str], is_recorded: bool) -> tuple[list[float], int]:
    """Runs `commands` in a new session, and undoes their changes. Returns the milliseconds for each command, and the
    bytes that were stored before the undo.
    """
    model.play([[("shell", {"command": each})] for each in commands])
    env = model.env if is_recorded else model.env | {"HOME": str(project)}
    async with Client(project, command=model.argv("serve"), env=env) as client:
        made = await client.new_session()
        assert (await made.prompt("Go."))["status"] == "completed"
        waits = model.waits()
        stored = [*model.home.glob("snapshots/**/*"), *model.home.glob(f"sessions/{made.id}/journal/**/*")]
        size = sum(each.stat().st_size for each in stored if each.is_file())
        await client.request("orca/review/undo", sessionId=made.id)
    return waits, size


async def added(model: Rig, project: Path, commands: list[str], is_under_git: bool = True) -> tuple[float, float, int]:
    """Returns the milliseconds that recording adds to the first command and to a later command, and the bytes that
    recording stores.
    """
    times: dict[bool, list[list[float]]] = {True: [], False: []}
    for _ in range(ROUNDS):
        for is_recorded in False, True:
            if is_under_git:
                git(project, "checkout", "-q", ".")
                os.utime(project / ".git/index", (soon := time.time() + 2, soon))
            waits, size = await session(model, project, commands, is_recorded)
            times[is_recorded].append(waits)
    first, later = (
        [statistics.median(ms for waits in times[side] for ms in waits[part]) for side in (True, False)]
        for part in (slice(1), slice(1, None))
    )
    return first[0] - first[1], later[0] - later[1], size


async def figures(model: Rig, count: int) -> dict[str, float]:
    fill(project := model.project / str(count), count)
    edits = [f"echo {n} >> package_0/module_0/{n}.py" for n in range(COMMANDS)]
    copy_ms, _, copied = await added(model, project, edits[:2], is_under_git=False)
    for arguments in ("init", "-q"), ("add", "-A"), ("commit", "-qm", "all"), ("gc", "-q"):
        git(project, *arguments)
    await asyncio.sleep(2)
    status = statistics.median(git(project, "status", "--porcelain") for _ in range(15))
    found = {"gitStatusMs": status, "withoutGitFirstMs": copy_ms, "withoutGitStoredMB": copied / 1e6}
    for name, seconds in ("", 1.0), ("InstantModel", 0.0):
        model.writing_seconds = seconds
        first, later, stored = await added(model, project, edits)
        found |= {f"first{name}Ratio": first / status, f"later{name}Ratio": later / status}
    model.writing_seconds = 1.0
    found["changesNothingRatio"] = (await added(model, project, ["bash /dev/null"] * 3))[1] / status
    found["onlyLooksMs"] = (await added(model, project, ["ls package_0"] * 3))[1]
    model.writing_seconds = 0.0
    return found | {"storedKB": stored / 1e3}


if __name__ == "__main__":
    with rig() as made:
        report({f"{n}.{k}": v for n in (5000, 50_000) for k, v in asyncio.run(figures(made, n)).items()})
