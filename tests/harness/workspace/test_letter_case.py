"""These tests cover file systems that ignore letter case, as on macOS. On other systems, the tests imitate such a file
system.
"""

import os

import pytest

from harness.environment import Environment
from harness.platform import system
from harness.workspace.files import paths
from orca_daemon.wire import uris


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "Docs").mkdir()
    (tmp_path / "Docs" / "README.md").touch()
    monkeypatch.setattr(system, "REALPATH_MISSES_CASE", True)
    return tmp_path.resolve()


@pytest.fixture
def ignoring_case(root, monkeypatch):
    names = {str(each).casefold() for each in root.rglob("*")}
    monkeypatch.setattr(os.path, "lexists", lambda path: path.casefold() in names)


def test_the_model_and_the_editor_arrive_at_one_name(root, ignoring_case):
    stored = str(root / "Docs" / "README.md")
    assert (
        paths.resolve(str(root), "docs/readme.md", Environment.of_process())
        == uris.to_path((root / "Docs/Readme.md").as_uri())
        == stored
    )


def test_a_new_name_keeps_its_spelling(root, ignoring_case):
    assert paths.resolve(str(root), "docs/New/File.md", Environment.of_process()) == str(
        root / "Docs" / "New" / "File.md"
    )
    assert paths.resolve(str(root), "docs/readme.md", Environment.of_process(), follow=False) == str(
        root / "Docs" / "readme.md"
    )


def test_a_volume_that_tells_case_apart_is_left_alone(root):
    if (root / "docs").exists():
        pytest.skip("this volume ignores case")
    assert paths.resolve(str(root), "Docs/readme.md", Environment.of_process()) == str(root / "Docs" / "readme.md")
