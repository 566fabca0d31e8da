"""These tests cover the merge of a change on disk with typing."""

import pytest

from harness.workspace.text.merge import merged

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
