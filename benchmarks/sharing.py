"""This benchmark measures what windows gain by sharing one daemon, and whether that daemon leaks. It works only on
Linux.

A window opens a session and runs one prompt, which reads a file and runs a confined command.
"""

import asyncio
import re
import statistics
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path
from time import perf_counter

import _scenes as scenes
from _installs import installed
from _rig import Rig, report, rig
from soak import held

from orca_client import Client

WINDOWS, CONNECTIONS, PROMPT_EVERY = 5, 1000, 10


def window(command: Path, model: Rig, *flags: str) -> Client:
    argv = [str(command), *model.argv("serve", *flags)[1:], "--mode", "sandbox"]
    return Client(model.project, command=argv, env=model.env)


async def work(client: Client, model: Rig) -> None:
    model.play([[("read_file", {"path": "0.py"}), ("shell", {"command": "date +%N > out"})]])
    assert (await (await client.new_session()).prompt("Go."))["status"] == "completed"


def daemon_pid(model: Rig) -> int:
    return int(re.findall(r"\[(\d+)\] Version", (model.home / "daemon.log").read_text())[-1])


def own_mib(pid: int) -> float:
    """Returns the memory of a process and its descendants. A page that several of them use is divided among them."""
    process = Path("/proc", str(pid))
    own = re.search(r"^Pss:\s+(\d+)", (process / "smaps_rollup").read_text(), re.MULTILINE)
    children = [int(each) for task in process.glob("task/*/children") for each in task.read_text().split()]
    return (int(own[1]) if own else 0) / 1024 + sum(map(own_mib, children))


async def memory(command: Path, model: Rig, *flags: str) -> float:
    """Returns the memory of all the processes that serve `WINDOWS` windows, relays included."""
    async with AsyncExitStack() as stack:
        for _ in range(WINDOWS):
            await work(await stack.enter_async_context(window(command, model, *flags)), model)
        children = [
            int(each) for task in Path("/proc/self").glob("task/*/children") for each in task.read_text().split()
        ]
        return sum(map(own_mib, [*children, *([daemon_pid(model)] if flags else [])]))


async def start_ms(command: Path, model: Rig, *flags: str) -> tuple[float, float]:
    """Returns the milliseconds until a new window has its answer to `initialize`, and until it has a session."""
    began = perf_counter()
    async with window(command, model, *flags) as client:
        greeted = perf_counter()
        await client.new_session()
        return (greeted - began) * 1e3, (perf_counter() - began) * 1e3


async def after_connections(command: Path, model: Rig, count: int) -> dict[str, float]:
    """Has `count` windows come and go, and returns what the daemon holds then."""
    for number in range(count):
        async with window(command, model, "--shared") as client:
            await (work(client, model) if number % PROMPT_EVERY == 0 else client.new_session())
    await asyncio.sleep(2)
    return held(daemon_pid(model))


async def measure(command: Path, model: Rig) -> dict[str, float]:
    figures = {"privateMiB": await memory(command, model), "sharedMiB": await memory(command, model, "--shared")}
    figures["memoryRatio"] = figures["sharedMiB"] / figures["privateMiB"]
    rounds = [(*await start_ms(command, model), *await start_ms(command, model, "--shared")) for _ in range(11)]
    names = "privateInitializeMs", "privateSessionMs", "sharedInitializeMs", "sharedSessionMs"
    figures |= dict(zip(names, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    for when, count in ("before", 20), ("after", CONNECTIONS):
        figures |= {f"{name} {when}": each for name, each in (await after_connections(command, model, count)).items()}
    return figures


def main() -> None:
    command = installed()
    with rig(Path.home()) as model:
        scenes.write_files(model.project, 1000)
        scenes.commit(model)
        try:
            report(asyncio.run(measure(command, model)))
        finally:
            subprocess.run([command, "stop"], env=model.env, check=True, capture_output=True)


if __name__ == "__main__":
    main()
