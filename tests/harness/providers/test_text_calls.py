import pytest

from harness.kernel import AssistantMessage, Text
from harness.providers.text_calls import with_text_calls

CALL = '{"name": "write", "arguments": {"text": "</tool_call>"}}'


def parse(text):
    return with_text_calls(AssistantMessage((Text(text),)))


@pytest.mark.parametrize(
    ("text", "prose", "count"),
    [
        ("No calls.", "No calls.", 0),
        (f"Sure.\n<tool_call>\n{CALL}\n</tool_call>", "Sure.", 1),
        (f"<tool_call>{CALL}</tool_call>and<tool_call>{CALL}", "and", 2),
        (f"<tool_call>[{CALL}, {CALL}]</tool_call>", "", 2),
        (f"<tool_call>{CALL.replace('arguments', 'parameters')}</tool_call>", "", 1),
    ],
)
def test_calls_move_out_of_the_text(text, prose, count):
    message = parse(text)
    assert message.text == prose
    assert [(call.name, call.arguments) for call in message.calls] == [("write", {"text": "</tool_call>"})] * count


@pytest.mark.parametrize("block", ["", CALL[:-1], '{"arguments": {}}', "[" * 100_000], ids=len)
def test_nothing_from_a_broken_block_on_runs(block):
    good, broken = parse(f"<tool_call>{CALL}</tool_call><tool_call>{block}</tool_call><tool_call>{CALL}").calls
    assert good.problem is None
    assert "did not run" in broken.problem
