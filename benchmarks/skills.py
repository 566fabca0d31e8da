"""What 64 skills add to a cold start, and to the first request."""

import shutil
import statistics
import subprocess
from pathlib import Path
from time import perf_counter

from _rig import Rig, report, rig

SKILLS = 64
PAIRS = 31


def start(model: Rig, project: Path) -> float:
    """Returns the milliseconds from the start of the process to its first request."""
    model.asked_at.clear()
    model.bodies.clear()
    env = {**model.env, "HOME": str(model.home)}  # without the skills of whoever runs this
    began = perf_counter()
    subprocess.run(model.argv("run", "Go.", "--json"), cwd=project, env=env, stdout=subprocess.DEVNULL, check=True)
    return (model.asked_at[0] - began) * 1e3


def write_skills(project: Path) -> None:
    for number in range(SKILLS):
        folder = project / ".agents" / "skills" / f"task-{number}"
        folder.mkdir(parents=True)
        description = f"Does task {number}. " + "Use it when the user asks for that kind of work. " * 5
        body = "1. Take the next step, and check what came of it.\n" * 100
        (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\n{body}")


def main() -> None:
    with rig() as model:
        bare, skilled = model.project, model.project.with_name("skilled")
        write_skills(skilled)
        sizes = []
        for project in bare, skilled:
            start(model, project)
            sizes.append(len(model.bodies[0]))
        if sizes[0] == sizes[1]:
            raise SystemExit("The skills were not loaded.")
        pairs = [(start(model, bare), start(model, skilled)) for _ in range(PAIRS)]
        uncached = []
        for _ in range(7):
            shutil.rmtree(model.home / "cache")
            uncached.append(start(model, skilled) / start(model, bare))
        report(
            {
                "coldStartMs": statistics.median(without for without, _ in pairs),
                "skills64Ratio": statistics.median(loaded / without for without, loaded in pairs),
                "skills64UncachedRatio": statistics.median(uncached),
                "skills64RequestBytes": sizes[1] - sizes[0],
            }
        )


if __name__ == "__main__":
    main()
