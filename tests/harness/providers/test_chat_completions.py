"""These tests cover how chat-completions replies are read over a real connection."""

import asyncio
import gc
import json
import random
import socket
from contextlib import aclosing
from pathlib import Path

import httpx2
import pytest

from harness.extensions import EventStream, ModelRetry
from harness.kernel import Agent, ContextOverflowError, ModelError, NoticeEvent, Request, Text, Usage, UserMessage
from harness.providers import ChatCompletions, http, loading
from support.model_server import END, Http, delta, error, sse, tool, usage

STREAMS = Path(__file__).with_name("streams")
JSON = {"Content-Type": "application/json"}
KEY = "sk-test-0123456789abcdef"


@pytest.fixture
async def chat(model):
    async with aclosing(ChatCompletions("m", base_url=model.url, api_key=KEY)) as made:
        yield made


async def ask(chat, text="Hi."):
    """Sends `text`, and returns the model's message and the text of the notices that came with the message."""
    *items, message = [item async for item in chat.stream(Request("", [UserMessage((Text(text),))]))]
    return message, " ".join(item.message for item in items if isinstance(item, NoticeEvent))


async def failure(chat):
    with pytest.raises(ModelError) as caught:
        await ask(chat)
    return caught.value


def cut(data, points):
    return [data[start:end] for start, end in zip([0, *points], [*points, len(data)], strict=True)]


@pytest.mark.parametrize(
    ("name", "said", "paths", "used", "notice"),
    [
        ("granite_parallel_step1", "", ["config.py", "util.py"], Usage(453, 440, 42), ""),
        ("ollama_granite_read_step1", "", ["/config.py"], Usage(372, 0, 21), ""),
        ("text_finish_length", "I'm sorry for", [], Usage(38, 25, 4), "output limit"),
        ("tool_call_truncated_length", "", [None], Usage(188, 187, 14), "output limit"),
    ],
)
async def test_a_recorded_reply_reads_the_same_however_it_is_cut(model, chat, name, said, paths, used, notice):
    data = (STREAMS / f"{name}.sse").read_bytes()
    points = [sorted(random.Random(seed).sample(range(1, len(data)), 40)) for seed in range(3)]
    for pieces in [[data], cut(data, range(1, len(data))), *(cut(data, each) for each in points)]:
        model.play(Http(pieces))
        message, notices = await ask(chat)
        assert (message.text, [call.arguments.get("path") for call in message.calls]) == (said, paths)
        assert message.usage == used
        assert notice in notices if notice else not notices


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("bytewise", [False, True])
async def test_anything_that_the_sse_spec_allows(model, chat, newline, bytewise):
    odd = "é\u2028\x85\U0001f600"
    data = b"".join(
        [
            b"\xef\xbb\xbf" + delta(content="a"),
            b": comment\n\nid: 1\nretry: 5\nunknown\n\n\ndata\n\n",
            b"event: ping\ndata: {}\n\nevent: keepalive\ndata: still here\n\n",
            b'event: message\ndata:{"choices":\n: between\ndata: [{"delta":{"content":"b"}}]}\n\n',
            sse({}) + sse({"choices": None}) + sse({"choices": [{}]}) + sse({"error": None}),
            b"event: chunk\n" + delta(content=odd),
            END,
        ]
    ).replace(b"\n", newline)
    model.play(Http(cut(data, range(1, len(data))) if bytewise else data))
    assert (await ask(chat))[0].text == "ab" + odd


async def test_a_server_that_does_not_stream(model, chat):
    message = {"content": "Both.", "tool_calls": [{"function": tool("read", p=n)} for n in (1, 2)]}
    model.play(Http(json.dumps({"choices": [{"message": message}]}).encode(), 200, JSON))
    message, _ = await ask(chat)
    assert (message.text, [call.arguments for call in message.calls]) == ("Both.", [{"p": 1}, {"p": 2}])


