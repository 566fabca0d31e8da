"""These tests check what is left on disk after a kill or a power cut in the middle of a write."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.platform import system
from harness.workspace import Workspace
from harness.workspace.changes.journal import Journal
from harness.workspace.changes.records import Author, Remark
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.files import disk
from harness.workspace.snapshots.versions import Version, Versions

DIES_BEFORE_THE_RENAME = """
import os, sys
from harness.workspace.files import disk
os.getpid = lambda: 2**22 - 1  # as if in another container
disk._expect = lambda *_: (print(flush=True), sys.stdin.read(), os._exit(1))
disk.replace(sys.argv[1], b"old", b"new")
"""


@pytest.mark.parametrize("has_link", [False, True])
def test_the_copy_of_a_dead_process_is_swept_unless_it_is_a_backup(tmp_path, has_link):
    (file := tmp_path / "a").write_bytes(b"old")
    if has_link:
        os.link(file, tmp_path / "link")
    argv = [sys.executable, "-c", DIES_BEFORE_THE_RENAME, file]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        disk.remove_stray_copies()
        assert len([*tmp_path.glob(".a.*.orca")]) == 1, "its writer is still alive"
    disk.remove_stray_copies()
    assert [each.read_bytes() for each in tmp_path.glob(".a.*.orca")] == ([b"old"] if has_link else [])
    assert file.read_bytes() == b"old"


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_the_way_back_is_on_the_disk_before_the_file_changes(tmp_path, monkeypatch, is_deleted):
    (root := tmp_path.resolve() / "project").mkdir()
    (file := root / "a").write_text(old := "old\n" * 20_000)
    (log := tmp_path / "session.jsonl").touch()
    synced, sync = set(), system.sync

    def watched(path):
        sync(path)
        if file.exists() and file.read_text() == old:
            synced.add(Path(path))

    monkeypatch.setattr(system, "sync", watched)
    writer = ChangeWriter(Workspace(root).files, str(folder := tmp_path / "session" / "journal"), str(log))
    if is_deleted:
        await writer.delete(str(file), Author())
    else:
        await writer.write(str(file), "utf-8", lambda document: f"new\n{document.text}", Author())
    assert synced == {*folder.rglob("*"), folder, folder.parent, log, tmp_path} and any(folder.glob("*.json"))


async def test_a_sync_includes_the_remarks(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "sync", (synced := []).append)
    journal = Journal(str(tmp_path))
    journal.put_remark(Remark(journal.next_id(), "typing", Author(), "the only copy\n", "a.txt"))
    await journal.sync()
    assert str(tmp_path / "remarks.jsonl") in synced


def test_a_save_that_was_cut_short_does_not_spoil_a_snapshots_later_saves(tmp_path):
    with closing(Versions(str(tmp_path))) as written, closing(Versions(str(tmp_path))) as loaded:
        (tmp_path / "versions.jsonl").write_text('{"a": ["12')
        written.put("a", Version("1234", 0o100644))
        written.save()
        loaded.load()
        assert loaded.known == written.known
