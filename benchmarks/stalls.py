"""This benchmark measures the longest time, in milliseconds, for which large work blocks the event loop that handles
keystrokes.

Each scene has a daemon of its own, at the usual size and at ten times that size. A figure is the least of three tries,
since a busy machine only adds time. Arguments name the scenes to run. The benchmark works only on Linux.
"""

import asyncio
import base64
import io
import random
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from _rig import Batch, report, rig
from _scenes import commit, write_files
from _watched_editor import WatchedEditor, watched_editor
from PIL import Image
from serving import write_tree

Scene = Callable[[WatchedEditor, int], Awaitable[None]]

READ: Batch = [("read_file", {"path": "a.py", "limit": 5})]
FORMAT: Batch = [("shell", {"command": 'sed -i "2~2 y/\'/\\"/" a.py'})]
"""This command changes the quotes in every other line of a.py, as a formatter might."""


def replace_all(old: str, new: str) -> Batch:
    return [("edit_file", {"path": "a.py", "old_text": old, "new_text": new, "replace_all": True})]


def source(editor: WatchedEditor, lines: int, marked: int = 10) -> Path:
    """Writes a.py, with MARK in every `marked`th line, and returns its path."""
    rows = (
        f"    value_{n} = compute('item {n}', {n % 97}){' # MARK' if n % marked == 0 else ''}\n" for n in range(lines)
    )
    (path := editor.model.project / "a.py").write_text("".join(rows))
    return path


async def formatter(editor: WatchedEditor, scale: int) -> None:
    """Measures review, undo and redo of 100 changes, after the user's formatter has changed half of the file's
    lines.
    """
    path = source(editor, 1000 * scale)
    await editor.prompt(READ, replace_all("MARK", "DONE"))
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line.replace("'", '"') if n % 2 else line for n, line in enumerate(lines)))
    async with editor.watching("reviewAfterFormatter"):
        assert len((await editor.orca("review/list"))["changes"]) == 100 * scale
    async with editor.watching("undoAll"):
        assert not (await editor.orca("review/undo"))["conflicts"]
    async with editor.watching("redo"):
        assert not (await editor.orca("review/redo"))["left"]


async def every_line(editor: WatchedEditor, scale: int) -> None:
    """Measures an edit of every line in a file of 0.5 MB, and the listing of that edit."""
    source(editor, 11_000 * scale)
    async with editor.watching("replaceEveryLine"):
        await editor.prompt(READ, replace_all("compute", "work_out"))
    async with editor.watching("listEveryLine"):
        assert (await editor.orca("review/list", diffs=True))["changes"]


async def large_file(editor: WatchedEditor, scale: int) -> None:
    """Measures a read, an edit and an undo in a file of 1.9 MB. Ten times that size is nearly the largest file that can
    be edited.
    """
    source(editor, 41_000 * scale, marked=10**9)
    async with editor.watching("readLargeFile"):
        await editor.prompt(READ)
    async with editor.watching("editLargeFile"):
        await editor.prompt(replace_all("MARK", "DONE"))
    async with editor.watching("undoInLargeFile"):
        assert not (await editor.orca("review/undo"))["conflicts"]


async def many_changes(editor: WatchedEditor, scale: int) -> None:
    """Measures the recording, listing and undoing of one command that changes 500 of a repository's 5,000 files."""
    write_tree(editor.model.project / "tree", 5000 * scale)
    commit(editor.model)
    async with editor.watching("recordManyFiles"):
        await editor.prompt([("shell", {"command": "find tree -name '*0.py' | xargs sed -i s/value_7/seven/"})])
    async with editor.watching("listManyChanges"):
        assert len((await editor.orca("review/list", diffs=True, summary=True))["changes"]) == 500 * scale
    async with editor.watching("undoManyFiles"):
        assert not (await editor.orca("review/undo"))["conflicts"]


