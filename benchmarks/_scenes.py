"""This module has the scripted runs that any agent can be put through. Each run checks that the agent really did the
work. The module works only on Linux.
"""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from _agents import Contender, Job, Orca
from _rig import Batch, Rig

SLEEP = "sleep 0.2; echo slept-$((6*7))"


def write_files(project: Path, count: int) -> None:
    for number in range(count):
        lines = (f"value_{line} = compute({line}, 'text')\n" for line in range(40))
        (project / f"{number}.py").write_text("".join(lines) + f"# end of file {number}.\n")


def commit(model: Rig) -> None:
    """Makes the project a git repository with all its files committed."""
    script = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm a"
    subprocess.run(script, shell=True, cwd=model.project, env=model.env, check=True)


def settle(model: Rig) -> None:
    """Waits and refreshes git's index, so that a new repository behaves as if it had been in use for a while. Otherwise
    git would read every file that is as new as the index.
    """
    time.sleep(2)
    subprocess.run(["git", "status"], cwd=model.project, env=model.env, check=True, capture_output=True)


@contextmanager
def shared_daemon(orca: Orca, model: Rig) -> Iterator[None]:
    """Keeps a shared daemon running, with no window and no project open."""
    argv, env = orca.launch(Job("Go.", model.url, model.home.with_name(orca.name)))
    options: dict[str, Any] = {"cwd": model.project, "env": env, "check": True, "capture_output": True}
    model.play([])
    subprocess.run([*argv, "--detach"], **options)
    time.sleep(2)
    try:
        yield
    finally:
        subprocess.run([orca.program, "stop"], **options)


def start(agent: Contender, model: Rig) -> float:
    """Returns the milliseconds from starting the agent to its first request."""
    began = _run(agent, model, [])
    return (model.asked_at[0] - began) * 1e3


def prompt_bytes(agent: Contender, model: Rig) -> float:
    """Returns the size in bytes of the agent's system prompt and tools, as compact JSON."""
    _run(agent, model, [])
    first = json.loads(model.bodies[0])
    return sum(len(json.dumps(part, separators=(",", ":"))) for part in (first["messages"][:1], first["tools"]))


def request_bytes(agent: Contender, model: Rig) -> float:
    """Returns the size in bytes of the agent's whole first request."""
    _run(agent, model, [])
    return len(model.bodies[0])


def memory(agent: Contender, model: Rig) -> float:
    """Returns the sum of the peak memory, in MiB, of the agent and its helper processes, over 100 reads and two
    commands.

    An agent with no tool for reading makes no reads.
    """
    batches = [_reads(agent, range(100))] if agent.read else []
    batches += [[agent.command(c)] for c in ("seq 100000", SLEEP)]
    peak, before = 0, dict[int, int]()
    with _started(agent, model, batches) as (process, _):
        while process.poll() is None:
            # A child counts only from the second sample that has it, since in the first it may be a mere fork.
            now = _peaks(process.pid)
            peak, before = max(peak, sum(min(kib, before.get(pid, 0)) for pid, kib in now.items())), now
            time.sleep(0.01)
    assert "slept-42" in _results(model)[-1]
    return peak / 1024


def _peaks(pid: int) -> dict[int, int]:
    """Returns the peak memory in KiB of a process and of each of its descendants, by process id. The shell commands
    that the agent runs count as zero.
    """
    try:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        children = [int(n) for each in Path(f"/proc/{pid}/task").glob("*/children") for n in each.read_text().split()]
    except OSError:
        return {}
    is_counted = status["Name"].strip() not in ("bash", "sh", "seq", "sleep")
    found = {pid: int(status.get("VmHWM", "0").split()[0]) if is_counted else 0}
    return found | {each: kib for child in children for each, kib in _peaks(child).items()}


def reads(agent: Contender, model: Rig, count: int = 100) -> float:
    """Returns the milliseconds from an answer that asks for `count` reads to the agent's next request."""
    _run(agent, model, [_reads(agent, range(count))])
    _expect(model, [f"# end of file {number}." for number in range(count)])
    return model.waits()[0]


def turns(agent: Contender, model: Rig, count: int = 50) -> float:
    """Returns the mean milliseconds from an answer to the next request, over `count` turns with one read each."""
    _run(agent, model, [_reads(agent, [number]) for number in range(count)])
    _expect(model, [f"# end of file {number}." for number in range(count)])
    return statistics.mean(model.waits())


def command_turns(agent: Contender, model: Rig, count: int = 20) -> float:
    """Returns the mean milliseconds from an answer to the next request, over `count` turns that each run one command.
    The command writes a file.
    """
    _run(agent, model, [[agent.command(f"echo $$ $RANDOM > out.txt; echo ran-$((6*7)) {n}.")] for n in range(count)])
    _expect(model, [f"ran-42 {number}." for number in range(count)])
    return statistics.mean(model.waits())


def commands(agent: Contender, model: Rig, count: int = 64) -> float:
    _run(agent, model, [[agent.command(f"{SLEEP} {number}.", parallel=True) for number in range(count)]])
    _expect(model, [f"slept-42 {number}." for number in range(count)])
    return model.waits()[0]


def _reads(agent: Contender, numbers: Sequence[int]) -> Batch:
    return [(agent.read, {"path": f"{number}.py"}) for number in numbers]


def _run(agent: Contender, model: Rig, batches: Sequence[Batch]) -> float:
    """Runs the agent through `batches` to its end, and returns the `perf_counter` time at which the agent was
    started.
    """
    with _started(agent, model, batches) as (process, began):
        process.wait(300)
    return began


@contextmanager
def _started(agent: Contender, model: Rig, batches: Sequence[Batch]) -> Iterator[tuple[subprocess.Popen[bytes], float]]:
    model.play(batches)
    argv, env = agent.launch(Job("Go.", model.url, model.home.with_name(agent.name)))
    quiet, began = subprocess.DEVNULL, perf_counter()
    with subprocess.Popen(argv, cwd=model.project, env=env, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield process, began
        finally:
            process.kill()
    assert (process.returncode, len(model.bodies)) == (0, len(batches) + 1), f"{agent.name} did not finish"


def _results(model: Rig) -> list[str]:
    """Returns each call's result as it was first sent. A later request may have trimmed it from the context."""
    results = dict[str, str]()
    for request in map(json.loads, model.bodies):
        for each in request.get("input") or request["messages"]:
            if each.get("type") == "function_call_output":
                results.setdefault(each["call_id"], str(each["output"]))
            elif each.get("role") == "tool":
                results.setdefault(each["tool_call_id"], each["content"])
    return list(results.values())


def _expect(model: Rig, endings: Sequence[str]) -> None:
    for result, ending in zip(_results(model), endings, strict=True):
        assert ending in result, result
