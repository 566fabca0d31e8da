"""These tests cover calls that touch the same file, within one batch and across sessions and processes."""

import asyncio
import os
import subprocess

from harness.workspace.files import locks
from support.tools import Bench, call, python


def append(path, word):
    return call("edit_file", path=path, old_text="END", new_text=f"{word}\nEND")


async def test_reads_searches_and_commands_see_an_earlier_write(bench):
    results = await bench.batch(
        call("write_file", path="a", content="one"),
        call("edit_file", path="a", old_text="one", new_text="two"),
        call("read_file", path="a"),
        call("grep", pattern="two"),
        call("glob", pattern="*"),
        call("shell", command="cat a"),
    )
    assert [result.text for result in results[2:]] == ["1|two", "a\n1|two", "a", "two"]


async def test_writes_run_in_call_order_under_every_name(bench):
    os.link(file := bench.put("a", "END"), bench.root / "hard")
    (bench.root / "soft").symlink_to("a")
    names = ["a", "hard", "soft", "./a", str(file)] * 3
    await bench.batch(call("read_file", path="a"), call("read_file", path="hard"))
    await bench.batch(*(append(name, number) for number, name in enumerate(names)))
    assert file.read_text().split() == [*map(str, range(len(names))), "END"]


async def test_a_write_waits_for_the_deletion_of_its_link(bench):
    target = bench.put("target", "kept")
    (link := bench.root / "link").symlink_to("target")
    await bench.ok("read_file", path="link")
    await bench.batch(call("delete_file", path="link"), call("write_file", path="link", content="new"))
    assert (target.read_text(), link.read_text()) == ("kept", "new")


async def test_two_sessions_lose_no_edit(bench):
    file = bench.put("a", "END")

    async def work(session, name):
        await session.ok("read_file", path="a")
        await session.batch(*(append("a", f"{name}{number}") for number in range(15)))

    await asyncio.gather(work(bench, "x"), work(Bench(bench.root, bench.workspace), "y"), work(Bench(bench.root), "z"))
    assert sorted(file.read_text().split()) == sorted(["END", *(f"{c}{n}" for c in "xyz" for n in range(15))])


async def test_only_one_of_two_sessions_creates_a_file(bench):
    sessions = {"x": bench, "y": Bench(bench.root)}
    results = await asyncio.gather(*(s.batch(call("write_file", path="a", content=c)) for c, s in sessions.items()))
    winners = [content for content, (result,) in zip(sessions, results, strict=True) if not result.is_error]
    assert winners == [(bench.root / "a").read_text()]


def test_two_processes_lose_no_edit(bench):
    file = bench.put("a", "END")
    body = """
        await bench.ok("read_file", path="a")
        print(flush=True)
        input()
        for number in range(25):
            await bench.ok("edit_file", path="a", old_text="END", new_text=f"{os.getpid()}-{number}\\nEND")
        """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with python(bench.root, body, **pipes) as first, python(bench.root, body, **pipes) as second:
        first.stdout.readline()
        second.stdout.readline()
        for child in first, second:
            print(file=child.stdin, flush=True)
    assert (first.returncode, second.returncode) == (0, 0)
    assert len(set(file.read_text().split())) == 51


async def test_the_lock_holds_across_temporary_folders_and_a_new_link(bench, tmp_path):
    file = bench.put("a", "old")
    body = """
        from harness.workspace.files import locks
        locks._PATIENCE_SECONDS = 0
        await bench.ok("read_file", path="a")
        assert "locked" in await bench.refused("write_file", path="a", content="new")
        """
    async with locks.locked(str(file.resolve())):
        os.link(file, bench.root / "twin")
        assert python(bench.root, body, env={"TMPDIR": str(tmp_path)}).wait() == 0
    assert file.read_text() == "old"
