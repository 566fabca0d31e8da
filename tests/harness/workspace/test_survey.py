"""These tests check that a survey which watches a project finds what a fresh walk finds."""

import os
import random
import shutil
import sys

import pytest

from harness.workspace.sandbox import survey
from harness.workspace.sandbox.survey import Survey

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux watches")


def mark(path):
    return "secret" if path.endswith(".env") else None


@pytest.fixture(autouse=True)
def always_watched(monkeypatch):
    monkeypatch.setattr(survey, "WATCHED_FROM", 1)
    monkeypatch.setattr(os, "major", lambda device: 1)  # whatever the temporary folder is on


def change(root, rng):
    entries = sorted(root.rglob("*"))
    folder = rng.choice([root, *(each for each in entries if each.is_dir())])
    new, old = folder / f"{rng.randrange(10**9)}{rng.choice(['', '', '.env'])}", rng.choice([None, *entries])
    match rng.randrange(6):
        case 0 | 1:
            new.touch()
        case 2:
            (new / "below").mkdir(parents=True), (new / "below/.env").touch()
        case 3:
            os.mkfifo(new)
        case 4 if old and not new.is_relative_to(old):
            old.rename(new)
        case 5 if old:
            shutil.rmtree(old) if old.is_dir() else old.unlink()


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_what_a_fresh_walk_finds(tmp_path, seed):
    watching, rng = Survey(str(tmp_path), mark), random.Random(seed)
    for _ in range(80):
        for _ in range(rng.randrange(3)):
            change(tmp_path, rng)
        assert watching.marked() == Survey(str(tmp_path), mark).marked()


def test_an_ordinary_file_costs_no_walk_unless_the_disk_may_be_remote(tmp_path, monkeypatch):
    def walks_after_a_new_file():
        watching = Survey(str(tmp_path), mark)
        watching.marked(), (before := watching.marked())
        (tmp_path / os.urandom(4).hex()).touch()
        return watching.marked() is not before

    assert not walks_after_a_new_file()
    monkeypatch.setattr(os, "major", lambda device: 0)
    assert walks_after_a_new_file()
