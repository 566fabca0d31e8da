"""These tests give the rules for lost typing a history directly."""

from harness.workspace.changes.lost_typing import saved_over, settled, with_restored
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
    assert settled(history, "session")[:2] == ("top\nx\nlater\nend\n", [])


def test_a_save_that_lacks_the_last_commands_change_is_noticed():
    history = [TextVersion("loaded", "old\n\nend\n"), change := command("old\n\nend\n", "new\n\nend\n")]
    assert saved_over([*history, TextVersion("saved", "old\n\nend mine\n")]) == change
    assert saved_over([*history, TextVersion("saved", "new\n\nend mine\n")]) is None
    assert saved_over([*history, TextVersion("loaded", change.text), TextVersion("saved", "old\n\nend\n")]) is None


def test_a_restore_joins_the_missing_text_with_what_was_typed_on_in_its_line():
    clean, saved = "top\nnotes:\nend\n", "top\nnotes: one\ntwo\nend\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", saved), command(saved, clean)]
    [(_, lines, place)] = settled([*history, TextVersion("loaded", clean)], "session").missing
    assert with_restored(clean, lines, place) == saved
    assert with_restored("top\nnotes: three\nend\n", lines, place) == "top\nnotes: one\ntwo three\nend\n"
    assert with_restored("top\nother\nend\n", lines, place) == "top\nnotes: one\ntwo\nother\nend\n"


def test_a_line_that_a_merge_has_cut_down_to_its_unsaved_end_is_made_whole():
    clean, saved, typed = "top\n//:\n", "top\n//: the quick brown\n", "top\n//: the quick brown fox\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", saved), TextVersion("typed", typed)]
    history += command(saved, clean)._replace(is_certain=True), TextVersion("merged", "top\n//: fox\n")
    assert settled(history, "session")[:2] == (typed, [])
