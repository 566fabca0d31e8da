"""This benchmark measures how long a large input takes, and how long it blocks the daemon's event loop, at the usual
size and at ten times that size.

Each scene has a daemon of its own. Arguments name the scenes to run. The benchmark works only on Linux.
"""

import asyncio
import json
import sys
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from time import perf_counter

from _rig import Batch, report, rig
from _scenes import commit, write_files
from _watched_editor import WatchedEditor, watched_editor
from serving import write_tree

Work = Callable[[], Awaitable[object]]
Scene = Callable[[WatchedEditor, int], Awaitable[Work]]
"""A scene prepares its input, and returns the work to measure. Its second argument multiplies the size of the input."""


async def patch(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to apply one patch that changes 50 files."""
    write_files(editor.model.project, count := 50 * scale)
    await editor.prompt([("read_file", {"path": f"{n}.py"}) for n in range(count)])
    parts = "".join(f"*** Update File: {n}.py\n@@\n-# end of file {n}.\n+# patched\n" for n in range(count))
    return partial(editor.prompt, [("apply_patch", {"input": f"*** Begin Patch\n{parts}*** End Patch"})])


async def notebook(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to read and edit a notebook of 500 cells, each with an output."""
    output = {"output_type": "stream", "name": "stdout", "text": ["a row of output\n"] * 20}
    cell = {"cell_type": "code", "metadata": {}, "execution_count": 1, "outputs": [output]}
    cells = [{**cell, "id": f"c{n}", "source": [f"value_{n} = compute({n})"]} for n in range(500 * scale)]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    (editor.model.project / "a.ipynb").write_text(json.dumps(whole, indent=1))
    edit = {"path": "a.ipynb", "old_text": "compute(7)", "new_text": "work_out(7)"}
    return partial(editor.prompt, [("read_file", {"path": "a.ipynb"})], [("edit_file", edit)])


async def queue(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to queue 100 prompts behind a run, and then to stop the run."""
    may_answer = await held_run(editor)

    async def work() -> None:
        await send(editor, 100 * scale, "queued")
        await editor.orca("session/cancel")
        may_answer.set()

    return work


async def steering(editor: WatchedEditor, scale: int) -> Work:
    """Prepares a run that takes in 100 steering prompts at its next turn."""
    may_answer = await held_run(editor)
    await send(editor, 100 * scale - 1, "steering")

    async def work() -> None:
        last = asyncio.create_task(editor.orca("session/prompt", text="Last."))
        may_answer.set()
        assert (await last)["status"] == "completed"

    return work


async def held_run(editor: WatchedEditor) -> threading.Event:
    """Starts a run, and returns an event. The run's model does not answer until the event is set."""
    may_answer = threading.Event()

    def answer(body: bytes) -> Batch:
        may_answer.wait()
        return []

    editor.model.script = answer
    await editor.orca("session/send", text="Go.")
    await asyncio.sleep(0.5)
    return may_answer


async def send(editor: WatchedEditor, count: int, outcome: str) -> None:
    for number in range(count):
        sent = await editor.orca("session/send", text=f"Task {number}. ".ljust(200, "x"), queue=outcome == "queued")
        assert sent["outcome"] == outcome, sent


async def rules(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to send the first prompt after 50 rules were added to the project."""
    (folder := editor.model.project / ".cursor" / "rules").mkdir(parents=True)
    for number in range(50 * scale):
        (folder / f"{number}.mdc").write_text(f"---\ndescription: Rule {number}.\nglobs: {number}.py\n---\nBe brief.\n")
    write_files(editor.model.project, 1)
    return partial(editor.prompt, [("read_file", {"path": "0.py"})])


async def hooks(editor: WatchedEditor, scale: int) -> Work:
    """Prepares a tool call that has 10 hooks before it."""
    write_files(editor.model.project, 1)
    log = editor.model.home / "hooked"
    rows = (f'[[hooks]]\non = "before_tool"\ncommand = "echo {n} >> {log}"\n' for n in range(10 * scale))
    (editor.model.home / "config.toml").write_text("".join(rows))

    async def work() -> None:
        await editor.prompt([("read_file", {"path": "0.py"})])
        assert len(log.read_text().split()) == 10 * scale

    return work


async def untracked(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to start an isolated session, which copies a project with 1,000 untracked files."""
    write_files(editor.model.project, 1)
    commit(editor.model)
    write_tree(editor.model.project / "tree", 1000 * scale)
    return partial(editor.peer.request, "orca/session/new", {"isolated": True})


async def apply(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to apply an isolated session's changes to 200 files."""
    write_tree(editor.model.project / "tree", 2000 * scale)
    commit(editor.model)
    editor.session = (await editor.peer.request("orca/session/new", {"isolated": True}))["sessionId"]
    await editor.prompt([("shell", {"command": "find tree -name '*0.py' | xargs sed -i s/value_7/seven/"})])
    return partial(editor.orca, "session/apply")


async def plugin(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to add a plugin of 1,000 files."""
    write_tree(folder := editor.model.project / "kit", 1000 * scale)
    schema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
    (folder / "plugin.json").write_text(json.dumps({"$schema": schema, "name": "kit"}))
    return partial(command, editor, "plugin", "add", str(folder))


async def sizes(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to run `sessions --sizes` over 1,000 sessions."""
    log = editor.model.home / "sessions" / f"{editor.session}.jsonl"
    for number in range(1000 * scale):
        log.with_stem(f"{number:016x}").write_bytes(log.read_bytes())
    return partial(command, editor, "sessions", "--sizes")


async def comments(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to write 50 comments, five in each file, and to send them."""
    write_files(editor.model.project, 10 * scale)

    async def work() -> None:
        for number in range(50 * scale):
            place = {"line": number % 5 * 7, "character": 0}
            uri = (editor.model.project / f"{number // 5}.py").as_uri()
            await editor.orca("comment/add", uri=uri, range={"start": place, "end": place}, text="Why this?")
        await editor.orca("comment/send")

    return work


async def code_review(editor: WatchedEditor, scale: int) -> Work:
    """Prepares a review of 200 changed files."""
    write_files(editor.model.project, 200 * scale)
    commit(editor.model)
    for file in editor.model.project.glob("*.py"):
        file.write_text(file.read_text().replace("value_7 ", "seven "))
    return partial(editor.orca, "session/prompt", text="/code-review")


async def draft(editor: WatchedEditor, scale: int) -> Work:
    """Prepares to store a draft of 100,000 characters."""

    async def work() -> None:
        await editor.orca("session/draft", text="A word. " * 12_500 * scale)
        await editor.orca("session/close")

    return work


async def other_rules(editor: WatchedEditor, scale: int) -> Work:
    """Prepares the first call after 200 deny rules were added to Claude Code's settings."""
    (folder := editor.model.project / ".claude").mkdir()
    denied = [f"Bash(tool{number}:*)" if number % 2 else f"Read(./private{number}/**)" for number in range(200 * scale)]
    (folder / "settings.json").write_text(json.dumps({"permissions": {"deny": denied}}))
    write_files(editor.model.project, 1)
    return partial(editor.prompt, [("read_file", {"path": "0.py"})])


async def download(editor: WatchedEditor, scale: int) -> Work:
    """Prepares a confined command that makes 100 requests through the proxy."""
    (editor.model.home / "config.toml").write_text('[sandbox]\nhosts = ["127.0.0.1"]\n')
    await editor.orca("session/configure", mode="sandbox")
    fetch = f"curl -s --noproxy '' -w '%{{http_code}}\\n' '{editor.model.url}/[1-{100 * scale}]'"
    await editor.prompt([("shell", {"command": "touch ready"})])
    return partial(editor.prompt, [("shell", {"command": f"test $({fetch} | grep -c 404) = {100 * scale}"})])


async def command(editor: WatchedEditor, *arguments: str) -> None:
    model = editor.model
    process = await asyncio.create_subprocess_exec(
        model.argv()[0], *arguments, cwd=model.project, env=model.env, stdout=asyncio.subprocess.DEVNULL
    )
    assert await process.wait() == 0


SCENES: list[Scene] = [patch, notebook, queue, steering, rules, hooks, untracked, apply, plugin, sizes]
SCENES += comments, code_review, draft, other_rules, download


async def measured(scene: Scene, scale: int) -> dict[str, float]:
    name = f"{scene.__name__}Tenfold" if scale > 1 else scene.__name__
    with rig() as model:
        async with watched_editor(model) as editor:
            work = await scene(editor, scale)
            async with editor.watching(name):
                began = perf_counter()
                await work()
                taken = perf_counter() - began
    return {f"{name}Ms": taken * 1e3, f"{name}StallMs": editor.stalls[name]}


def main() -> None:
    names, figures = [each for each in sys.argv[1:] if not each.startswith("-")], dict[str, float]()
    for scene in SCENES:
        for scale in (1, 10) if scene.__name__ in names or not names else ():
            figures |= asyncio.run(measured(scene, scale))
    report(figures)


if __name__ == "__main__":
    main()
