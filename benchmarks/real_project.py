"""This benchmark times sweeping changes in Django's source, beside git, and turns in a very long session.

Django gets 3,000 untracked and 20,000 ignored files. Commands are confined and traced. For each step there are its
seconds and the longest stall of the event loop in milliseconds. Arguments name the scenes to run. It works only on
Linux.
"""

import asyncio
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

from _installs import editors
from _rig import Rig, report, rig
from _scenes import commit, settle, write_files
from _watched_editor import WatchedEditor, watched_editor
from serving import write_tree

from harness import atomic

Figures = dict[str, float]

FORMAT = (
    f"""{Path(sys.executable).with_name("ruff")} format -q --no-cache --config "format.quote-style='single'" . || :"""
)


def write_django(model: Rig) -> None:
    shutil.copytree(editors.source_of("django==5.2.20"), model.project, dirs_exist_ok=True)
    (model.project / ".gitignore").write_text("ignored\n")
    (model.project / "ruff.toml").write_text('exclude = ["untracked"]\n')
    commit(model)
    write_tree(model.project / "untracked", 3000)
    write_tree(model.project / "ignored", 20_000)
    settle(model)


def seconds_of(model: Rig, command: str) -> float:
    began = perf_counter()
    subprocess.run(command, shell=True, cwd=model.project, env=model.env, check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - began


def least_undo_seconds(model: Rig, names: list[str]) -> float:
    """Returns how long it takes only to keep a copy of each file for a redo, and to replace the file durably."""
    (kept := model.home.with_name("kept")).mkdir()

    def restore(number: int, name: str) -> None:
        (kept / str(number)).write_bytes(data := (model.project / name).read_bytes())
        atomic.write(model.project / name, data, os.stat(model.project / name).st_mode, durable=True)

    began = perf_counter()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(restore, itertools.count(), names))
    return perf_counter() - began


async def sweep(editor: WatchedEditor, name: str, command: str) -> Figures:
    """Runs `command`, lists its changes as our clients do, prompts again, and undoes it. Git does the same first."""
    model = editor.model
    figures = {f"{name}.bareSeconds": seconds_of(model, command)}
    figures[f"{name}.gitDiffSeconds"] = seconds_of(model, "git diff")
    changed = subprocess.check_output(["git", "diff", "--name-only", "-z"], cwd=model.project, env=model.env, text=True)
    figures[f"{name}.gitCheckoutSeconds"] = seconds_of(model, "git checkout -q .")
    figures[f"{name}.leastUndoSeconds"] = least_undo_seconds(model, changed.split("\0")[:-1])
    seconds_of(model, "git clean -fdq -e untracked")
    settle(model)
    async with editor.watching(f"{name}.run"):
        await editor.prompt([("shell", {"command": command})])
    async with editor.watching(f"{name}.list"):
        listed = await editor.orca("review/list", diffs=True, all=True, summary=True)
    figures[f"{name}.files"] = len({each["uri"] for each in listed["changes"]})
    figures[f"{name}.listMB"] = len(json.dumps(listed, separators=(",", ":"))) / 1e6
    async with editor.watching(f"{name}.nextPrompt"):
        await editor.prompt([("read_file", {"path": "README.rst"})])
    async with editor.watching(f"{name}.undo"):
        assert not (await editor.orca("review/undo"))["conflicts"]
    seconds_of(model, "git diff --quiet")
    return figures


async def small_sweep() -> Figures:
    """Returns the figures of a sweep over 600 generated files, which is quick enough for `make budgets`."""
    with rig() as model:
        write_tree(model.project / "tree", 600)
        (model.project / "README.rst").write_text("Read me.\n")
        commit(model)
        async with watched_editor(model, "--mode", "sandbox") as editor:
            figures = await sweep(editor, "small", "find tree -name '*.py' | xargs sed -i '2~2 s/text/word/'")
    return figures | editor.seconds


async def formatting(editor: WatchedEditor) -> Figures:
    return await sweep(editor, "format", FORMAT)


async def moving(editor: WatchedEditor) -> Figures:
    return await sweep(editor, "move", "mv tests checks")


async def deleting(editor: WatchedEditor) -> Figures:
    return await sweep(editor, "delete", "rm -r django")


async def commands(editor: WatchedEditor) -> Figures:
    """Times a turn with one command that writes a file, once the project has 100,000 files more, in 10,000 folders."""
    for number in range(10_000):
        (folder := editor.model.project / f"more/{number // 100}/{number}").mkdir(parents=True)
        write_files(folder, 10)
    await editor.prompt([("shell", {"command": "echo > out.txt"})])
    await asyncio.sleep(3)
    async with editor.watching("commands.twenty"):
        await editor.prompt(*([("shell", {"command": f"echo {number} > out.txt"})] for number in range(20)))
    return {"commands.turnMs": statistics.median(editor.model.waits())}


async def turn_times(editor: WatchedEditor, prompts: int) -> list[float]:
    """Runs prompts of 100 turns each, and returns the mean milliseconds of a turn in each prompt."""
    write_files(editor.model.project, 50)
    turns = []
    for prompt in range(prompts):
        await editor.prompt(*([("read_file", {"path": f"{(prompt + n) % 50}.py"})] for n in range(99)))
        turns.append(statistics.mean(editor.model.waits()))
    return turns


async def small_turn_ratio() -> float:
    """Compares the best late turns of 3,000 with the best early ones, which is quick enough for `make budgets`."""
    with rig() as model:
        async with watched_editor(model, "--mode", "sandbox") as editor:
            turns = await turn_times(editor, 30)
    return min(turns[-10:]) / min(turns[5:15])


async def long_session(editor: WatchedEditor) -> Figures:
    """Compares the mean of the last 500 of 10,000 turns with that of the 500 from the 100th on, and then reopens and
    rewinds the session.
    """
    turns = await turn_times(editor, 100)
    early, late = statistics.mean(turns[1:6]), statistics.mean(turns[-5:])
    await editor.orca("session/close")
    async with editor.watching("long.reopen"):
        assert (await editor.orca("session/open", summary=True))["events"]
    async with editor.watching("long.nextPrompt"):
        await editor.prompt()
    async with editor.watching("long.rewind"):
        await editor.orca("session/rewind", keepPrompts=99, undoFiles=True)
    return {"long.earlyTurnMs": early, "long.lateTurnMs": late, "long.turnRatio": late / early}


async def measured(scene: Callable[[WatchedEditor], Awaitable[Figures]]) -> Figures:
    with rig() as model:
        if scene is not long_session:
            write_django(model)
        async with watched_editor(model, "--mode", "sandbox") as editor:
            figures = await scene(editor)
            status = Path(f"/proc/{editor.process_id}/status").read_text()
    figures[f"{scene.__name__}.peakMiB"] = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    for name in editor.seconds.keys() - {"firstPrompt"}:
        figures |= {f"{name}.seconds": editor.seconds[name], f"{name}.stallMs": editor.stalls[name]}
    return figures


def main() -> None:
    names, figures = [each for each in sys.argv[1:] if not each.startswith("-")], Figures()
    for scene in formatting, moving, deleting, commands, long_session:
        if scene.__name__ in names or not names:
            figures |= asyncio.run(measured(scene))
    report(dict(sorted(figures.items())))


if __name__ == "__main__":
    main()
