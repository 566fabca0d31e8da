"""This times `orca-daemon run` and Codex by turns, each in its sandbox, in a repository of 5,000 files, and then of
100,000.

The benchmark also compares the start of Codex with that of `_floor.py`, the smallest agent on our libraries, and with
that of a `run` that joins the shared daemon.
"""

import argparse
from functools import partial
from pathlib import Path

import _scenes as scenes
from _agents import Codex, Floor, Orca
from _installs import isolate
from _rig import report, rig
from _sandbox_floor import least_ms
from serving import write_tree
from versus_pi import Scene, compare

SCENES: dict[str, Scene] = {
    "start": scenes.start,
    "commandTurn": scenes.command_turns,
    "memory": scenes.memory,
    "firstRequest": scenes.request_bytes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", action="store_true")
    options, orca, codex, figures = parser.parse_args(), Orca(), Codex(), dict[str, float]()
    isolate()
    with rig(Path.home()) as model:  # Codex refuses a home in the temporary folder
        scenes.write_files(model.project, 100)
        write_tree(model.project / "tree", 4900)
        scenes.commit(model)
        scenes.settle(model)
        for agent in orca, codex:
            scenes.memory(agent, model)  # fills the caches of each
        for name, scene in SCENES.items():
            figures |= compare(name, partial(scene, orca, model), partial(scene, codex, model), options.rounds)
        floor = partial(scenes.start, Floor(orca), model)
        figures |= compare("startFloor", floor, partial(scenes.start, codex, model), options.rounds)
        for name, is_built_once in ("commandFloor", False), ("commandFloorBuiltOnce", True):
            floor = partial(least_ms, "echo > out.txt", is_built_once=is_built_once)
            figures |= compare(name, floor, partial(scenes.command_turns, codex, model), 3)
        with scenes.shared_daemon(orca, model):
            ours, theirs = (partial(scenes.start, agent, model) for agent in (orca, codex))
            figures |= compare("startShared", ours, theirs, options.rounds)
        write_tree(model.project / "more", 95_000)
        scenes.commit(model)
        scenes.settle(model)
        ours, theirs = (partial(scenes.command_turns, agent, model) for agent in (orca, codex))
        figures |= compare("commandTurnAt100000", ours, theirs, 3)
    report(figures)


if __name__ == "__main__":
    main()
