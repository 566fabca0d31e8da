"""This pytest plugin is loaded on Windows. It leaves out the tests that cannot run there, each with its reason.

A test is skipped when it asks for something that the system lacks, or when `tests/windows/left_out.toml` lists it.
"""

import ctypes
import os
import tomllib
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
LISTS = tomllib.loads((TESTS / "windows" / "left_out.toml").read_text("utf-8"))
IS_WINE = hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")

_symlink = os.symlink


def pytest_ignore_collect(collection_path):
    return any(collection_path == TESTS / each for paths in LISTS["ignored"].values() for each in paths) or None


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := _reason("skipped", item):
            item.add_marker(pytest.mark.skip(reason=reason))
        elif IS_WINE and (reason := _reason("wine", item)):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(autouse=True)
def skip_without_links(monkeypatch):
    """Skips a test that cannot make its symbolic link. Windows may refuse, and Wine 8 only says that it made one."""

    def symlink(target, path, *more, **options):
        try:
            _symlink(target, path, *more, **options)
        except OSError as error:
            if error.winerror != 1314:  # ERROR_PRIVILEGE_NOT_HELD
                raise
        if not os.path.islink(path) and not os.fsdecode(path).endswith("current"):  # pytest can do without its own
            pytest.skip("needs symbolic links")

    monkeypatch.setattr(os, "symlink", symlink)


def _reason(kind, item):
    file, _, name = item.nodeid.removeprefix("tests/").partition("::")
    names = {file, f"{file}::{name}", f"{file}::{item.originalname}", *map(Path.as_posix, Path(file).parents)}
    return next((reason for reason, listed in LISTS[kind].items() if names.intersection(listed)), None)
