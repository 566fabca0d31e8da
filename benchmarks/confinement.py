"""This benchmark measures the milliseconds that the sandbox adds to a command. The figure is the time in the `sandbox`
mode minus the time in the `auto` mode, which also records commands.

Each time runs from the model's last byte to the next request. The model takes 0.3 s to write each call.
"""

import asyncio
import statistics
import time
from pathlib import Path

from _rig import Rig, report, rig
from recording import fill, git

from orca_client import Client

ROUNDS = 4
COMMANDS = 10


async def waits(model: Rig, project: Path, mode: str, command: str) -> list[float]:
    model.play([[("shell", {"command": f"{command} # {number}"})] for number in range(COMMANDS)])
    async with Client(project, command=[*model.argv("serve")[:-1], mode], env=model.env) as client:
        events = [each async for each in (await client.new_session()).stream("Go.") if each["type"] == "tool_result"]
        assert not any(each["isError"] for each in events), events
        assert mode == "auto" or all(each["display"]["access"] != "full" for each in events)
        return model.waits()


async def figures(model: Rig, count: int) -> dict[str, float]:
    fill(project := model.project / str(count), count)
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("A=b\n")
    for arguments in ("init", "-q"), ("add", "-A"), ("commit", "-qm", "all"), ("gc", "-q"):
        git(project, *arguments)
    time.sleep(2)
    model.writing_seconds, found = 0.3, {}
    for name, command in ("looks", "ls package_0"), ("writes", "echo >> package_0/module_0/0.py"):
        times = {mode: list[list[float]]() for mode in ("auto", "sandbox")}
        for _ in range(ROUNDS):
            for mode, each in times.items():
                each.append(await waits(model, project, mode, command))
        for which, part in ("First", slice(1)), ("Later", slice(1, None)):
            plain, confined = (statistics.median(ms for run in each for ms in run[part]) for each in times.values())
            found[f"{name}{which}Ms"] = confined - plain
    return found


if __name__ == "__main__":
    with rig() as made:
        report({f"{n}.{k}": v for n in (500, 5000, 50_000) for k, v in asyncio.run(figures(made, n)).items()})
