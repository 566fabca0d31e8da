"""These tests check what every provider must do. Each provider runs against a stand-in for its server."""

import asyncio
import itertools
import json
import re
import threading
from contextlib import aclosing

import pytest
from pydantic import TypeAdapter

from harness.extensions import EventStream, ModelRetry
from harness.kernel import (
    Agent,
    AssistantMessage,
    Call,
    ContextOverflowError,
    Image,
    ModelError,
    NoticeEvent,
    Reasoning,
    Request,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    Transcript,
    Usage,
    UserMessage,
)
from harness.providers import Tuning
from support.daemon import KEY
from support.model_server import Http
from support.pictures import picture
from support.stand_ins import SIGNATURE, STAND_INS, Answer, refusal

SPEC = ToolSpec("echo", "Says it back.", {"type": "object", "properties": {"word": {"type": "string"}}})
HELLO = Request("Be brief.", [UserMessage((Text("Hello"),))], [SPEC])
BUSY = Answer("Sur é😀", [("echo", {"word": "one é"}), ("echo", {"word": "two"})], "Hm 😀.")


class Echo:
    spec = SPEC

    async def run(self, arguments, context):
        return ToolResult(f"heard {arguments['word']}")


@pytest.fixture(params=STAND_INS)
def protocol(request):
    return STAND_INS[request.param]


@pytest.fixture
async def provider(protocol, model, tmp_path):
    async with aclosing(protocol.open(model, tmp_path)) as opened:
        yield opened
    for request in model.requests:
        protocol.check(request)
    assert set(model.paths) <= {protocol.path}


async def items(provider, request=HELLO):
    return [item async for item in provider.stream(request)]


def shown(streamed, kind):
    return "".join(item.text for item in streamed if getattr(item, "type", "") == kind)


def agent(provider, events):
    extensions = [ModelRetry(first_delay=0.001), EventStream(events.append)]
    return Agent(provider, tools=[Echo()], extensions=extensions, system="Be brief.")


def assert_is_busy(streamed):
    message = streamed[-1]
    assert (shown(streamed, "assistant_delta"), shown(streamed, "reasoning_delta")) == (BUSY.text, BUSY.thought)
    assert [(call.name, call.arguments) for call in message.calls] == BUSY.calls
    assert (message.text, message.parts[0].text, message.usage) == (BUSY.text, BUSY.thought, Usage(100, 60, 7))


async def test_parallel_calls_go_out_and_their_results_come_back(protocol, provider, model):
    model.play(protocol.stream(BUSY), protocol.stream(Answer("Done.")))
    assert (await agent(provider, []).run("Go.")).text == "Done."
    sent = json.dumps(model.requests[1], ensure_ascii=False)
    assert sent.index("heard one é") < sent.index("heard two") and (SIGNATURE in sent) == protocol.signs
    assert KEY in str(model.headers[0].values()) and model.connections == 1


async def test_a_stream_that_arrives_byte_by_byte(protocol, provider, model):
    model.play(Http([bytes([byte]) for byte in protocol.stream(BUSY)]))
    assert_is_busy(await items(provider))


async def test_a_stream_that_is_cut_off_is_whole_or_is_tried_again(protocol, provider, model):
    stream, failures = protocol.stream(Answer("Hi", [("echo", {"word": "é"})])), 0
    edges = [found.start() for found in re.finditer(rb"[\n\x80-\xff]", stream)]
    ends = {edge + step for edge in edges for step in range(-2, 3)} | set(range(0, len(stream), 11))
    for end in sorted(ends & set(range(len(stream)))):
        model.play(stream[:end])
        try:
            message = (await items(provider))[-1]
        except ModelError as error:
            assert error.transient, end
            failures += 1
        else:
            assert (message.text, [call.arguments for call in message.calls]) == ("Hi", [{"word": "é"}]), end
    assert failures > len(ends) / 2
    del model.requests[1:]


