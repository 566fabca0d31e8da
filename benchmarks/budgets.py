"""This script fails if a figure is over its budget. It checks only figures that are stable on a noisy machine. `make
budgets` is a step of CI.
"""

import asyncio
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import _scenes as scenes
import dispatch
import dispatch_peers
import real_project
import stalls
import tokens
from _agents import Orca
from _programmer import HABITS
from _rig import Rig, rig
from _sandbox_floor import least_ms
from serving import initialize_ratio

COMMAND = Path(sys.executable).with_name("orca-daemon")
BUDGETS = {
    "prompt bytes": 4200,
    "heavy packages imported by run": 0,
    "peak MiB, with the sandbox's helpers": 78,
    "start / importing asyncio, httpx2 and pydantic": 2.9,
    "initialize / importing asyncio": 2.4,
    "100 reads / start": 0.2,
    "dispatch / gather": 0.5,
    "suspending dispatch / gather": 1.4,
    "dispatch with 100 idle extensions / without": 1.2,
    "first request bytes": 4600,
    "turn with a command / start": 0.3,
    "broken prefixes in three resumed prompts": 0,
    "paid in a long session / with nothing trimmed": 0.65,
    "share of its changes that need an extra read": 0.15,
    "longest stall in a review or a merge / start": 0.25,
    "dispatch with the daemon's extensions / log alone": 4.5,
    "bytes listed for each file of a sweep": 600,
    "listing a sweep / git diff": 4,
    "undoing a sweep / only rewriting its files": 10,
    "start with the shared daemon / without": 0.3,
    "64 confined commands / their bare sandboxes": 2.2,
    "turn 3,000 / an early turn": 1.6,
}
HEAVY = {
    "PIL",
    "genai_prices",
    "mcp",
    "rich",
    "prompt_toolkit",
    "watchfiles",
    "yaml",
    "jinja2",
    "bs4",
    "websockets",
}


def imported(model: Rig) -> list[str]:
    env = {**model.env, "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        model.argv("run", "Go."), cwd=model.project, env=env, capture_output=True, text=True, check=True
    )
    return [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()[1:] if line.startswith("import time")]


def libraries_ms() -> float:
    code = "import asyncio, httpx2; from pydantic import BaseModel"
    began = perf_counter()
    subprocess.run([sys.executable, "-c", f"{code}; import os; os._exit(0)"], check=True)
    return (perf_counter() - began) * 1e3


def long_session(orca: Orca) -> tuple[float, float]:
    """Returns what a long session pays, as a share of what it would pay untrimmed, and its share of extra reads."""
    records = []
    for config in "", "working_set = 10_000_000":
        with rig() as model:
            records.append(tokens.session(orca, model, HABITS["building"], [100] * 3, config=config))
    (_, paid), (_, untrimmed) = map(tokens.bill, records)
    return paid / untrimmed, records[0].counts["extraReads"] / records[0].counts["changes"]


def measure(model: Rig) -> list[float]:
    """Returns the figures in the order of `BUDGETS`. Noise only adds time, so most ratios use the best of several
    tries.
    """
    orca = Orca(COMMAND)
    scenes.write_files(model.project, 100)
    scenes.commit(model)
    sizes = scenes.prompt_bytes(orca, model), len(HEAVY.intersection(imported(model)))
    pairs = [(scenes.start(orca, model), libraries_ms()) for _ in range(15)]
    start, reads = min(ms for ms, _ in pairs), min(scenes.reads(orca, model) for _ in range(5))
    kernel = [asyncio.run(dispatch.compare(150)) for _ in range(3)]
    with rig() as other:
        broken = tokens.broken_prefixes(tokens.session(orca, other, HABITS["building"], [4, 4, 4]).requests)
    stalled = stalls.least(stalls.formatter, 1, 2) | stalls.least(stalls.merge, 1, 2)
    with_extensions = [asyncio.run(dispatch_peers.with_extensions(50)) for _ in range(3)]
    sweep = asyncio.run(real_project.small_sweep())
    with scenes.shared_daemon(orca, model):
        shared_start = min(scenes.start(orca, model) for _ in range(5))
    return [
        *sizes,
        # On a busy machine, more of the helpers that live for a few milliseconds are caught side by side.
        min(scenes.memory(orca, model) for _ in range(7)),
        # If a core's speed varies, the best of several tries favours the shorter job, so these are timed in pairs.
        median(ms / libraries for ms, libraries in pairs),
        min(initialize_ratio(COMMAND, model, 3)["initializeRatio"] for _ in range(2)),
        reads / start,
        *(min(each[name] for each in kernel) for name in ("ratio", "suspendingRatio", "idleExtensionsRatio")),
        scenes.request_bytes(orca, model),
        min(scenes.command_turns(orca, model) for _ in range(2)) / start,
        broken,
        *long_session(orca),
        max(ms for name, ms in stalled.items() if name != "firstPrompt") / start,
        min(each["ratio"] / each["logAloneRatio"] for each in with_extensions),
        sweep["small.listMB"] * 1e6 / sweep["small.files"],
        sweep["small.list"] / sweep["small.gitDiffSeconds"],
        sweep["small.undo"] / sweep["small.leastUndoSeconds"],
        shared_start / start,
        min(scenes.commands(orca, model) for _ in range(2)) / least_ms(scenes.SLEEP, 64),
        asyncio.run(real_project.small_turn_ratio()),
    ]


def main() -> int:
    with rig() as model:
        rows = list(zip(BUDGETS.items(), measure(model), strict=True))
    for (name, budget), figure in rows:
        print(f"{'OVER' if figure > budget else 'ok':5}{name:52}{figure:10,.2f} of {budget:,}")
    return any(figure > budget for (_, budget), figure in rows)


if __name__ == "__main__":
    sys.exit(main())
