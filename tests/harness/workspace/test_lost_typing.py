"""These tests give the rules for lost typing a history directly."""

import pytest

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
    base, without = change.parent, TextVersion("saved", "old\n\nend mine\n")
    assert saved_over([*history, without], base) == change
    assert saved_over([*history, TextVersion("saved", "new\n\nend mine\n")], base) is None
    assert saved_over([*history, TextVersion("loaded", change.text), without], change.text) is None
    assert saved_over([*history, command(change.text, base), TextVersion("saved", "mine\n")], base) is None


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


TOTAL = "function total() {\n  let sum = 0;\n  return sum;\n}\n"


@pytest.mark.parametrize(
    "typed", ["\nfunction count() {\n  let sum = 0;\n  return sum;\n}\n", "\nfunction one() {\n  return 1;\n}\n", "}\n"]
)
@pytest.mark.parametrize("rest", ["", "\nfunction last() {\n}\n"])
def test_typed_lines_that_equal_their_neighbours_come_back_whole(typed, rest):
    lines, clean, stale = typed.splitlines(True), f"old\n{TOTAL}{rest}", f"new\n{TOTAL}{rest}"
    saves = [f"old\n{TOTAL}{''.join(lines[:1] + lines[len(lines) - count :])}{rest}" for count in range(len(lines))]
    for steps in saves, saves[-1:]:
        history = [TextVersion("loaded", clean), *(TextVersion("saved", each) for each in steps)]
        history += command(saves[-1], stale)._replace(is_certain=True), TextVersion("loaded", stale)
        assert settled(history, "session")[:2] == (f"new\n{TOTAL}{typed}{rest}", [])


@pytest.mark.parametrize("line", ["print(sum)", "print(sum, of, many, other, things)", "print()"])
def test_a_typed_line_that_a_command_has_reworded_is_not_put_in_again(line):
    def after(old, new):
        changed = saved.replace(old, new)
        history = [TextVersion("loaded", TOTAL), TextVersion("saved", saved)]
        history += command(saved, changed)._replace(is_certain=True), TextVersion("loaded", changed)
        text, missing, _ = settled(history, "session")
        assert text == changed
        return [each.lines.strip() for each in missing]

    saved = TOTAL.replace("  return", f"  {line}\n  return")
    assert after("sum", "acc") == [] and after("print", "log") == [line]


def test_a_typed_line_that_a_formatter_has_wrapped_is_followed_in_all_its_parts():
    clean, typed = "top\nend\n", "top\nx = foo(alpha, beta, gamma)\nend\n"
    wrapped = "top\nx = foo(\n    alpha, beta, gamma\n)\nend\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", typed), command(typed, wrapped)]
    history.append(TextVersion("loaded", wrapped))
    assert settled(history, "session")[:2] == (wrapped, [])
    [(_, lines, place)] = settled([*history, command(wrapped, clean), TextVersion("loaded", clean)], "session").missing
    assert with_restored(clean, lines, place) == wrapped


@pytest.mark.parametrize("saved", ["top\nend  # my note\n", "top\n# my note\nend\n"])
def test_typing_that_an_editors_undo_brings_back_and_its_redo_takes_again_is_listed(saved):
    clean = "top\nend\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", saved), command(saved, clean)]
    history += TextVersion("loaded", clean), TextVersion("saved", saved)
    assert settled(history, "session")[:2] == (saved, [])
    text, [missing], _ = settled([*history, TextVersion("saved", clean)], "session")
    assert text == clean and "# my note" in missing.lines


SUMMING = "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [("result", "summed"), ("result", "result_sum"), ("= 0", "= 100"), ("return result", "return None")],
)
def test_short_lines_that_were_changed_in_place_come_back_in_place(old, new):
    saved = SUMMING.replace(old, new)
    history = [TextVersion("loaded", SUMMING), TextVersion("saved", saved)]
    history += command(saved, SUMMING)._replace(is_certain=True), TextVersion("loaded", SUMMING)
    assert settled(history, "session")[:2] == (saved, [])


