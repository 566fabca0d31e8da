from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from orca_daemon.wire import rope
from support.editor import index_of, position

TEXT = st.text("ab\r\n\f\u2028😀é", max_size=30)


@settings(max_examples=300)
@given(TEXT, st.lists(st.tuples(st.integers(0, 40), st.integers(0, 8), TEXT), max_size=6))
def test_a_rope_agrees_with_a_plain_string(text, edits):
    with mock.patch.object(rope, "_CHUNK", 2):
        now = rope.Rope.of(text)
        for start, length, new in edits:
            start = min(start, len(text))
            end = min(start + length, len(text))
            now, text = now.spliced(start, end, new), text[:start] + new + text[end:]
    assert now.text == text and len(now) == len(text)
    for offset in range(len(text) + 1):
        if text[max(offset - 1, 0) : offset + 1] != "\r\n":
            assert now[offset : offset + 7] == text[offset : offset + 7]
            place = position(text, offset)
            assert now.position(offset) == place
            assert now.offset(place["line"], place["character"]) == offset
            assert now.offset(place["line"], 999) == index_of(text, {**place, "character": 999})
    assert now.offset(999, 0) == len(text)