@pytest.mark.parametrize("fault", ["inside", "cut", "429", "529"])
async def test_a_failure_that_may_pass_is_tried_again(protocol, provider, model, fault):
    start = protocol.stream(Answer("Half of it. ZZ")).split(b"Z")[0].rpartition(b"\n\n")[0] + b"\n\n"
    faults = {"inside": start + protocol.broken_inside, "cut": Http([start, None])}
    model.play(faults.get(fault) or refusal(int(fault), {"error": "Overloaded"}), protocol.stream(Answer("Whole.")))
    events = []
    assert (await agent(provider, events).run("Go.")).text == "Whole."
    (retry,) = (event for event in events if event.type == "retry")
    assert ("Overloaded" in retry.message or fault == "cut") and model.requests[0] == model.requests[1]


@pytest.mark.parametrize(
    "garbage", [b"data: {]\n\n", b'data: {"type": "content_block_delta", "choices": 1, "content": 1}\n\n']
)
async def test_garbage_is_a_model_error(provider, model, garbage):
    model.play(garbage)
    with pytest.raises(ModelError):
        await items(provider)


async def test_cancelling_hangs_up(protocol, provider, model):
    gate, hung_up = threading.Event(), threading.Event()

    def endless():
        try:
            yield protocol.stream(Answer("A long answer. ZZ")).split(b"Z")[0].rpartition(b"\n\n")[0] + b"\n\n"
            while gate.wait(30):
                yield b":\n\n" * 1000
        finally:
            hung_up.set()

    model.play(Http(endless()))
    events = []
    run = asyncio.create_task(agent(provider, events).run("Go."))
    while not shown(events, "assistant_delta"):
        await asyncio.sleep(0.005)
    run.cancel()
    await asyncio.wait([run])
    gate.set()
    assert run.cancelled() and await asyncio.to_thread(hung_up.wait, 30)


async def test_overflow(protocol, provider, model):
    model.play(protocol.overflow)
    with pytest.raises(ContextOverflowError) as caught:
        await items(provider)
    assert caught.value.window_tokens == (None if protocol.path == "/v1/responses" else 8192)


@pytest.mark.parametrize(
    ("fault", "code", "named"),
    [("no_credit", "credit", "credit"), ("no_model", "not_found", "check model"), ("key", "auth", "check")],
)
async def test_a_lasting_failure_is_one_line(protocol, provider, model, fault, code, named):
    model.play(getattr(protocol, fault, refusal(401, {"error": {"message": f"Bad key\n{KEY}"}})))
    with pytest.raises(ModelError) as caught:
        await items(provider)
    said = str(caught.value)
    assert (caught.value.code, caught.value.transient) == (code, False)
    assert named in said and "\n" not in said and KEY not in said


async def test_a_call_that_the_output_limit_cut_does_not_run(protocol, provider, model):
    model.play(protocol.stream(Answer(calls=BUSY.calls, is_cut=True)))
    *_, notice, message = await items(provider)
    assert [call.problem and "cut off" in call.problem for call in message.calls] == [None, True]
    assert "output limit" in notice.message


async def test_a_server_that_is_loading_is_waited_for(protocol, provider, model):
    loading = refusal(503, {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}})
    if protocol.name == "raw":
        answers = itertools.chain([loading] * 6, itertools.repeat(refusal(200, {})))
        model.pages["/props"] = lambda: next(answers)
        model.play(protocol.stream(BUSY))
    else:
        model.play(*[loading] * 6, protocol.stream(BUSY))
    streamed = await items(provider)
    assert ["loading" in each.message for each in streamed if isinstance(each, NoticeEvent)] == [True]
    assert_is_busy(streamed)


async def test_tuning_is_sent_only_where_the_protocol_has_it(protocol, model, tmp_path):
    tuning = Tuning(temperature=0, max_output_tokens=2000, stop=("END",), reasoning_effort="high")
    model.play(*[protocol.stream(Answer("Hi"))] * 2)
    for options in ({}, {"tuning": tuning}):
        async with aclosing(protocol.open(model, tmp_path, **options)) as provider:
            await items(provider)
    plain, tuned = model.requests
    protocol.check(tuned)
    reasoning = {"reasoning": {"effort": "high", "summary": "auto"}}
    assert {name: value for name, value in tuned.items() if plain.get(name) != value} == {
        "openai": {"temperature": 0, "max_tokens": 2000, "stop": ["END"], "reasoning_effort": "high"},
        "openrouter": {"temperature": 0, "max_tokens": 2000, "stop": ["END"], "reasoning": {"effort": "high"}},
        "anthropic": {
            "max_tokens": 2000,
            "stop_sequences": ["END"],
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": "high"},
        },
        "responses": {"temperature": 0, "max_output_tokens": 2000, **reasoning},
        "codex": reasoning,
        "raw": {"temperature": 0, "n_predict": 2000, "stop": ["END", "<|im_end|>"]},
    }[protocol.name]


