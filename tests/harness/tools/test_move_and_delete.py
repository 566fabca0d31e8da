import errno
import os

import pytest

from support.tools import call, python


async def test_a_move_makes_folders_and_keeps_the_file(bench):
    before = bench.put("a", b"\0\xff").stat()
    assert await bench.ok("move_file", path="a", to="x/y/b") == "Moved a to x/y/b."
    after = (bench.root / "x/y/b").stat()
    assert (after.st_ino, after.st_nlink) == (before.st_ino, 1)
    assert os.listdir(bench.root) == ["x"]


@pytest.mark.parametrize("to", ["a", "b", "folder", "dangling", "b/c"])
async def test_a_move_never_replaces(bench, to):
    a, b = bench.put("a", "a"), bench.put("b", "b")
    (bench.root / "folder").mkdir()
    (bench.root / "dangling").symlink_to("nowhere")
    assert "already exists" in await bench.refused("move_file", path="a", to=to)
    assert (a.read_text(), b.read_text()) == ("a", "b")


async def test_two_moves_to_one_name_lose_nothing(bench):
    bench.put("a", "a")
    bench.put("b", "b")
    await bench.batch(call("move_file", path="a", to="c"), call("move_file", path="b", to="c"))
    assert {path.name: path.read_text() for path in bench.root.iterdir()} == {"c": "a", "b": "b"}


async def test_a_move_can_change_only_the_case(bench):
    bench.put("readme")
    await bench.ok("move_file", path="readme", to="README")
    assert os.listdir(bench.root) == ["README"]


def test_a_failed_move_to_another_disk_leaves_no_half_copy(bench):
    bench.put("a", "x" * 10_000)
    body = f"""
        def elsewhere(*arguments, **options):
            raise OSError({errno.EXDEV}, "another disk")

        await bench.ok("write_file", path="b", content="small")
        os.link = os.rename = elsewhere
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        await bench.refused("move_file", path="a", to="a2")
        await bench.ok("move_file", path="b", to="b2")
        """
    assert python(bench.root, body).wait() == 0
    assert sorted(os.listdir(bench.root)) == ["a", "b2"]


async def test_a_link_is_moved_and_deleted_itself(bench):
    bench.put("a", "kept")
    (bench.root / "link").symlink_to("a")
    await bench.ok("move_file", path="link", to="moved")
    assert os.readlink(bench.root / "moved") == "a"
    await bench.ok("delete_file", path="moved")
    assert os.listdir(bench.root) == ["a"]


async def test_deleting_needs_no_read(bench):
    file = bench.put("a", b"\0binary")
    assert await bench.ok("delete_file", path="a") == "Deleted a."
    assert not file.exists()


@pytest.mark.parametrize(("path", "said"), [("folder", "is a folder"), ("missing", "does not exist")])
async def test_only_a_file_is_taken(bench, path, said):
    file = bench.put("folder/a")
    assert said in await bench.refused("delete_file", path=path)
    assert said in await bench.refused("move_file", path=path, to="b")
    assert file.exists()


async def test_a_final_slash_never_names_a_file(bench):
    bench.put("a")
    (bench.root / "link").symlink_to("a")
    results = await bench.batch(
        call("move_file", path="a", to="docs/"),
        call("write_file", path="src/", content=""),
        call("delete_file", path="link/"),
    )
    assert all("names a folder" in result.text for result in results)
    assert sorted(os.listdir(bench.root)) == ["a", "link"]
