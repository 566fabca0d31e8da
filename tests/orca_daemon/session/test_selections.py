"""These tests attach a selection whose file has changed since the user made it."""

import pytest

from support.editor import Editor

FUNCTION = "def count():\n    n = 0\n    n += len(items)\n    return n"
LINES_2_TO_5 = {"start": {"line": 1, "character": 0}, "end": {"line": 5, "character": 0}}


@pytest.mark.parametrize(
    ("text", "where"),
    [
        (f"top\n{FUNCTION}\nend\n", "lines 2-5"),
        (f"one\ntwo\ntop\n{FUNCTION}", "lines 4-7"),
        (f"\ufeff{FUNCTION}\nend\n".replace("\n", "\r\n"), "lines 1-4"),
        (f"one\ntop\n{FUNCTION}\n\n\n\n\n\n{FUNCTION}\n", "lines 3-6"),
        (f"one\ntop\n{FUNCTION.replace('count', 'size')}\nend\n", "lines 3-6"),
        (f"one\ntop\n{FUNCTION}\nend\n".replace("n = 0\n", "n = 0\n    check()\n"), "lines 3-7"),
    ],
    ids=["in place", "moved", "other endings", "the nearer twin", "renamed", "grown"],
)
def test_the_selected_lines_are_attached_wherever_they_are_now(sandbox, text, where):
    editor, file = Editor(sandbox), sandbox.write("a.py", text)
    editor.prompt("Done.", attachments=[{"uri": file.as_uri(), "range": LINES_2_TO_5, "lines": FUNCTION}])
    assert f"[Selected in a.py: {where}]" in sandbox.model.sent()


def test_a_word_that_was_selected_moves_with_its_line(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.py", "new\nx = total\ny = total\n")
    word = {"start": {"line": 1, "character": 4}, "end": {"line": 1, "character": 9}}
    editor.prompt("Done.", attachments=[{"uri": file.as_uri(), "range": word, "lines": "y = total"}])
    assert "[Selected in a.py: `total` in line 3]" in sandbox.model.sent()


def test_a_single_line_that_was_edited_in_its_place_is_attached(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.py", "top\ntotal = price * count + tax\n")
    line = {"start": {"line": 1, "character": 0}, "end": {"line": 2, "character": 0}}
    editor.prompt("Done.", attachments=[{"uri": file.as_uri(), "range": line, "lines": "total = price * count"}])
    assert "2|total = price * count + tax" in sandbox.model.sent()


def test_other_code_is_never_sent_in_place_of_a_selection_that_is_gone(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.py", "top\ndef total():\n    a = 1\n    b = 2\n    return n\n")
    attachment = {"uri": file.as_uri(), "range": LINES_2_TO_5, "lines": FUNCTION}
    assert editor.orca("session/send", text="Go.", attachments=[attachment])["outcome"] == "unsent"
    assert "selected in a.py have changed" in str(editor.events()) and not sandbox.model.requests


def test_a_mention_can_name_lines_and_one_that_is_withheld_says_so(sandbox):
    sandbox.write("a.py", "one\ntwo\nthree\nfour\n"), sandbox.write(".env", "KEY=1\n")
    events = Editor(sandbox, mode="ask").prompt("Done.", text="See @a.py:2-3, @.env and @b.py:4.", mentions=True)
    assert "[Selected in a.py: lines 2-3]" in sandbox.model.sent() and "KEY=" not in sandbox.model.sent()
    assert [each["message"].rpartition(" ")[2] for each in events if each["type"] == "notice"] == ["@b.py", "@.env"]


def test_lines_past_the_end_of_the_file_are_refused_and_no_others_are_sent(sandbox):
    sandbox.write("a.py", "one\ntwo\n")
    ended = Editor(sandbox).orca("session/prompt", text="See @a.py:50-60.", mentions=True)
    assert "a.py ends at line 2." in ended["message"] and not sandbox.model.requests


@pytest.mark.parametrize("method", ["rewind", "fork"])
def test_a_prompt_comes_back_without_what_its_mentions_attached(sandbox, method):
    sandbox.write("a.py", "one\ntwo\nthree\n")
    editor, own = Editor(sandbox), {"uri": sandbox.write("b.py", "").as_uri()}
    editor.prompt("Done.", text="See @a.py:2-3.", attachments=[own], mentions=True)
    (returned,) = editor.orca(f"session/{method}", keepPrompts=0)["prompt"]["attachments"]
    assert returned["uri"] == own["uri"]
