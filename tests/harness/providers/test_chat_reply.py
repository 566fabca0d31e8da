import json
import sys
import tracemalloc

import pytest

from harness.kernel import AssistantDelta, ModelError, ReasoningDelta, Usage
from harness.providers.arguments import MAX_CALLS
from harness.providers.chat_reply import ChatReply


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def fragment(index=None, call_id=None, name=None, arguments=None):
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}])


def build(*chunks):
    reply = ChatReply()
    for each in chunks:
        reply.add(each)
    return reply.message("here")


A, B = '{"p":"a"}', '{"p":"b"}'
OPEN, A_END, B_END = '{"p":', '"a"}', '"b"}'
TWO_CALLS = {
    "interleaved": [(0, "x", "read", OPEN), (1, "y", "read", OPEN), (0, None, None, A_END), (1, None, None, B_END)],
    "no index": [(None, "x", "read", OPEN), (None, None, None, A_END), (None, "y", "read", B)],
    "no index, interleaved": [
        (None, "x", "read", OPEN),
        (None, "y", "read", OPEN),
        (None, "x", None, A_END),
        (None, "y", None, B_END),
    ],
    "index only at the start": [
        (0, "x", "read", OPEN),
        (None, None, None, A_END),
        (1, "y", "read", OPEN),
        (None, None, None, B_END),
    ],
    "always index 0": [(0, "x", "read", A), (0, "y", "read", OPEN), (0, None, None, B_END)],
    "an index for each fragment": [(0, "x", "read", OPEN), (1, None, None, A_END), (2, "y", "read", B)],
    "no id": [(0, None, "read", A), (1, None, "read", B)],
    "neither": [(None, None, "read", A), (None, None, None, "\n"), (None, None, "read", B)],
    "one id": [(0, "x", "read", OPEN), (1, "x", "read", OPEN), (0, "x", None, A_END), (1, "x", None, B_END)],
    "one id and one index": [(0, "x", "read", A), (0, "x", "read", B)],
    "an id for each fragment": [(0, "x", "read", OPEN), (0, "y", None, A_END), (1, "z", "read", B)],
    "an id and the name in each": [(0, "x", "read", OPEN), (0, "y", "read", A_END), (1, "z", "read", B)],
    "all repeated": [(0, "x", "read", OPEN), (0, "x", "read", A_END), (0, "x", "read", ""), (1, "y", "read", B)],
    "a late name": [(0, "x", None, OPEN), (0, None, "read", A_END), (1, "y", "read", B)],
    "a name in pieces": [(0, "x", "re", ""), (0, None, "ad", A), (1, "y", "read", B)],
    "an empty last fragment": [(0, "x", "read", A), (1, "y", "read", B), (2, None, None, "")],
}


@pytest.mark.parametrize("fragments", TWO_CALLS.values(), ids=TWO_CALLS)
def test_calls_stay_apart_and_whole(fragments):
    calls = build(*(fragment(*each) for each in fragments)).calls
    assert [(call.name, call.arguments) for call in calls] == [("read", {"p": "a"}), ("read", {"p": "b"})]


def test_different_tools_without_arguments_stay_apart():
    assert [call.name for call in build(fragment(name="one"), fragment(name="two")).calls] == ["one", "two"]


def test_braces_and_escapes_in_a_string_do_not_end_a_call():
    arguments = {"code": '}{ "}{" \\', "more": {"deep": "\\\\}{"}}
    calls = build(*(fragment(name="write", arguments=letter) for letter in json.dumps(arguments) * 2)).calls
    assert [call.arguments for call in calls] == [arguments, arguments]


@pytest.mark.parametrize(
    ("sent", "read"), [("", {}), (" ", {}), (None, {}), ("null", {}), ({"p": 1}, {"p": 1}), (json.dumps(A), {"p": "a"})]
)
def test_odd_arguments_are_accepted(sent, read):
    [call] = build(fragment(0, "x", "read", sent)).calls
    assert (call.arguments, call.problem) == (read, None)


@pytest.mark.parametrize(
    "sent", [OPEN, "{'p': 1}", '{"p":1,}', A + B, "[1]", 7, '{"p":NaN}', '{"p":1e999}', '{"p":' * 200 + "1" + "}" * 200]
)
def test_broken_arguments_are_never_repaired(sent):
    [call] = build(fragment(0, "x", "read", sent)).calls
    assert call.arguments == {}
    assert "not a JSON object" in call.problem


