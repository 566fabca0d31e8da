from textwrap import indent

import pytest

from harness.workspace.text.merge import merged

FUNCTION = (
    "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result\n"
)


def wrapped(text):
    return "class Cart:\n" + indent(text, "    ")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("price\n", "price\n        print(item)\n"),
        ("= 0\n", "= 0  # cents\n    count = 1\n"),
        ("(items):\n", "(items):\n    count = 1\n"),
        ("price\n", "price\n    if result:\n\n        print(result)\n"),
    ],
)
def test_typed_lines_stay_in_their_block_when_it_is_wrapped_or_unwrapped(old, new, line_end):
    texts = FUNCTION, FUNCTION.replace(old, new)
    plain, typed, inside, typed_inside = (each.replace("\n", line_end) for each in (*texts, *map(wrapped, texts)))
    assert merged(plain, typed, inside) == (typed_inside, None)
    assert merged(inside, typed_inside, plain) == (typed, None)


def test_a_line_at_the_margin_goes_along_only_from_between_shifted_lines():
    assert merged(FUNCTION, FUNCTION + "LIMIT = 1\n", wrapped(FUNCTION)).text == wrapped(FUNCTION) + "LIMIT = 1\n"
    base, typed = "a = 1\nc = 3\n", "a = 1\nb = 2\nc = 3\n"
    assert merged(base, typed, wrapped(base)) == merged(base, typed, wrapped(base), theirs_first=True)
    assert merged(base, typed, wrapped(base)) == (wrapped(typed), None)


def test_typing_is_not_shifted_twice():
    typed = wrapped(FUNCTION.replace("= 0\n", "= 0\n    count = 1\n"))
    assert merged(FUNCTION, typed, wrapped(FUNCTION)).text == typed
