"""This benchmark measures how soon `orca-daemon serve` answers `initialize`, how fast it answers while it is busy, and
how much time the grep tool adds to ripgrep.
"""

import asyncio
import statistics
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from time import perf_counter

from _installs import installed
from _rig import Batch, Rig, report, rig
from _scenes import write_files

from orca_client import Client

GREP: Batch = [("grep", {"pattern": r"needle_\d+"})]


def initialize_ratio(command: Path, model: Rig, rounds: int) -> dict[str, float]:
    """Compares the time that the daemon takes to answer `initialize` with the time that Python takes to import asyncio.
    Each time runs from the start of a process to its first byte of output.
    """
    body = b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}'
    importing = [str(command.with_name("python")), "-u", "-c", "import asyncio; print(); input()"]

    def first_byte(argv: list[str]) -> float:
        began, pipe = perf_counter(), subprocess.PIPE
        with subprocess.Popen(argv, cwd=model.project, env=model.env, stdin=pipe, stdout=pipe, bufsize=0) as child:
            assert child.stdin and child.stdout
            child.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            assert child.stdout.read(1)
            elapsed = (perf_counter() - began) * 1e3
            child.communicate()
        return elapsed

    pairs = [(first_byte([str(command), "serve"]), first_byte(importing)) for _ in range(rounds + 1)][1:]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return {"initializeMs": ours, "asyncioImportMs": theirs, "initializeRatio": ours / theirs}


def write_tree(folder: Path, count: int) -> None:
    text = "".join(f"value_{line} = compute({line}, 'text')\n" for line in range(30))
    for number in range(count):
        if not number % 100:
            (parent := folder / str(number // 10_000) / str(number // 100)).mkdir(parents=True)
        needle = f"needle_{number}\n" if number % 500 == 0 else ""
        (parent / f"{number}.py").write_text(text + needle)


async def busy(client: Client, model: Rig, batch: Batch, rounds: int) -> list[float]:
    """Runs `batch` in `rounds` sessions, and returns the milliseconds that each `orca/status` request took meanwhile.
    The request is sent again 1 ms after each answer.
    """
    times = []
    for _ in range(rounds):
        session = await client.new_session()
        model.play([batch])
        run = asyncio.create_task(session.prompt("Go."))
        while not run.done():
            began = perf_counter()
            await client.status()
            times.append((perf_counter() - began) * 1e3)
            await asyncio.sleep(0.001)
        assert run.result()["status"] == "completed" and len(model.bodies) == 2
        await client.request("orca/session/delete", sessionId=session.id)
    return times


async def grep_ratio(client: Client, model: Rig, rounds: int) -> dict[str, float]:
    """Compares the time of the grep tool with the time of bare ripgrep. Each round starts with an untimed search,
    because the first search after a pause finds the files dropped from the page cache.
    """
    ours, bare = [], []
    ripgrep = partial(
        subprocess.run, ["rg", "-n", r"needle_\d+", "."], cwd=model.project, capture_output=True, check=True
    )
    for _ in range(rounds):
        ripgrep()
        model.play([GREP])
        await (await client.new_session()).prompt("Go.")
        assert b"needle_0" in model.bodies[1]
        ours += model.waits()
        began = perf_counter()
        ripgrep()
        bare.append((perf_counter() - began) * 1e3)
    one, other = statistics.median(ours), statistics.median(bare)
    return {"grepMs": one, "ripgrepMs": other, "grepRatio": one / other}


async def under_load(command: Path, model: Rig, scale: int) -> Mapping[str, float]:
    write_files(model.project, 100 * scale)
    write_tree(model.project / "tree", 50_000 * scale)
    loads: dict[str, tuple[Batch, int]] = {
        "Reads": ([("read_file", {"path": f"{n}.py"}) for n in range(100 * scale)], 40),
        "Grep": (GREP, 10),
        "Output": ([("shell", {"command": f"yes 'a line of some length' | head -c {10**8 * scale}"})], 10),
    }
    argv = [str(command), *model.argv("serve", "--context-window", "2000000")[1:]]
    async with Client(model.project, command=argv, env=model.env) as client:
        figures = await grep_ratio(client, model, 11 if scale == 1 else 3)
        for name, (batch, rounds) in loads.items():
            times = await busy(client, model, batch, rounds if scale == 1 else rounds // 5)
            figures[f"statusP99Ms{name}"] = statistics.quantiles(times, n=100, method="inclusive")[98]
            figures[f"statusWorstMs{name}"] = max(times)
    suffix = "Tenfold" if scale > 1 else ""
    return {name + suffix: value for name, value in figures.items()}


def main() -> None:
    command, figures = installed(), dict[str, float]()
    for scale in (1,) if "--no-tenfold" in sys.argv else (1, 10):
        with rig() as model:
            figures |= initialize_ratio(command, model, 11) if scale == 1 else {}
            figures |= asyncio.run(under_load(command, model, scale))
    report(figures)


if __name__ == "__main__":
    main()
