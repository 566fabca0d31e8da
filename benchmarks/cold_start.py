"""This benchmark measures the time from the start of `orca-daemon run` to the last byte of its first request. It does
so in a plain project, with skills, and when a session is resumed.
"""

import itertools
import json
import shutil
import statistics
import subprocess
from pathlib import Path
from time import perf_counter

from _installs import installed
from _rig import Rig, report, rig
from _scenes import write_files

ROUNDS = 31
WIDE = "--context-window", "20000000"


def write_skills(project: Path, count: int) -> Path:
    for number in range(count):
        folder = project / ".agents" / "skills" / f"task-{number}"
        folder.mkdir(parents=True)
        description = f"Does task {number}. " + "Use it when the user asks for that kind of work. " * 5
        body = "1. Take the next step, and check what came of it.\n" * 100
        (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\n{body}")
    return project


def write_others(project: Path) -> Path:
    """Writes 200 files in the formats of other agents, and a CLAUDE.md, into `project`, and returns `project`."""
    body = "1. Take the next step, and check what came of it.\n" * 20
    kinds = {".cursor/rules/{}.mdc": "globs: src/**/*.ts", ".claude/agents/{}.md": "tools: Read, Grep"}
    kinds |= {".claude/commands/{}.md": "argument-hint: [what]", ".claude/skills/{}/SKILL.md": "license: MIT"}
    kinds |= {".github/instructions/{}.instructions.md": "applyTo: '**/*.py'"}
    for (name, field), number in itertools.product(kinds.items(), range(40)):
        (path := project / name.format(f"task-{number}")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\ndescription: Does task {number}.\n{field}\n---\n{body}")
    (project / "CLAUDE.md").write_text(body)
    return project


def run(command: Path, model: Rig, project: Path, *flags: str) -> bytes:
    argv = [str(command), *model.argv("run", "Go.", "--json", *WIDE, *flags)[1:]]
    return subprocess.run(argv, cwd=project, env=model.env, capture_output=True, check=True).stdout


def record(command: Path, model: Rig, messages: int) -> Path:
    """Records a session of about `messages` messages over 1,000 turns, and returns the path of its log. Each turn reads
    a new file, since a model that only repeats itself is stopped.
    """
    width = messages // 1000 - 1
    model.play([[("read_file", {"path": f"{n + k}.py", "limit": 10}) for k in range(width)] for n in range(999)])
    end = json.loads(run(command, model, model.project, "--max-turns", "1000").splitlines()[-1])
    model.play([])
    return model.home / "sessions" / f"{end['sessionId']}.jsonl"


def main() -> None:
    command = installed()
    with rig() as model:
        write_files(bare := model.project, 1020)
        skilled = {count: write_skills(bare.with_name(f"skills{count}"), count) for count in (64, 640)}
        others = write_others(bare.with_name("others"))
        for project in bare, skilled[64], others:
            run(command, model, project)
        added = len(model.bodies[1]) - len(model.bodies[0])
        assert added, "the skills were not loaded"
        logs = {count: record(command, model, count) for count in (2000, 20_000)}
        stored = {path: path.read_bytes() for path in logs.values()}

        def probe(project: Path, *flags: str) -> float:
            for path, data in stored.items():
                path.write_bytes(data)
            model.play([])
            began = perf_counter()
            run(command, model, project, *flags)
            return (model.asked_at[0] - began) * 1e3

        def one_round() -> dict[str, float]:
            times = {"empty": probe(bare)} | {f"skills{count}": probe(path) for count, path in skilled.items()}
            times |= {f"resume{count}": probe(bare, "--resume", path.stem) for count, path in logs.items()}
            times["others200"] = probe(others)
            shutil.copytree(model.home / "cache", kept := model.home / "kept")
            shutil.rmtree(model.home / "cache")
            times["skills64Uncached"] = probe(skilled[64])
            times["others200Uncached"] = probe(others)
            shutil.rmtree(model.home / "cache")
            kept.rename(model.home / "cache")
            return times

        rounds = [one_round() for _ in range(ROUNDS)]
    ratios = {f"{k}Ratio": statistics.median(each[k] / each["empty"] for each in rounds) for k in list(rounds[0])[1:]}
    report({"emptyMs": statistics.median(each["empty"] for each in rounds), **ratios, "skills64RequestBytes": added})


if __name__ == "__main__":
    main()
