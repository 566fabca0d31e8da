"""The scripted runs that any agent can be put through. Each checks that the work was really done. Linux only."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from _agents import Contender, Job
from _rig import Batch, Rig

SLEEP = "sleep 0.2; echo slept-$((6*7))"


def write_files(project: Path, count: int) -> None:
    for number in range(count):
        lines = (f"value_{line} = compute({line}, 'text')\n" for line in range(40))
        (project / f"{number}.py").write_text("".join(lines) + f"# end of file {number}.\n")


def start(agent: Contender, model: Rig) -> float:
    """Milliseconds to the first request."""
    began = _run(agent, model, [])
    return (model.asked_at[0] - began) * 1e3


def prompt_bytes(agent: Contender, model: Rig) -> float:
    """The system prompt and the tools, as compact JSON."""
    _run(agent, model, [])
    first = json.loads(model.bodies[0])
    return sum(len(json.dumps(part, separators=(",", ":"))) for part in (first["messages"][:1], first["tools"]))


def memory(agent: Contender, model: Rig) -> float:
    """The peak MiB of the agent and of each helper process, added up, after 100 reads and two commands."""
    peaks = "for p in $PPID $(ps -o pid= --ppid $PPID); do [ $p = $$ ] || grep -s VmHWM /proc/$p/status; done; true"
    commands: list[Batch] = [[(agent.shell, {"command": command})] for command in ("seq 100000", peaks)]
    _run(agent, model, [_reads(agent, range(100)), *commands])
    words = _results(model)[-1].split()
    assert words[0] == "VmHWM:", words
    return sum(map(int, words[1::3])) / 1024


def reads(agent: Contender, model: Rig, count: int = 100) -> float:
    """Milliseconds from the answer that asks for them to the next request."""
    _run(agent, model, [_reads(agent, range(count))])
    _expect(model, [f"# end of file {number}." for number in range(count)])
    return model.waits()[0]


def turns(agent: Contender, model: Rig, count: int = 50) -> float:
    """The same, as the mean of turns with one read each."""
    _run(agent, model, [_reads(agent, [number]) for number in range(count)])
    _expect(model, [f"# end of file {number}." for number in range(count)])
    return statistics.mean(model.waits())


def commands(agent: Contender, model: Rig, count: int = 64) -> float:
    _run(agent, model, [[(agent.shell, {"command": f"{SLEEP} {number}."}) for number in range(count)]])
    _expect(model, [f"slept-42 {number}." for number in range(count)])
    return model.waits()[0]


def bare_commands(count: int = 64) -> float:
    began = perf_counter()
    for child in [subprocess.Popen(["bash", "-c", f"{SLEEP} {n}."], stdout=subprocess.PIPE) for n in range(count)]:
        child.communicate()
    return (perf_counter() - began) * 1e3


def _reads(agent: Contender, numbers: Sequence[int]) -> Batch:
    return [(agent.read, {"path": f"{number}.py"}) for number in numbers]


def _run(agent: Contender, model: Rig, batches: Sequence[Batch]) -> float:
    """Returns when it was started."""
    model.play(batches)
    argv, env = agent.launch(Job("Go.", model.url, model.home.with_name(agent.name)))
    quiet, began = subprocess.DEVNULL, perf_counter()
    subprocess.run(argv, cwd=model.project, env=env, stdin=quiet, stdout=quiet, stderr=quiet, check=True, timeout=300)
    assert len(model.bodies) == len(batches) + 1, f"{agent.name} made {len(model.bodies)} requests"
    return began


def _results(model: Rig) -> list[str]:
    return [each["content"] for each in json.loads(model.bodies[-1])["messages"] if each["role"] == "tool"]


def _expect(model: Rig, endings: Sequence[str]) -> None:
    for result, ending in zip(_results(model), endings, strict=True):
        assert ending in result, result
