"""These tests cover what each service needs, according to the sources that `services.py` cites, and what the provider
learns from a server.
"""

import json
import re
import threading
from contextlib import aclosing

import pytest

from harness import Agent, Workspace, core_tools
from harness.context import ContextBudget, tokens
from harness.extensions import EventStream, ModelRetry, UsageMeter
from harness.kernel import (
    AssistantMessage,
    Call,
    ContextOverflowError,
    Image,
    ModelError,
    NoticeEvent,
    Request,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from harness.providers import AnthropicMessages, ChatCompletions, Responses, Tuning, silence
from harness.providers.failures import failure
from harness.providers.local import suggestions
from harness.providers.services import ANY_SERVER, SERVICES, service_at
from support.model_server import END, Http, delta, error, held, sse, tool, usage
from support.pictures import opened, picture
from support.stand_ins import STAND_INS, Answer

HELLO = UserMessage((Text("Hello"),))
READ = ToolSpec("read_file", "", {"type": "object"})
ANTHROPIC = STAND_INS["anthropic"]


@pytest.fixture
def ask(model):
    async def asking(*messages, reply="Hi", kind=ChatCompletions, name="m", tools=(), **options):
        model.play(*reply if isinstance(reply, list) else [reply])
        async with aclosing(kind(name, base_url=model.url, **options)) as provider:
            return [item async for item in provider.stream(Request("Be brief.", messages or [HELLO], tools, "abc"))]

    return asking


def exchange(call_id="call_1", **result):
    call = AssistantMessage((Call(call_id, "read_file", {}),), origin="another")
    return HELLO, call, ToolMessage(call_id, "read_file", ToolResult(**{"text": "ok", **result}))


def sent_images(model):
    return re.findall(r"data:(image/\w+);base64,([^\"]+)", model.sent())


def test_a_service_is_known_by_its_host_alone():
    assert service_at("https://API.groq.com/openai/v1") is SERVICES["groq"]
    assert service_at("https://ours.openai.azure.com/openai/v1") is SERVICES["azure"]
    assert service_at("https://api.openai.com.example.org/v1") is service_at("http://x/api.openai.com") is ANY_SERVER


async def test_groq_gets_its_reasoning_back_and_not_its_channel(ask, model):
    answer = (await ask(reply=delta("stop", channel="analysis", reasoning="Hm", content="Hi") + END, service="groq"))[
        -1
    ]
    await ask(HELLO, answer, HELLO, service="groq")
    assert model.requests[-1]["messages"][2] == {"role": "assistant", "content": "Hi", "reasoning": "Hm"}


async def test_reasoning_content_is_never_left_out_once_it_is_needed(ask, model):
    await ask(*exchange(), service="deepseek")
    assert model.requests[-1]["messages"][2]["reasoning_content"] == ""
    thought = (await ask(reply=delta("stop", reasoning_content="Hm", content="Hi") + END))[-1]
    await ask(*exchange("a"), thought, *exchange("b"))
    answers = [each for each in model.requests[-1]["messages"] if each["role"] == "assistant"]
    assert [each.get("reasoning_content") for each in answers] == [None, "Hm", ""]


async def test_mistral_gets_plain_ids_and_no_user_after_a_result(ask, model):
    await ask(*exchange("toolu_01-long", images=(Image("image/png", picture()),)), HELLO, service="mistral")
    sent = model.requests[-1]
    assert [each["role"] for each in sent["messages"]][2:] == ["assistant", "tool", "assistant", "user"]
    assert re.fullmatch("[A-Za-z0-9]{9}", sent["messages"][3]["tool_call_id"]) and "stream_options" not in sent
    assert len(sent_images(model)) == 1
    model.check_pairs()


async def test_gemini_gets_a_signature_on_foreign_calls_and_no_open_object(ask, model, tmp_path):
    (call_tool,) = (each for each in core_tools(Workspace(tmp_path)) if each.spec.name == "call_tool")
    for service in (None, "gemini"):
        await ask(*exchange(), tools=[call_tool.spec], service=service)
    usual, gemini = (each["tools"][0]["function"]["parameters"]["properties"]["arguments"] for each in model.requests)
    assert usual["additionalProperties"] is True and gemini["type"] == "string"
    assert "thought_signature" in model.sent() and "thought_signature" not in model.sent(0)
    assert call_tool.resolve(Call("", "call_tool", {"name": "t", "arguments": '{"a": 1}'})).arguments == {"a": 1}


async def test_codex_gets_its_headers_and_the_system_prompt_as_an_item(ask, model):
    await ask(reply=STAND_INS["responses"].stream(Answer("Hi")), kind=Responses, service="codex")
    assert (model.headers[0]["session-id"], model.headers[0]["originator"]) == ("abc", "orca-daemon")
    assert model.requests[0]["input"][0]["role"] == "developer" and "instructions" not in model.requests[0]


def supporting(*names, without=()):
    return {name: {"supported": name not in without} for name in (*names, *without)}


@pytest.mark.parametrize(
    ("effort", "types", "thinking", "level"),
    [
        ("none", supporting("disabled"), "disabled", None),
        ("none", supporting("between_tools", without=["disabled"]), "between_tools", None),
        ("none", supporting("adaptive", without=["disabled", "between_tools"]), "adaptive", "low"),
        ("xhigh", supporting("adaptive"), "adaptive", "high"),
        ("max", supporting("adaptive"), "adaptive", "max"),
    ],
)
async def test_thinking_follows_the_models_capabilities(ask, model, effort, types, thinking, level):
    capabilities = {"thinking": {"types": types}, "effort": supporting("low", "medium", "high", "max")}
    model.pages["/v1/models/m"] = {"max_tokens": 128_000, "capabilities": capabilities}
    await ask(reply=ANTHROPIC.stream(Answer("Hi")), kind=AnthropicMessages, tuning=Tuning(reasoning_effort=effort))
    (sent,) = model.requests
    assert (sent["thinking"]["type"], sent.get("output_config", {}).get("effort")) == (thinking, level)
    assert sent["max_tokens"] == 128_000


async def test_an_output_limit_that_is_too_high_is_asked_for_and_lowered(ask, model):
    model.pages["/v1/models/m"] = {"max_tokens": 8192}
    await ask(reply=[error(400, "No."), ANTHROPIC.stream(Answer("Hi"))], kind=AnthropicMessages, service="anthropic")
    assert [each["max_tokens"] for each in model.requests] == [64_000, 8192]


async def test_a_cut_while_thinking_is_an_error_and_is_paid_for(model):
    model.play(delta("length", reasoning_content="Hm") + usage(10, 900) + END)
    async with aclosing(ChatCompletions("m", base_url=model.url)) as provider:
        with pytest.raises(ModelError, match="still thinking"):
            await Agent(provider, extensions=[ModelRetry(), meter := UsageMeter()]).run("Go.")
    assert meter.total.output_tokens == 900


async def test_windows_and_costs_come_from_genai_prices(ask, model):
    reply = delta("stop", content="Hi") + usage(2000, 100, prompt_tokens_details={"cached_tokens": 1000}) + END
    answer = (await ask(reply=reply, name="gpt-5", service="openai"))[-1]
    assert answer.usage.cost == pytest.approx((1000 * 1.25 + 1000 * 0.125 + 100 * 10) / 1e6)
    reply = ANTHROPIC.stream(Answer("Hi"))
    assert (await ask(reply=reply, kind=AnthropicMessages, name="claude-sonnet-4-5", service="anthropic"))[
        -1
    ].usage.cost
    model.pages["/v1/models"] = {"data": [{"id": "whisper-1"}, {"id": "gpt-5"}, {"id": "new", "created": 9}]}
    async with aclosing(ChatCompletions("gpt-5", base_url=model.url, service="openai")) as provider:
        assert await provider.window_tokens() == 272_000
        assert [(each.id, each.input_price) for each in await provider.list_models()] == [
            ("new", None),
            ("gpt-5", 1.25),
        ]


async def test_an_image_is_labelled_by_its_bytes_and_scaled(ask, model):
    given = [picture(kind="jpeg"), picture(100, 9000), picture(1500, 1500, noisy=True), picture(kind="webp"), "AAAA"]
    said = await ask(UserMessage(tuple(Image("image/png", each) for each in given)), service="xai")
    assert [kind for kind, _ in sent_images(model)] == ["image/jpeg", "image/png", "image/jpeg", "image/png"]
    small, tall, heavy, _ = (data for _, data in sent_images(model))
    assert small == given[0] and opened(tall).size == (22, 2000) and len(heavy) <= 4_000_000 < len(given[2])
    assert "damaged" in said[0].message and "damaged" in model.sent()


async def test_past_a_services_limit_the_oldest_images_go(ask, model):
    said = await ask(*(UserMessage((Image("image/png", picture(n + 1, 1)),)) for n in range(103)))
    assert [opened(data).width for _, data in sent_images(model)] == list(range(4, 104)) and ": 3." in said[0].message


def test_an_image_is_counted_by_its_pixels():
    small, large = (tokens.size(UserMessage((Image("", picture(side, side)),))) for side in (20, 1500))
    assert small < 200 and 2900 < large < 3100


async def test_a_failed_result_with_an_image_is_not_marked_as_failed(ask, model):
    messages = exchange(is_error=True, images=(Image("image/png", picture()),))
    await ask(*messages, reply=ANTHROPIC.stream(Answer("Hi")), kind=AnthropicMessages)
    (result,) = model.requests[0]["messages"][-1]["content"]
    assert "is_error" not in result and "failed" in result["content"][0]["text"] and len(result["content"]) == 2


@pytest.mark.parametrize("name", ["openai", "anthropic", "responses"])
async def test_output_that_is_only_white_space_is_not_sent(model, tmp_path, name):
    model.play(STAND_INS[name].stream(Answer("Hi")))
    async with aclosing(STAND_INS[name].open(model, tmp_path)) as provider:
        assert [item async for item in provider.stream(Request("", exchange(text=" \n")))]
    assert "(no output)" in json.dumps(model.requests[0])


def refused(status, headers=None, server="http://s/v1", **said):
    return failure(server, status, json.dumps({"error": said}), headers or {}, "the key")


@pytest.mark.parametrize(
    ("message", "window"),
    [
        ("prompt is too long: 213462 tokens > 200000 maximum", 200_000),
        ("Input is too long for requested model.", None),
        ("Your input exceeds the context window of this model", None),
        ("Requested token count exceeds the model's maximum context length of 131072 tokens", None),
        ("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1_048_575),
        ("This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131_072),
        ("Please reduce the length of the messages or completion", None),
        ("The input (9000 tokens) is longer than the model's context length (8000 tokens).", 8000),
        ("The number of tokens to keep from the initial prompt is greater than the context length", None),
        ("prompt token count of 9000 exceeds the limit of 8000", None),
        ("invalid params, context window exceeds limit", None),
        ("Your request exceeded model token limit: 8000 (requested: 9000)", None),
        ("Prompt contains 9000 tokens, too large for model with 8000 maximum context length", None),
        ("Range of input length should be [1, 8000]", None),
        ("Prompt exceeds max length", None),
    ],
)
def test_overflow_messages(message, window):
    assert isinstance(error := refused(400, message=message), ContextOverflowError) and error.window_tokens == window


@pytest.mark.parametrize(
    ("message", "seconds"),
    [("Please try again in 1m2.5s. Need more?", 62.5), ("try again in 20ms", 0.02), ("Retry after 7 seconds.", 7)],
)
def test_a_wait_that_is_named_in_words(message, seconds):
    assert refused(429, message=message).retry_after == pytest.approx(seconds)


def test_other_refusals_are_named():
    assert refused(429, message="Quota", details=[{"retryDelay": "34s"}]).retry_after == 34
    assert refused(429, {"retry-after-ms": "1500"}).retry_after == 1.5
    assert failure("s", 413, "<h1>Too Large</h1>", {}, "").code == "too_large"
    assert refused(400, code="tool_use_failed").transient
    policy = refused(None, code="misalignment_policy_violation", message="No.")
    assert (policy.code, policy.transient) == ("policy", False) and not refused(None, code="image_too_large").transient
    raw = json.dumps({"error": {"message": "the real cause"}})
    assert "error: the real cause" in str(refused(400, message="Provider returned error", metadata={"raw": raw}))
    assert "http://s:1/v1" in str(refused(404, server="http://s:1")) and "/v1/v1" not in str(refused(404))


@pytest.mark.parametrize("form", ["{}", "```json\n{}\n```", "[{}]"])
async def test_a_call_that_is_written_as_bare_json_is_taken(ask, form):
    text = form.format('{"name": "read_file", "arguments": {"path": "a"}}')
    answer = (await ask(reply=text, tools=[READ]))[-1]
    assert [(call.name, call.arguments) for call in answer.calls] == [("read_file", {"path": "a"})] and not answer.text


async def test_json_among_words_or_for_no_tool_is_an_answer(ask):
    *_, notice, answer = await ask(reply='Like so: {"name": "read_file", "arguments": {}}', tools=[READ])
    assert not answer.calls and "did not run" in notice.message
    said = await ask(reply='{"name": "Ada", "arguments": {}}', tools=[READ])
    assert not said[-1].calls and not any(isinstance(each, NoticeEvent) for each in said)


@pytest.fixture
def ollama(model):
    """Makes the model server act as an Ollama that has no model loaded until it is asked to load one."""

    def load():
        model.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 4096}]}
        return Http(b"{}")

    model.pages |= {"/api/ps": {"models": []}, "/api/generate": load}
    return model