async def test_an_untidy_conversation_is_still_a_valid_request(protocol, provider, model):
    image = Image("image/png", picture())
    messages = [
        UserMessage((Text(""), image)),
        AssistantMessage((Reasoning("only a thought"), Text(" \n"))),
        UserMessage((Text("lone \ud83d half"),), "notice"),
        AssistantMessage((Text(""), Call("a", "no such.tool", {}, "broken"), Call("b", "", {}))),
        ToolMessage("a", "no such.tool", ToolResult("", is_error=True)),
        ToolMessage("b", "", ToolResult(" ", images=(image,))),
        UserMessage((Text("Steer."),), "steer"),
    ]
    model.play(protocol.stream(Answer("Hi")))
    await items(provider, Request("", messages, [SPEC]))
    sent = json.dumps(model.requests[0])
    assert sent.count(picture()) == (0 if protocol.name == "raw" else 2) and "only a thought" not in sent


@pytest.mark.parametrize("earlier", STAND_INS.values(), ids=STAND_INS)
async def test_a_session_goes_on_with_any_other_provider(earlier, protocol, model, tmp_path):
    transcript = Transcript()
    for each, address in ((earlier, model.url.replace("127.0.0.1", "localhost")), (protocol, model.url)):
        model.url = address
        model.play(each.stream(BUSY), each.stream(Answer("Done.")))
        async with aclosing(each.open(model, tmp_path, **{"name": address} if each.name == "raw" else {})) as provider:
            await agent(provider, []).run("Go.", transcript)
    for request in model.requests[2:]:
        protocol.check(request)
    taken_over = json.dumps(model.requests[2], ensure_ascii=False)
    assert "heard two" in taken_over and SIGNATURE not in taken_over and BUSY.thought not in taken_over
    assert len(transcript.call_ids) == 4


@pytest.mark.parametrize("protocol", [each for each in STAND_INS.values() if each.signs], ids=lambda each: each.name)
async def test_reasoning_that_the_server_refuses_is_left_out_for_good(protocol, provider, model):
    stale = refusal(400, {"error": {"message": "messages.1.content.0: Invalid `signature` in `thinking` block"}})
    model.play(protocol.stream(BUSY), stale, protocol.stream(BUSY), protocol.stream(Answer("Done.")), stale, stale)
    await agent(provider, []).run("Go.")
    assert [SIGNATURE in json.dumps(request) for request in model.requests] == [False, True, False, True]
    assert json.dumps(model.requests[3]).count(SIGNATURE) == 1
    with pytest.raises(ModelError, match="signature"):
        await items(provider)


def test_the_stand_ins_send_what_the_makers_packages_expect():
    from anthropic.types import RawMessageStreamEvent
    from openai.types.responses import ResponseStreamEvent

    for name, kind in (("anthropic", RawMessageStreamEvent), ("responses", ResponseStreamEvent)):
        events = [*STAND_INS[name].events(BUSY), *STAND_INS[name].events(Answer("Hi", is_cut=True))]
        assert len(TypeAdapter(list[kind]).validate_python(events)) > 15


def test_the_check_of_requests_refuses_a_wrong_one():
    request = {
        "model": "m",
        "stream": True,
        "max_tokens": 1,
        "messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}],
    }
    STAND_INS["anthropic"].check(request)
    for wrong in ({"temperature": 0}, {"max_tokens": "1"}, {"system": [{"type": "text", "text": "a", "more": 1}]}):
        with pytest.raises(AssertionError):
            STAND_INS["anthropic"].check(request | wrong)
