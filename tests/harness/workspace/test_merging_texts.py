"""These tests cover the merge of a change on disk with typing."""

import pytest

from harness.workspace.text.merge import merged
from harness.workspace.text.returned_text import base_with_returned

BASE = "f( 'one' )\nf( 'two' )\n"


@pytest.mark.parametrize(
    "typed", ["f( 'one' ) # mine\nf( 'two' )\n", "f( 'one' ) # mine\nf( 'new' )\nf( 'two' )\n"], ids=["word", "line"]
)
def test_typing_is_not_doubled_by_a_formatted_save_that_we_have_not_heard_of(typed):
    formatted = typed.replace("( '", '("').replace("' )", '")')
    assert merged(BASE, typed, formatted) == (typed.replace("f( 'two' )", 'f("two")'), None)


def test_a_line_that_both_add_in_different_places_is_there_twice():
    assert merged(BASE, f"pass\n{BASE}", f"{BASE}pass\n") == (f"pass\n{BASE}pass\n", None)


@pytest.mark.parametrize(
    ("typed", "wanted"), [("hello world\n", "hello world\n"), ("hello \nworld\n", "hello\nworld\n")]
)
def test_a_space_is_trimmed_only_if_it_still_ends_its_line(typed, wanted):
    assert merged("hello \n", typed, "hello\n") == (wanted, None)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\nz\n", "a\nx = f(1) + 2\nz\n", "a\nx = f(1)\nz\nend\n", "a\nx = f(1) + 2\nz\nend\n"),
        ("", "a\nx = f(1, 2)\nz\nend\n", "a\nx = f(1)\nz\nEND\n", "a\nx = f(1, 2)\nz\nEND\n"),
        ("a\nz\n", "a\nx = f(1) + 2\nz\n", "a\nz\nmore\n", "a\nx = f(1) + 2\nz\nmore\n"),
        ("a\nz\n", "a\nx = g(2)\nz\n", "a\nx = f(1)\nz\nend\n", "a\nx = f(1)\nx = g(2)\nz\nend\n"),
    ],
    ids=["pop", "rewritten after it was emptied", "not brought back", "another line"],
)
def test_a_line_that_both_sides_bring_back_is_there_once(base, ours, theirs, expected):
    fuller = base_with_returned(base, ours, theirs, ["a\nx = f(1)\nz\nend\n"])
    assert merged(fuller, ours, theirs, theirs_first=True) == (expected, None)