async def test_the_content_decides_whether_the_run_goes_on(model, chat):
    calls = [{"function": tool("read")}, {"function": {"name": "read", "arguments": "{oops"}}]
    model.play(delta("stop", tool_calls=calls) + END, delta("tool_calls", content="Done."))
    assert (await Agent(chat).run("Go.")).text == "Done."
    assert len(model.requests) == 2
    assert "You sent: {oops" in model.sent()
    model.check_pairs()


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [None],
        [b'data: {"choi'],
        [b"data: {broken\n\n", END],
        [delta("error"), END],
        [sse({"error": {"message": "overloaded", "code": 502}}), END],
        [sse({"error": "overloaded"}), END],
        [sse({"object": "error", "message": "overloaded"}), END],
        [b"event: error\ndata: overloaded\n\n", END],
    ],
)
async def test_a_stream_that_fails_is_retried_and_its_turn_dropped(model, chat, ending):
    model.play(Http([delta(content="Half", tool_calls=[{"function": tool("read")}]), *ending]), "Whole.")
    events = []
    await Agent(chat, extensions=[EventStream(events.append), ModelRetry(first_delay=0)]).run("Go.")
    assert " ".join(event.type for event in events) == "user assistant_delta retry assistant_delta assistant result"
    assert events[-1].text == "Whole."
    assert model.requests[0] == model.requests[1]


@pytest.mark.parametrize(
    ("reply", "code", "transient"),
    [
        (error(400, "no"), "bad_request", False),
        (error(401, "no"), "auth", False),
        (error(402, "no"), "credit", False),
        (error(404, "no"), "not_found", False),
        (error(429, "insufficient_quota"), "credit", False),
        (error(429, "prompt too long for your tokens per minute"), "rate_limit", True),
        (error(503, "busy"), "server", True),
        (error(400, "granite:latest does not support tools"), "unsupported", False),
        (Http(b"<html>\xff" * 9000, 502, {}), "server", True),
        (Http(b"<html>", 200, {"Content-Type": "text/html"}), "protocol", False),
    ],
)
async def test_a_failure_is_named(model, chat, reply, code, transient):
    model.play(reply)
    failed = await failure(chat)
    assert (failed.code, failed.transient) == (code, transient)
    assert model.url in str(failed)
    assert len(str(failed)) < 800


async def test_a_server_that_never_finishes_loading(model, chat, monkeypatch):
    monkeypatch.setattr(loading, "LOADING_SECONDS", -1)
    model.play(Http((STREAMS / "loading_503_chat.json").read_bytes(), 503, JSON))
    failed = await failure(chat)
    assert (failed.code, failed.transient) == ("loading", False) and model.url in str(failed)


async def test_a_server_that_is_not_running():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        async with aclosing(ChatCompletions("m", base_url=url)) as chat:
            assert (await failure(chat)).code == "unreachable"


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("0.5", 0.5), ("-3", 0), ("Sun, 06 Nov 1994 08:49:37 GMT", 0), ("soon", None)]
)
async def test_retry_after_is_read(model, chat, header, seconds):
    model.play(error(429, "slow down", **{"Retry-After": header}))
    assert (await failure(chat)).retry_after == seconds


@pytest.mark.parametrize(
    ("reply", "window"),
    [
        (error(400, "This model's maximum context length is 8192 tokens."), 8192),
        (error(400, "prompt too long; exceeded max context length by 9 tokens"), None),
        (error(400, "prompt is too long: 210000 tokens > 200000 maximum"), 200000),
        (Http((STREAMS / "error_context_overflow.json").read_bytes(), 400, JSON), 4096),
        (sse({"error": {"message": "the request exceeds the available context size"}}), None),
    ],
)
async def test_overflow_has_its_own_error(model, chat, reply, window):
    model.play(reply)
    failed = await failure(chat)
    assert isinstance(failed, ContextOverflowError)
    assert (failed.window_tokens, failed.transient) == (window, False)


@pytest.mark.parametrize(
    "reply",
    [
        error(401, f"Incorrect API key: {KEY}"),
        error(400, "x" * 585 + KEY),
        sse({"error": {"message": KEY}}),
        f"data: Bearer {KEY}\n\n".encode(),
    ],
)
async def test_a_key_that_the_server_quotes_is_hidden(model, chat, reply):
    model.play(reply)
    message = str(await failure(chat))
    assert model.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert KEY[:12] not in message
    assert "[key]" in message