def test_a_typed_sign_that_a_rewrite_has_taken_is_listed():
    clean = "sum = 0\nsum += price\nprint(sum)\n"
    saved, stale = clean.replace("+=", "-="), clean.replace("sum", "acc")
    history = [TextVersion("loaded", clean), TextVersion("saved", saved)]
    for result, lost in (stale, ["sum -= price\n"]), (saved.replace("sum", "acc"), []):
        after = command(saved, result)._replace(is_certain=True), TextVersion("loaded", result)
        text, missing, _ = settled([*history, *after], "session")
        assert (text, [each.lines for each in missing]) == (result, lost)


def test_a_note_that_is_put_back_does_not_undo_a_commands_change_to_its_line():
    first, noted = "top = 1\nsize = small\nend = 2\n", "top = 1\nsize = small  # why\nend = 2\n"
    renamed = noted.replace("small", "large")
    history = [TextVersion("loaded", first), TextVersion("saved", noted)]
    for old, new in (noted, renamed), (renamed, first):
        history += command(old, new)._replace(is_certain=True), TextVersion("loaded", new)
    text, missing, _ = settled(history, "session")
    assert "size = small" in text and "# why" in text + "".join(each.lines for each in missing)


def test_a_wrapped_line_that_the_editor_holds_in_one_piece_is_not_missing():
    clean, typed = "top\nend\n", "top\nx = dict(a='EUR', b='de')\nend\n"
    wrapped = 'top\nx = dict(\n    a="EUR",\n    b="de",\n)\nend\n'
    history = [TextVersion("loaded", clean), TextVersion("saved", typed), command(typed, wrapped)]
    history += TextVersion("loaded", wrapped), TextVersion("held", typed, wrapped)
    assert settled(history, "session")[:2] == (typed, [])


def test_a_typed_line_that_a_command_has_rewritten_is_listed_and_not_put_in_beside_it():
    clean, typed, changed = "top\nend\n", "top\nprint(result)\nend\n", "top\nlogger.debug(result)\nend\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", typed)]
    history += command(typed, changed)._replace(is_certain=True), TextVersion("loaded", changed)
    text, missing, _ = settled(history, "session")
    assert text == changed and [each.lines for each in missing] == ["print(result)\n"]


def test_lines_that_were_typed_during_a_stash_are_restored_below_those_of_its_pop():
    clean, earlier, later = "top\nend\n", "top\nfirst = price\nend\n", "top\nprint(1, 2)\nend\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", earlier), command(earlier, clean)]
    history += TextVersion("loaded", clean), TextVersion("saved", later), command(later, earlier)
    [(_, lines, place)] = settled([*history, TextVersion("loaded", earlier)], "session").missing
    assert with_restored(earlier, lines, place) == "top\nfirst = price\nprint(1, 2)\nend\n"


def test_a_large_paste_is_followed_through_a_stash_and_a_formatter_and_listed_after_a_rewrite():
    clean = "top\nend\n"
    pasted = "top\n" + "".join(f"name_{k} = make(part_{k})\n" for k in range(1000)) + "end\n"
    wrapped, rewritten = pasted.replace("(", "(\n    "), pasted.replace(" = make", "").replace("name", "# other")

    def after(*texts):
        history = [TextVersion("loaded", clean), TextVersion("saved", pasted)]
        for text in texts:
            history += command(history[-1].text, text), TextVersion("loaded", text)
        return settled(history, "session")

    assert after(clean, pasted, wrapped)[:2] == (wrapped, [])
    assert "".join(each.lines for each in after(rewritten).missing) == pasted[4:-4]


def test_a_renamed_line_that_the_editor_takes_back_is_not_missing():
    clean, saved, renamed = "total = 0\n", "total = 0\nx = total\n", "acc = 0\nx = acc\n"
    held, typed = "acc = 0\nx = total\n", "acc = 0\nx = total_old\n"
    history = [TextVersion("loaded", clean), TextVersion("saved", saved), command(saved, renamed)]
    history += TextVersion("loaded", renamed), TextVersion("held", held, renamed), TextVersion("typed", typed)
    assert settled(history, "session")[:2] == (typed, [])