@pytest.mark.parametrize(("last", "cut"), [("", True), (OPEN, True), ('{"p":"}', True), (B, False), (B + "\n", False)])
def test_only_the_call_that_the_limit_cut_is_refused(last, cut):
    first, second = build(fragment(0, "x", "read", A), fragment(1, "y", "read", last), chunk("length")).calls
    assert first.problem is None
    assert ("cut off" in (second.problem or "")) == cut


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "Hm."},
        {"reasoning": "Hm."},
        {"reasoning_text": "Hm."},
        {"thinking": "Hm."},
        {"reasoning": "Hm.", "reasoning_content": "Hm."},
        {"reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
    ],
)
def test_reasoning_is_shown_once_and_stored(delta):
    reply = ChatReply()
    assert reply.add(chunk(**delta)) + reply.add(chunk(content="Yes.")) == [
        ReasoningDelta("Hm."),
        AssistantDelta("Yes."),
    ]
    assert [part.text for part in reply.message("here").parts] == ["Hm.", "Yes."]


def test_unknown_fields_add_up():
    details = [{"text": "a"}, {"text": "a"}, {"text": "", "signature": "sig"}]
    message = build(
        *(chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **each}]) for each in details),
        chunk(reasoning_details=[{"type": "reasoning.encrypted", "data": "x"}]),
        *(chunk(phase="final", audio={"words": word}, notes=[word], unset=None) for word in ("a", "", "b", "c")),
    )
    assert json.loads(json.dumps(message.extra)) == {
        "reasoning_details": [
            {"type": "reasoning.text", "index": 0, "text": "aa", "signature": "sig"},
            {"type": "reasoning.encrypted", "data": "x"},
        ],
        "phase": "final",
        "audio": {"words": "abc"},
        "notes": ["a", "", "b", "c"],
    }


def test_a_character_split_between_chunks_is_mended():
    message = build(
        chunk(content="\ud83d"),
        chunk(content="\ude00"),
        fragment(0, "x", "write", '{"p":"\ud83d'),
        fragment(0, arguments='\ude00"}'),
    )
    assert message.text == message.calls[0].arguments["p"] == "\U0001f600"


def test_a_closing_copy_of_the_message_is_not_added_again():
    assert build(chunk(content="Hi."), {"choices": [{"delta": {}, "message": {"content": "Hi."}}]}).text == "Hi."


def test_a_refusal_is_text():
    assert build(chunk(content=None, refusal="No.")).text == "No."


def test_the_last_usage_counts():
    last = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4, "cost": 0.5}
    assert build({"usage": {"prompt_tokens": 1}}, {"usage": last}, {"usage": None}).usage == Usage(9, 4, 2, 0.5)


@pytest.mark.parametrize(
    "wrong", [{"choices": "x"}, {"choices": [None]}, {"usage": 3}, chunk(content=3), chunk(tool_calls=[3])]
)
def test_a_chunk_of_the_wrong_shape_is_a_model_error(wrong):
    with pytest.raises(ModelError, match="wrong shape"):
        build(wrong)


def test_calls_without_end_are_refused():
    with pytest.raises(ModelError, match="more than"):
        build(*(fragment(n, None, "read") for n in range(MAX_CALLS + 1)))


def test_a_megabyte_of_arguments_in_tiny_fragments():
    text = json.dumps({"content": "{x}\n" * 200_000})
    pieces = [fragment(0, arguments=text[n : n + 16]) for n in range(0, len(text), 16)]
    assert build(fragment(0, "x", "write"), *pieces).calls[0].arguments == json.loads(text)


LONG_STREAMS = {
    "text": lambda n, piece: chunk(content=piece),
    "an unknown field": lambda n, piece: chunk(transcript=piece),
    "reasoning details": lambda n, piece: chunk(reasoning_details=[{"type": "reasoning.text", "text": piece}]),
    "a repeated name": lambda n, piece: fragment(0, "x", "write", piece),
    "a rising index": lambda n, piece: fragment(n, arguments=piece),
}


@pytest.mark.parametrize("make", LONG_STREAMS.values(), ids=LONG_STREAMS)
def test_a_fragment_does_not_copy_what_came_before(make):
    """The test measures memory, not time, because a copy would need as much memory again as the stream so far."""
    reply, earlier = ChatReply(), '{"content":"' + "x" * 1_000_000
    for n, piece in enumerate([earlier, "{a}", "{b}"]):
        reply.add(make(n, piece))
    tracemalloc.start()
    try:
        for n in range(3, 10):
            reply.add(make(n, "{c}"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sys.getsizeof(earlier) / 4