async def merge(editor: WatchedEditor, scale: int) -> None:
    """Measures the merge of a command that changes half of the 1,000 lines of a file, which has unsaved typing and 100
    pending changes.
    """
    path = source(editor, 1000 * scale)
    commit(editor.model)
    await editor.prompt(READ, replace_all("MARK", "DONE"))
    editor.open(path)
    async with editor.watching("mergeCommand"):
        await editor.prompt(FORMAT)
    async with editor.watching("typeAndList"):
        editor.type(path, "x")
        assert (await editor.orca("review/list", diffs=True))["changes"]


async def mention(editor: WatchedEditor, scale: int) -> None:
    """Measures the first search for a file to mention, and then grep and glob, among 10,000 files."""
    write_tree(editor.model.project / "tree", 10_000 * scale)
    await asyncio.sleep(1)
    async with editor.watching("firstMention"):
        assert any((await editor.orca("file/search", query="77.py")).values())
    async with editor.watching("grepManyMatches"):
        await editor.prompt([("grep", {"pattern": "value_7 "}), ("glob", {"pattern": "**/*.py"})])


async def reopen(editor: WatchedEditor, name: str) -> None:
    await editor.orca("session/close")
    async with editor.watching(name):
        assert (await editor.orca("session/open"))["events"]
        await editor.prompt()


async def long_session(editor: WatchedEditor, scale: int) -> None:
    """Measures a batch of 100 reads, and the reopening of a session that has 200 calls."""
    write_files(editor.model.project, 100 * scale)
    reads = [("read_file", {"path": f"{n}.py"}) for n in range(100 * scale)]
    async with editor.watching("manyReads"):
        await editor.prompt(reads)
    await editor.prompt(*(reads[n : n + 10] for n in range(0, len(reads), 10)))
    await reopen(editor, "reopenCalls")


async def images(editor: WatchedEditor, scale: int) -> None:
    """Measures sending three images, and reopening their session. Each image is as large as a screenshot (0.5 MB), or
    as a photo (5 MB) at ten times the size.
    """
    side, pictures = int((scale * 500_000 / 3) ** 0.5), []
    for seed in range(3):
        Image.frombytes("RGB", (side, side), random.Random(seed).randbytes(3 * side**2)).save(
            png := io.BytesIO(), "png"
        )
        pictures.append({"mimeType": "image/png", "data": base64.b64encode(png.getvalue()).decode()})
    async with editor.watching("sendImages"):
        await editor.prompt(attachments=pictures)
    await reopen(editor, "reopenImages")


async def problems(editor: WatchedEditor, scale: int) -> None:
    """Measures an edit of a file in which the editor's language server reports 500 problems."""
    source(editor, 5000 * scale, marked=10**9)
    places = ({"line": n, "character": 0} for n in range(500 * scale))
    editor.problems = [{"range": {"start": at, "end": at}, "message": f"Name {at['line']}"} for at in places]
    async with editor.watching("manyProblems"):
        await editor.prompt(READ, replace_all("MARK", "DONE"), [("diagnostics", {"path": "a.py"})])


SCENES: list[Scene] = [formatter, every_line, large_file, many_changes, merge, mention, long_session, images, problems]


async def measured(scene: Scene, scale: int) -> dict[str, float]:
    with rig() as model:
        async with watched_editor(model) as editor:
            await scene(editor, scale)
    return editor.stalls


def least(scene: Scene, scale: int, tries: int) -> dict[str, float]:
    rounds = [asyncio.run(measured(scene, scale)) for _ in range(tries)]
    suffix = "Tenfold" if scale > 1 else ""
    return {name + suffix: min(each[name] for each in rounds) for name in rounds[0]}


def main() -> None:
    names, figures = [each for each in sys.argv[1:] if not each.startswith("-")], dict[str, float]()
    for scene in SCENES:
        for scale in (1,) if "--no-tenfold" in sys.argv else (1, 10):
            if scene.__name__ in names or not names:
                figures |= least(scene, scale, 1 if "--once" in sys.argv else 3)
    report(dict(sorted(figures.items())))


if __name__ == "__main__":
    main()
