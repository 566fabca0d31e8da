import sys

import pytest

from harness.providers.local import progress as module
from harness.providers.local.progress import Progress, ProgressDisplay


@pytest.fixture
def display(monkeypatch):
    monkeypatch.setattr(module, "_BAR_DELAY_SECONDS", 0)
    monkeypatch.setattr(module, "_NOTICE_SECONDS", 0)
    made = ProgressDisplay(progress := Progress())
    progress.begin("Downloading", 200_000_000)
    progress.advance(100_000_000)
    assert [notice.message for notice in made.update()] == ["Downloading..."]
    return made


def test_an_editor_gets_notices(display, capsys):
    assert [notice.message for notice in display.update()] == ["Downloading: 50% of 200 MB"]
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_bar_that_is_wiped_afterwards(display, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert display.update() == []
    display.clear()
    bar = f"[{'#' * 15}{'-' * 15}] 50% of 200 MB"
    assert capsys.readouterr() == ("", f"\r{bar}\r\r{' ' * len(bar)}\r")
