"""These tests cover the end of an answer: the reason that the server gives, and the tokens that it counts."""

from contextlib import aclosing

import pytest

from harness.kernel import ModelError, Request, Text, UserMessage
from harness.providers.chat_reply import ChatReply
from harness.providers.endings import ending_of
from support.model_server import END, delta, sse, usage
from support.stand_ins import STAND_INS, Answer, named


@pytest.mark.parametrize(
    ("ending", "reasons"),
    [
        ("done", [None, "stop", "STOP", "eos", "end_turn", "stop_sequence", "function_call", "tool-calls"]),
        ("cut", ["length", "MAX_TOKENS", "model_length"]),
        ("filtered", ["content_filter: PROHIBITED_CONTENT", "SAFETY", "sensitive"]),
        ("failed", ["function_call_filter: MALFORMED_FUNCTION_CALL", "insufficient_system_resource", "abort", "new"]),
    ],
)
def test_what_a_reason_means(ending, reasons):
    assert set(map(ending_of, reasons)) == {ending}


def response(**fields):
    counted = {"input_tokens": 5, "output_tokens": 7}
    return named([{"type": "response.completed", "response": {"usage": counted, **fields}}])


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("openai", delta("insufficient_system_resource", content="The") + delta("stop") + usage(5, 7) + END),
        (
            "openrouter",
            sse({"choices": [{"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]})
            + usage(5, 7),
        ),
        ("anthropic", STAND_INS["anthropic"].stream(Answer("The"), "one_from_the_future")),
        ("responses", response(status="cancelled")),
        ("responses", response(status="incomplete", incomplete_details={"reason": "reasoning_deadline_exceeded"})),
    ],
    ids=["chat", "router", "anthropic", "cancelled", "deadline"],
)
async def test_an_answer_that_fails_is_paid_for_and_can_be_tried_again(model, tmp_path, name, reply):
    model.play(reply)
    async with aclosing(STAND_INS[name].open(model, tmp_path)) as provider:
        with pytest.raises(ModelError, match="ended the answer early") as caught:
            _ = [each async for each in provider.stream(Request("", [UserMessage((Text("Hello"),))]))]
    assert caught.value.transient and caught.value.usage.output_tokens == 7


@pytest.mark.parametrize(
    ("more", "output"),
    [
        ({"total_tokens": 6200}, 5200),
        ({"total_tokens": 6200, "completion_tokens_details": {"reasoning_tokens": 5000}}, 5200),
        ({"completion_tokens_details": {"reasoning_tokens": 5000}}, 5200),
        ({"total_tokens": 1200, "completion_tokens_details": {"reasoning_tokens": 150}}, 200),
        ({"total_tokens": 9200, "cache_read_input_tokens": 8000}, 200),
    ],
)
def test_reasoning_is_counted_as_output_once(more, output):
    reply = ChatReply()
    reply.add({"usage": {"prompt_tokens": 1000, "completion_tokens": 200, **more}})
    assert reply.message("").usage.output_tokens == output
