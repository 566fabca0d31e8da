import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from harness.kernel import ToolError
from harness.workspace.text import matching
from harness.workspace.text.matching import edited, overwritten
from harness.workspace.text.strings import shown, with_lf


def texts(*pieces, **sizes):
    return st.lists(st.sampled_from(pieces), **sizes).map("".join)


FILES = texts("a", "b", "ab", " ", "\t", "é", "“", "\udce9", "\n", "\r\n", min_size=1, max_size=40)
TYPED = texts("a", "b", "c", " ", "é", "\n", max_size=10)


@st.composite
def quotes(draw):
    """Draws the text of a file, and a piece of that text with LF line endings."""
    text = draw(FILES)
    start = draw(st.integers(0, len(with_lf(text)) - 1))
    return text, with_lf(text)[start : start + draw(st.integers(1, 12))]


def refusal(text, old, new="new"):
    with pytest.raises(ToolError) as caught:
        edited(text, old, new)
    return str(caught.value)


@given(quotes(), TYPED)
def test_replace_all_agrees_with_str_replace(quote, new):
    text, old = quote
    assume(old != new)
    assert with_lf(edited(text, old, new, replace_all=True)) == with_lf(text).replace(old, new)


@given(quotes(), TYPED)
def test_a_single_edit_needs_a_single_match(quote, new):
    text, old = quote
    assume(old != new)
    if with_lf(text).find(old) == with_lf(text).rfind(old):
        assert with_lf(edited(text, old, new)) == with_lf(text).replace(old, new)
    else:
        assert "more than once" in refusal(text, old, new)


@given(FILES, FILES, FILES, TYPED, st.booleans())
def test_the_bytes_around_a_match_stay(before, inside, after, new, as_shown):
    old = with_lf(f"<{inside}>")
    result = edited(f"{before}<{inside}>{after}", shown(old) if as_shown else old, new)
    assert result.startswith(before)
    assert result[len(before) :].endswith(after)
    assert with_lf(result[len(before) : len(result) - len(after)]).split() == new.split()


@given(FILES, FILES)
def test_the_bytes_that_an_edit_only_quotes_stay(before, after):
    text = f"{before}\nOLD\n{after}"
    old = shown(with_lf(text)).replace("“", '"')
    assert edited(text, old, old.replace("OLD", "NEW")) == text.replace("OLD", "NEW")


@given(quotes(), TYPED)
def test_a_crlf_file_stays_one(quote, new):
    text, old = quote
    assume(old != new and "\n" in text)
    result = edited(with_lf(text).replace("\n", "\r\n"), old, new, replace_all=True)
    assert result == with_lf(text).replace(old, new).replace("\n", "\r\n")


@given(FILES, TYPED)
def test_an_overwrite_gives_the_content(text, content):
    assert with_lf(overwritten(text, content)) == content
    assert overwritten(text, shown(with_lf(text))) == text


@given(FILES, FILES)
def test_an_overwrite_keeps_the_leading_lines_that_stay(text, other):
    kept = text[: text.rfind("\n") + 1]
    assert overwritten(text, with_lf(kept + other)).startswith(kept)


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        ("a = 1\nb \n", "a = 1  \nb", "a = 1  \nc", "a = 1\nc \n"),
        ("a = 1\n", "a = 1 ", "a = 2", "a = 2\n"),
        ("if a:\n\n    b\n", "if a:\n    \n    b", "if a:\n    c\n    b", "if a:\n    c\n    b\n"),
        ("a\nb\n", "a \nb", "a c\nb", "a c\nb\n"),
        ("it’s – 1\n", "it's - 1", "it's - 2", "it’s – 2\n"),
        ("'a' ‘a’", "'a'", "b", "b ‘a’"),
    ],
)
def test_loose_matching(text, old, new, result):
    assert edited(text, old, new) == result


def test_a_final_space_is_overlooked_only_at_the_end_of_a_line():
    assert "not found" in refusal("returned = 1\n", "return ", "yield ")


@pytest.mark.parametrize(
    ("text", "old", "said"),
    [
        ("a", "", "old_text is empty"),
        ("new", "new", "are the same"),
        ("aaa", "aa", "at lines 1, 1."),
        ("a\r\n" * 20, "a", "9, 10, ..."),
        (
            "x\n\tfoo()\n",
            "    foo()",
            "line 2 starts with 1 tab, old_text with 4 spaces. The nearest text is:\n2|\tfoo()",
        ),
        ("f(a,  b)\n", "f(a, b)", "Whitespace differs inside line 1"),
        ("x\ntotal = price * count\n", "total = prize * count", "2|total = price * count"),
        ("a\n", "something else", "nor anything like it"),
        ("", " ", "nor anything like it"),
    ],
)
def test_a_refusal_says_what_to_do(text, old, said):
    assert said in refusal(text, old)


def test_line_numbers_that_were_copied_from_a_read_are_overlooked():
    assert matching.edited("a\nb\nc\n", "a\n10|b\nc", "a\n10|b\nd") == "a\nb\nd\n"
    assert matching.edited("1|a\n", "1|a", "2|b") == "2|b\n"
