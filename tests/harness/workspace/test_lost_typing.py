"""These tests give the rules for lost typing a history directly."""

from harness.workspace.changes.lost_typing import settled
from harness.workspace.files.history import TextVersion


def command(old, new):
    return TextVersion("command", new, old, "session", ("prompt", "call", "git"))


def test_a_short_line_that_a_pop_puts_above_later_typing_is_back():
    clean, stashed = "top\nend\n", "top\nx\nend\n"
    history = [
        *(TextVersion("loaded", clean), TextVersion("saved", stashed), command(stashed, clean)),
        *(TextVersion("typed", "top\nlater\nx\nend\n"), TextVersion("merged", "top\nlater\nend\n")),
        *(command(clean, stashed), TextVersion("merged", "top\nx\nlater\nend\n")),
    ]
    assert settled(history, "session") == ("top\nx\nlater\nend\n", [])
