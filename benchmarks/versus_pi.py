"""This times `orca-daemon run` and Pi by turns, with one scripted model. `--chart FILE` also draws the result."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import _scenes as scenes
from _agents import Contender, Floor, Orca, Pi
from _chart import Bar, chart
from _installs import isolate
from _rig import Rig, report, rig
from _sandbox_floor import least_ms

Scene = Callable[[Contender, Rig], float]

USUAL: dict[str, tuple[Scene, str, str, float]] = {
    "start": (scenes.start, "Start to first request", "ms", 0.79),
    "memory": (scenes.memory, "Peak memory", "MiB", 0.5),
    "reads": (scenes.reads, "100 reads in one turn", "ms", 0.35),
    "turn": (scenes.turns, "Overhead per turn", "ms", 0.35),
    "commands": (scenes.commands, "64 commands of 0.2 s", "ms", 1.0),
    "prompt": (scenes.prompt_bytes, "System prompt and tools", "B", 0.8),
}
"""Each of these scenes has its title in the chart, its unit, and the target for Orca's figure as a share of Pi's."""
TENFOLD: dict[str, Scene] = {
    "reads1000": partial(scenes.reads, count=1000),
    "turn500": partial(scenes.turns, count=500),
    "commands640": partial(scenes.commands, count=640),
}


def compare(name: str, ours: Callable[[], float], theirs: Callable[[], float], rounds: int) -> dict[str, float]:
    """Returns the medians of two measurements, and their ratio. The two take turns at going first."""
    pairs = [(ours(), theirs()) if number % 2 else (theirs(), ours())[::-1] for number in range(rounds)]
    one, other = map(statistics.median, zip(*pairs, strict=True))
    return {name: one, f"{name}Other": other, f"{name}Ratio": one / other}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--no-tenfold", action="store_true")
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--json", action="store_true")
    options, orca, pi, figures = parser.parse_args(), Orca(), Pi(), dict[str, float]()
    isolate()
    with rig() as model:
        scenes.write_files(model.project, 1000)
        scenes.commit(model)
        scenes.settle(model)
        for agent in orca, pi:
            scenes.memory(agent, model)  # fills the caches of each
        plan = [(name, row[0], options.rounds) for name, row in USUAL.items()]
        plan += [(name, scene, 3) for name, scene in TENFOLD.items() if not options.no_tenfold]
        for name, scene, rounds in plan:
            figures |= compare(name, partial(scene, orca, model), partial(scene, pi, model), rounds)
        for name in "start", "reads", "turn":
            floor, theirs = (partial(USUAL[name][0], agent, model) for agent in (Floor(orca), pi))
            figures |= compare(f"{name}Floor", floor, theirs, options.rounds)
        unconfined = partial(scenes.commands, Orca(orca.program, "auto"), model)
        figures |= compare("commandsUnconfined", unconfined, partial(scenes.commands, pi, model), options.rounds)
        for name, is_built_once in ("commandsFloor", False), ("commandsFloorBuiltOnce", True):
            floor = partial(least_ms, scenes.SLEEP, 64, is_built_once=is_built_once)
            figures |= compare(name, floor, partial(scenes.commands, pi, model), 3)
    report(figures)
    if options.chart:
        bars = [Bar(title, unit, figures[k], figures[f"{k}Other"], goal) for k, (_, title, unit, goal) in USUAL.items()]
        options.chart.write_text(chart(bars))


if __name__ == "__main__":
    main()