async def test_a_key_in_the_url_is_hidden(model):
    model.play(error(404, f"no such page: /v1?api_key={KEY}"), "Hi.")
    url = model.url.replace("//", f"//me:{KEY}@") + f"?api_key={KEY}"
    async with aclosing(ChatCompletions("m", base_url=url)) as chat:
        assert KEY not in str(await failure(chat))
        assert KEY not in (await ask(chat))[0].origin


def test_misuse_raises_at_construction_without_quoting_the_key(model):
    keys = [(model.url, KEY + ending) for ending in ("\n", " ", "é")]
    for url, key in [*keys, (f"v1?key={KEY}", None), (f"http://127.0.0.1:{KEY}", None)]:
        with pytest.raises(ValueError, match=r"base_url|API key") as caught:
            ChatCompletions("m", base_url=url, api_key=key)
        assert KEY not in str(caught.value)


async def test_a_server_that_drops_most_of_the_prompt_is_reported_once(model, chat):
    model.play(*(delta("stop", content="Hi.") + usage(tokens) + END for tokens in (25_000, 4096, 4096)))
    warned = ["OLLAMA_CONTEXT_LENGTH" in (await ask(chat, "word " * 20_000))[1] for _ in range(3)]
    assert warned == [False, True, False]


async def test_a_reply_without_end_is_cut_off(model, chat, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 10_000)
    model.play(Http([b"data: ", *[b"x" * 1000] * 20]))
    assert (await failure(chat)).code == "protocol"


@pytest.mark.parametrize("parsed", [False, True])
async def test_a_call_written_as_text_is_parsed_or_explained(model, parsed):
    model.play((STREAMS / "smollm2_1.7b_tool_call_in_text.sse").read_bytes())
    async with aclosing(ChatCompletions("m", base_url=model.url, text_tool_calls=parsed)) as chat:
        message, notices = await ask(chat)
    assert [call.arguments for call in message.calls] == ([{"path": "config.py"}] if parsed else [])
    assert ("text_tool_calls" in notices) != parsed


async def test_one_connection_serves_every_turn(model, chat):
    model.play(tool("read"), error(503, "busy"), tool("read"), "Done.")
    await Agent(chat, extensions=[ModelRetry(first_delay=0)]).run("Go.")
    assert (len(model.requests), model.connections) == (4, 1)


async def test_cancelling_closes_the_connection():
    talking, hung_up = asyncio.Event(), asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + delta(content="Well"))
        await reader.read()
        writer.close()
        hung_up.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with aclosing(ChatCompletions("m", base_url=url)) as chat:
            events = EventStream(lambda event: event.type == "assistant_delta" and talking.set())
            task = asyncio.create_task(Agent(chat, extensions=[events]).run("Go."))
            await talking.wait()
            task.cancel()
            await asyncio.wait([task])
            await hung_up.wait()
    assert task.cancelled()


async def test_reasoning_and_signatures_go_back_only_to_their_origin_and_other_fields_never(model, chat):
    signed = {"id": "c", "extra_content": {"signature": "s"}, "function": {**tool("read"), "hint": 1}}
    model.play(delta("tool_calls", reasoning_content="Hm.", phase="work", tool_calls=[signed]) + END)
    request = Request("", [UserMessage((Text("Hi."),)), (await ask(chat))[0]])
    for name, url in [("m", model.url + "/"), ("other", model.url), ("m", model.url + "/other")]:
        async with aclosing(ChatCompletions(name, base_url=url)) as again:
            assert [item async for item in again.stream(request)]
    same, *others = (sent["messages"][1] for sent in model.requests[1:])
    plain = {"id": "c", "type": "function", "function": tool("read")}
    bare = {"role": "assistant", "content": None, "tool_calls": [plain]}
    assert same == {**bare, "reasoning_content": "Hm.", "tool_calls": [{**plain, "extra_content": {"signature": "s"}}]}
    assert request.messages[1].extra == {"phase": "work"}
    assert others == [bare, bare]


async def test_no_request_waits_for_the_garbage_collector(chat):
    def alive():
        return sum(type(each) is httpx2.Request for each in gc.get_objects())

    gc.disable()
    try:
        before = alive()
        for _ in range(5):
            await ask(chat)
        assert alive() <= before + 1
    finally:
        gc.enable()