@pytest.mark.parametrize("given", [None, 100_000])
async def test_on_ollama_the_task_stays_inside_the_loaded_window(ollama, tmp_path, given):
    (tmp_path / "a").write_text("1234567890" * 30 + "\n" + "9876543210\n" * 400)
    events, read = [], tool("read_file", path="a")
    ollama.play(*[lambda sent: read if "tools" in sent else "Notes."] * 4)
    async with aclosing(ChatCompletions("m", base_url=ollama.url)) as provider:
        extensions = [EventStream(events.append), ContextBudget(given)]
        await Agent(provider, tools=core_tools(Workspace(tmp_path)), extensions=extensions).run("The task.")
    for sent in (json.dumps(each["messages"]) for each in ollama.requests if "tools" in each):
        assert "The task." in sent and sum(map(str.isdigit, sent)) < 3300  # a token for each digit
    assert {each.window_tokens for each in events if each.type == "context"} == {4096}
    assert sum("OLLAMA_CONTEXT_LENGTH" in each.message for each in events if each.type == "notice") == 1


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(silence, "NOTICE_SECONDS", 0.05)
    monkeypatch.setattr(silence, "OTHER_LIMITS", (3600, 0.1))


async def test_a_server_that_is_reading_the_prompt_is_named_and_waited_for(model, impatient):
    gate, notices = threading.Event(), []
    model.play(held(delta(role="assistant"), gate, delta("stop", content="Hi") + END))
    async with aclosing(ChatCompletions("m", base_url=model.url)) as provider:
        async for item in provider.stream(Request("", [HELLO])):
            notices += [item.message] if isinstance(item, NoticeEvent) else []
            if len(notices) == 3:
                gate.set()
    assert notices[:2] == [f"Waiting for {model.url}, which has sent nothing for {each} s." for each in (0.05, 0.15)]
    assert item.text == "Hi"


@pytest.mark.parametrize("start", [delta(content="One sentence."), sse({"choices": []}) * 5])
async def test_a_stream_that_stalls_is_tried_again(model, impatient, start):
    gate, events = threading.Event(), []
    model.play(held(start, gate), "Whole.")
    async with aclosing(ChatCompletions("m", base_url=model.url)) as provider:
        end = await Agent(provider, extensions=[EventStream(events.append), ModelRetry(first_delay=0)]).run("Go.")
    gate.set()
    assert end.text == "Whole." and ["in mid-answer" in each.message for each in events if each.type == "retry"] == [
        True
    ]


def test_the_limits_of_silence_allow_a_long_prompt():
    assert silence.NOTICE_SECONDS == 20 and silence.OTHER_LIMITS[0] > 6 * 60


def test_the_suggested_model_is_the_best_that_fits():
    best = [suggestions.fitting(int(size * 2**30))[:1] for size in (3.8, 7.7, 15.5, 24, 31, 128)]
    assert [each and each[0].download_gb for each in best] == [[], 2.2, 5.3, 5.3, 17.7, 48.4]
