"""These tests check what happens to links, modes, owners and attributes when a file is written, both by rename and in
place.
"""

import os
import stat
import struct

import pytest

from support.tools import linux_only, needs_root, not_as_root, python


@pytest.fixture(params=["rename", "in place"])
def file(request, bench):
    path = bench.put("a", "old\n")
    if request.param == "in place":
        os.link(path, bench.root.parent / "twin")
    return path


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip(f"this file system has no {name}")


async def test_a_symlink_stays_a_link(bench, file):
    (link := bench.root / "link").symlink_to("a")
    await bench.edit("link", "old", "new")
    assert os.readlink(link) == "a"
    assert file.read_text() == "new\n"
    assert sorted(os.listdir(bench.root)) == ["a", "link"]


async def test_a_dangling_link_gets_its_target(bench):
    (link := bench.root / "link").symlink_to("a")
    await bench.ok("write_file", path="link", content="new")
    assert link.is_symlink()
    assert (bench.root / "a").read_text() == "new"


@pytest.mark.parametrize("new", ["o", "much longer"])
async def test_hard_links_stay_joined(bench, new):
    os.link(bench.put("a", "old\n"), twin := bench.root / "twin")
    await bench.edit("a", "old", new)
    assert twin.read_text() == f"{new}\n"
    assert twin.samefile(bench.root / "a")


@pytest.mark.parametrize("mode", [0o600, 0o755, 0o6755], ids=oct)
async def test_the_mode_survives(bench, file, mode):
    file.chmod(mode)
    before = file.stat().st_mode
    await bench.edit("a", "old", "new")
    assert file.stat().st_mode == before


async def test_a_new_file_gets_the_usual_mode(bench):
    await bench.ok("write_file", path="a", content="")
    assert (bench.root / "a").stat().st_mode == bench.put("b").stat().st_mode


@needs_root
async def test_the_owner_survives(bench, file):
    os.chown(file, 1234, 5678)
    file.chmod(0o4755)
    await bench.edit("a", "old", "new")
    status = file.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, 0o4755)


@linux_only
async def test_extended_attributes_survive(bench, file):
    set_attribute(file, "user.note", b"\0kept")
    await bench.edit("a", "old", "new")
    assert os.getxattr(file, "user.note") == b"\0kept"


@linux_only
async def test_a_file_does_not_gain_the_access_list_of_its_folder(bench, file):
    entries = [(1, 7, -1), (2, 7, 1234), (4, 5, -1), (16, 7, -1), (32, 5, -1)]  # owner, user 1234, group, mask, others
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    set_attribute(bench.root, "system.posix_acl_default", value)
    await bench.edit("a", "old", "new")
    assert "system.posix_acl_access" not in os.listxattr(file)


async def test_a_read_only_file_is_refused(bench, file):
    file.chmod(0o444)
    await bench.ok("read_file", path="a")
    assert "read-only" in await bench.refused("write_file", path="a", content="new")
    assert file.read_text() == "old\n"


@not_as_root
async def test_a_file_in_a_read_only_folder_can_be_edited(bench, file):
    bench.root.chmod(0o555)
    try:
        await bench.edit("a", "old", "new")
    finally:
        bench.root.chmod(0o755)
    assert file.read_text() == "new\n"


async def test_a_name_of_the_greatest_length(bench):
    file = bench.put("é" * 127, "old")
    await bench.edit(file.name, "old", "new")
    assert file.read_text() == "new"


def test_a_full_disk_leaves_the_old_file_whole(bench, file):
    child = python(
        bench.root,
        """
        await bench.ok("read_file", path="a")
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        for path in "a", "b":
            assert "Nothing changed" in await bench.refused("write_file", path=path, content="x" * 10_000)
        """,
    )
    assert child.wait() == 0
    assert file.read_text() == "old\n"
    assert os.listdir(bench.root) == ["a"]


def test_the_old_content_outlasts_a_death_in_mid_write(bench, file):
    child = python(
        bench.root,
        """
        import signal
        await bench.edit("a", "old", "older")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        await bench.ok("write_file", path="a", content="x" * 10_000)
        """,
    )
    assert child.wait() < 0
    holder = file if file.stat().st_nlink == 1 else next(bench.root.glob(".a.*.orca"))
    assert holder.read_text() == "older\n"


def test_the_backup_is_kept_if_the_old_content_cannot_be_put_back(bench):
    os.link(bench.put("a", "old\n" * 2000), bench.root / "twin")
    child = python(
        bench.root,
        """
        from harness.workspace.files import disk
        disk._expect = lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # once the backup is made
        await bench.ok("read_file", path="a")
        assert ".orca.old" in await bench.refused("write_file", path="a", content="new\\n" * 2000)
        """,
    )
    assert child.wait() == 0
    assert next(bench.root.glob(".a.*.old")).read_text() == "old\n" * 2000
