from hypothesis import given
from hypothesis import strategies as st

from orca_client.chat.blocks import Blocks

PARTS = [
    "Intro\nline\n",
    "1. item\n\n   more\n",
    "````md\n```\n\nstill code\n````\n",
    "- ~~~\n\n  x\n  ~~~\n",
    "```a``` b\n",
    "End",
]
TEXT = "\n".join(PARTS)


@given(st.lists(st.integers(0, len(TEXT))).map(sorted))
def test_blocks_are_the_same_wherever_the_stream_is_cut(cuts):
    blocks = Blocks()
    finished = [
        each for start, end in zip([0, *cuts], [*cuts, None], strict=True) for each in blocks.add(TEXT[start:end])
    ]
    assert [*finished, blocks.rest()] == PARTS


def test_the_tail_of_long_code_is_still_code():
    blocks = Blocks()
    assert blocks.add("```python\n" + "".join(f"x{n}\n\n" for n in range(100)) + "last") == []
    assert blocks.tail(2) == "```python\nx99\n\nlast"
