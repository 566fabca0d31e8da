"""These tests cover the merge of a change on disk with typing."""

import ast

import pytest

from harness.workspace.copies.merging import Work, carried
from harness.workspace.files.content import Content
from harness.workspace.text.merge import base_with_held, merged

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
        ("a\nz\n", "a\nx = f(2)\nz\n", "a\nx = f(1)\nz\nend\n", "a\nx = f(2)\nz\nend\n"),
    ],
    ids=["pop", "rewritten after it was emptied", "not brought back", "corrected meanwhile"],
)
def test_a_line_that_both_sides_bring_back_is_there_once(base, ours, theirs, expected):
    fuller = base_with_held(base, theirs, base, "a\nx = f(1)\nz\n" + ("" if base else "end\n"))
    assert merged(fuller, ours, theirs, theirs_first=True) == (expected, None)


ON_ONE_LINE = 'top\n    log.info("loaded %s with %d rows", path, len(data))\n\nend\n'
WRAPPED = 'top\n    log.info(\n        "loaded %s with %d rows",\n        path,\n        len(data),\n    )\n\nend\n'


@pytest.mark.parametrize(
    ("base", "theirs", "old", "new"),
    [
        (ON_ONE_LINE, WRAPPED, "(data)", "(data), extra"),
        (ON_ONE_LINE, WRAPPED, "path", "full_path"),
        (ON_ONE_LINE, WRAPPED, "))", "))  # note"),
        (WRAPPED, ON_ONE_LINE, "path,\n", "path,\n        mode,\n"),
        (WRAPPED, ON_ONE_LINE, "path,", "path,  # note"),
        (ON_ONE_LINE, WRAPPED, "log.", "pass  # log."),
        (WRAPPED, ON_ONE_LINE, "rows", "new rows"),
    ],
)
def test_a_statement_that_a_formatter_wraps_or_joins_means_what_was_typed(base, theirs, old, new):
    text, _ = merged(base, ours := base.replace(old, new), theirs.replace("end", "END"))
    assert ast.dump(ast.parse(f"if {text.replace('top', 'top:')}")) == ast.dump(
        ast.parse(f"if {ours.replace('top', 'top:').replace('end', 'END')}")
    )


def test_a_held_line_is_not_taken_for_a_similar_line_that_a_command_adds():
    base, held, theirs = "a\nz\n", "a\n    count = 1\nz\n", "a\n    tax = 1\nz\n"
    both = "a\n    count = 1\n    tax = 1\nz\n"
    assert merged(base_with_held(base, theirs, base, held), held, theirs) == (both, None)


@pytest.mark.parametrize("base", ["", "top\n"])
def test_appended_lines_go_above_a_last_line_that_is_being_typed(base):
    assert merged(base, f"{base}my no", f"{base}one\n\ntwo\n") == (f"{base}one\n\ntwo\nmy no", None)
    assert merged(base, f"{base}my note", f"{base}my no\n").text == f"{base}my note"


@pytest.mark.parametrize(
    ("ours", "expected"),
    [("x\nb + a + 0\n", None), ("x\na + b  # mine\n", "x\na - b  # mine\n"), ("y\na + b\n", "y\na - b\n")],
)
def test_a_wary_merge_does_not_mix_two_rewrites_of_a_line(ours, expected):
    text, accepted = merged("x\na + b\n", ours, "x\na - b\n", guarded="rewritten")
    assert (text, accepted is None) == (expected or ours, expected is not None)


@pytest.mark.parametrize("end", ["\n", ""])
@pytest.mark.parametrize(("mine", "theirs"), [("45", "30 * 60"), ("307", "30.0"), ("45", "60")])
def test_the_side_that_wins_an_overlap_has_its_whole_line_and_the_rest_is_merged(mine, theirs, end):
    def file(first, value):
        return Content(f"{first}\n\n\ntimeout = {value}{end}".encode(), 0o100644)

    work, present = Work("conf.py", [file("a + b", 30)], file("a - b", theirs)), file("a + b  # mine", mine)
    assert carried(work, present, "theirs").content == file("a - b  # mine", theirs)
    assert carried(work, present, "mine").content == file("a - b  # mine", mine)
