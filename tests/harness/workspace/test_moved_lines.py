"""These tests reorder similar functions while the user types in one of them."""

import itertools

import pytest

from harness.workspace.text import diff
from harness.workspace.text.merge import merged
from harness.workspace.text.moved_lines import around_typing
from harness.workspace.text.strings import spliced

NAMES = "user", "order", "cart"
TYPED = "    log.info('fetched', id)\n"


def module(names, typed_in=None, line=TYPED):
    body = "def get_{0}(id):\n    resp = get(f'/{0}/')\n    resp.raise_for_status()\n{1}    return resp.json()\n\n\n"
    return "".join(body.format(name, line if name == typed_in else "") for name in names)


@pytest.mark.parametrize("typed_in", NAMES)
@pytest.mark.parametrize("order", [*itertools.permutations(NAMES)][1:], ids="-".join)
def test_typing_and_the_cursor_stay_in_their_function(order, typed_in):
    base, typed, wanted = module(NAMES), module(NAMES, typed_in), module(order, typed_in)
    assert merged(base, typed, module(order)) == (wanted, None)
    half = "    log.info('fe\n"
    assert merged(module(NAMES, typed_in, half), typed, module(order, typed_in, half)) == (wanted, None)
    splices = around_typing(base, typed, diff.hunks(typed, wanted))
    at = typed.index(TYPED)
    assert spliced(typed, splices) == wanted
    assert all(each.end <= at or each.start >= at + len(TYPED) - 1 for each in splices)
