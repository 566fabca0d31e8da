"""This benchmark makes 1,000 runs over 20 sessions of one daemon, and measures the resources that the daemon holds
along the way. It works only on Linux.

Each run reads, edits, searches and starts a command in the sandbox. The command writes a file, and its output is
stored. Then the sessions are closed, and 20 new sessions take another 1,000 runs, twice.
"""

import asyncio
import os
from pathlib import Path

from _rig import Rig, report, rig

from orca_client import Client, Session

SESSIONS, RUNS, ROUNDS = 20, 1000, 3


def held(pid: int) -> dict[str, float]:
    process = Path("/proc", str(pid))
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    descriptors = [each.read_text() for each in (process / "fdinfo").iterdir()]
    return {
        "MiB": int(status["VmRSS"].split()[0]) / 1024,
        "descriptors": len(descriptors),
        "threads": int(status["Threads"]),
        "watches": sum(each.count("inotify wd:") for each in descriptors),
        "children": sum(len(each.read_text().split()) for each in process.glob("task/*/children")),
    }


async def idle_ms(pid: int, seconds: int = 20) -> float:
    """Returns the milliseconds of CPU time for each minute that all the threads of an idle process use. It waits for
    `seconds`, and then measures for as long again.
    """

    def used() -> float:
        return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6

    await asyncio.sleep(seconds)
    before = used()
    await asyncio.sleep(seconds)
    return (used() - before) * 60 / seconds


async def one_run(model: Rig, session: Session, number: int) -> None:
    path = f"{number % SESSIONS}/a.py"
    edit = {"path": path, "old_text": f"x = {number // SESSIONS}\n", "new_text": f"x = {number // SESSIONS + 1}\n"}
    size = 30_000_000 if number % 40 == 0 else 100
    model.play(
        [
            [("read_file", {"path": path}), ("grep", {"pattern": "x =", "path": path})],
            [
                ("edit_file", edit),
                ("shell", {"command": f"yes 'a line of some length' | head -c {size}; date +%N > out"}),
            ],
        ]
    )
    events = [event async for event in session.stream("Go.")]
    assert events[-1].get("status") == "completed" and not any(event.get("isError") for event in events), events


async def soak(model: Rig) -> dict[str, float]:
    figures: dict[str, float] = {}
    async with Client(model.project, command=[*model.argv("serve"), "--mode", "sandbox"], env=model.env) as client:
        (pid,) = map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())
        for first in range(0, ROUNDS * RUNS, RUNS):
            sessions = [await client.new_session() for _ in range(SESSIONS)]
            for number in range(first, first + RUNS):
                await one_run(model, sessions[number % SESSIONS], number)
                if number + 1 in (100, RUNS):
                    await asyncio.sleep(2)  # some resources are released a moment after a run ends
                    figures |= {f"{name}After{number + 1}": value for name, value in held(pid).items()}
            if not first:
                figures["idleCpuMsPerMinute"] = await idle_ms(pid)
            for session in sessions:
                await client.request("orca/session/close", sessionId=session.id)
            await asyncio.sleep(2)
            figures |= {f"{name}AfterClosing{first + RUNS}": value for name, value in held(pid).items()}
    for name, pattern in (("transcriptsMB", "*.jsonl"), ("outputsMB", "*/outputs/*")):
        figures[name] = sum(path.stat().st_size for path in (model.home / "sessions").glob(pattern)) / 1e6
    return dict(sorted(figures.items(), key=lambda item: item[0].partition("After")[0]))


if __name__ == "__main__":
    with rig() as scripted:
        for folder in range(SESSIONS):
            (scripted.project / str(folder)).mkdir()
            (scripted.project / str(folder) / "a.py").write_text("x = 0\n" + "pass\n" * 50)
        report(asyncio.run(soak(scripted)))
