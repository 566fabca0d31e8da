"""These tests cover what is particular to each hosted provider."""

from contextlib import aclosing
from dataclasses import replace

import pytest

from harness.kernel import (
    AssistantMessage,
    Call,
    ContextOverflowError,
    ModelError,
    Request,
    Text,
    ToolMessage,
    ToolResult,
    ToolSpec,
    Usage,
    UserMessage,
)
from harness.providers import AnthropicMessages, Codex, Tuning
from harness.providers.catalogue import ModelInfo
from support.model_server import END, Http, delta, usage
from support.stand_ins import SIGNATURE, STAND_INS, Answer, refusal

ANTHROPIC, RESPONSES, CODEX = (STAND_INS[name] for name in ("anthropic", "responses", "codex"))
HELLO = Request("Be brief.", (UserMessage((Text("Hello"),)),), session_id="abc")


@pytest.fixture
async def ask(model, tmp_path):
    """Returns a function that plays `steps` to the named provider, and returns everything that one turn yields."""

    async def asking(name, *steps, request=HELLO, **options):
        model.play(*steps)
        async with aclosing(STAND_INS[name].open(model, tmp_path, **options)) as provider:
            return [item async for item in provider.stream(request)]

    return asking


def following(request, answer, text="More"):
    return replace(request, messages=(*request.messages, answer, UserMessage((Text(text),))))


async def test_thinking_is_replayed_intact_until_something_before_it_changes(ask, model):
    hidden = [{"type": "redacted_thinking", "data": "xyz"}, {"type": "thinking", "thinking": "", "signature": "bare"}]
    answer = (await ask("anthropic", ANTHROPIC.stream(Answer("Hi", thought="Hm"), more_blocks=hidden)))[-1]
    later = following(HELLO, answer)
    compacted = replace(later, messages=(UserMessage((Text("In short"),)), *later.messages[1:]))
    with_tool = replace(later, tools=[ToolSpec("t", "", {"type": "object"})])
    for request in (later, replace(later, system="Other."), with_tool, compacted):
        newest = (await ask("anthropic", ANTHROPIC.stream(Answer("Ho", thought="New")), request=request))[-1]
    await ask("anthropic", ANTHROPIC.stream(Answer("Bye")), request=following(compacted, newest))
    said, signed = {"type": "text", "text": "Hi"}, {"type": "thinking", "signature": SIGNATURE}
    assert [request["messages"][1]["content"] for request in model.requests[1:]] == [
        [*hidden, {**signed, "thinking": "Hm"}, said],
        *[[said]] * 4,
    ]
    assert model.requests[-1]["messages"][3]["content"][0] == {**signed, "thinking": "New"}


async def test_a_large_batch_keeps_a_cache_mark_where_the_last_request_ended(ask, model):
    for count in (2, 15):
        calls = [Call(f"c{n}", "t", {}) for n in range(count)]
        results = [ToolMessage(call.id, "t", ToolResult("ok")) for call in calls]
        request = replace(HELLO, messages=(*HELLO.messages, AssistantMessage(tuple(calls)), *results))
        await ask("anthropic", ANTHROPIC.stream(Answer("Hi")), request=request)
        ANTHROPIC.check(sent := model.requests[-1])
        assert sent["cache_control"] == sent["system"][0]["cache_control"] == {"type": "ephemeral"}
        assert ("cache_control" in sent["messages"][0]["content"][0]) == (count == 15)


async def test_a_paused_turn_is_taken_up_again(ask, model):
    steps = ANTHROPIC.stream(Answer("One, ", thought="Hm"), "pause_turn"), ANTHROPIC.stream(Answer("two."))
    message = (await ask("anthropic", *steps))[-1]
    assert (message.text, message.usage) == ("One, two.", Usage(200, 120, 14))
    assert [block["type"] for block in model.requests[1]["messages"][-1]["content"]] == ["thinking", "text"]
    with pytest.raises(ModelError, match="paused more than"):
        await ask("anthropic", *steps[:1] * 11)


async def test_the_other_stop_reasons(ask):
    answer = Answer("So", [("t", {})])
    *_, notice, message = await ask("anthropic", ANTHROPIC.stream(answer, "refusal"))
    assert "refused" in notice.message and (message.text, message.calls) == ("So", [])
    for reason in ("stop_sequence", "end_turn"):
        assert len((await ask("anthropic", ANTHROPIC.stream(answer, reason)))[-1].calls) == 1
    with pytest.raises(ContextOverflowError):
        await ask("anthropic", ANTHROPIC.stream(answer, "model_context_window_exceeded"))
    with pytest.raises(ModelError, match="schema_enforcement_failed"):
        await ask("anthropic", ANTHROPIC.stream(answer, "schema_enforcement_failed"))


async def test_a_model_without_adaptive_thinking_gets_a_budget(ask, model):
    thinking = {"thinking": {"types": {"adaptive": {"supported": False}}}}
    model.pages["/v1/models/m"] = {"max_input_tokens": 200_000, "capabilities": thinking}
    await ask(
        "anthropic", ANTHROPIC.stream(Answer("Hi")), tuning=Tuning(max_output_tokens=4000, reasoning_effort="max")
    )
    assert model.requests[0]["thinking"] == {"type": "enabled", "budget_tokens": 3000}
    async with aclosing(AnthropicMessages("m", base_url=model.url.removesuffix("/v1"))) as provider:
        assert await provider.window_tokens() == 200_000


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("anthropic", {"type": "message", "stop_reason": "end_turn", "content": [{"type": "text", "text": "Hi"}]}),
        ("responses", {"object": "response", "output": [{"type": "message", "content": [{"text": "Hi"}]}]}),
    ],
)
async def test_a_server_that_does_not_stream(ask, name, whole):
    assert (await ask(name, refusal(200, whole)))[-1].text == "Hi"


async def test_responses_replays_finished_reasoning_and_phases(ask, model):
    answer = (await ask("responses", RESPONSES.stream(Answer("Hi", thought="Hm"))))[-1]
    only_thought = (await ask("responses", RESPONSES.stream(Answer(thought="Alone"))))[-1]
    await ask("responses", RESPONSES.stream(Answer("Bye")), request=following(following(HELLO, answer), only_thought))
    sent = model.requests[-1]
    assert [item["type"] for item in sent["input"]] == ["message", "reasoning", "message", "message", "message"]
    assert (sent["input"][1]["encrypted_content"], sent["input"][2]["phase"]) == (SIGNATURE, "final_answer")
    assert (sent["include"], sent["prompt_cache_key"]) == (["reasoning.encrypted_content"], "abc")


async def test_codex_follows_the_login_and_never_writes_it(model, tmp_path):
    secrets = set()
    model.pages["/v1/models"] = {
        "models": [{"slug": "m", "context_window": 272_000}, {"slug": "x", "visibility": "hide"}]
    }
    async with aclosing(CODEX.open(model, tmp_path, on_secret=secrets.add)) as provider:
        for token in ("first-token", "second-token"):
            CODEX.prepare(model, tmp_path, token)
            before = (tmp_path / "codex/auth.json").stat()
            model.play(Http(CODEX.stream(Answer("Hi")), headers={}))
            assert [item async for item in provider.stream(HELLO)][-1].text == "Hi"
            assert (model.headers[-1]["Authorization"], model.headers[-1]["chatgpt-account-id"]) == (
                f"Bearer {token}",
                "acct",
            )
        assert await provider.list_models() == [ModelInfo("m", window_tokens=272_000)]
        assert await provider.window_tokens() == 272_000
        model.play(refusal(401, {"error": {"message": "Token expired"}}))
        with pytest.raises(ModelError, match="`codex` renews it"):
            await anext(provider.stream(HELLO))
    after = (tmp_path / "codex/auth.json").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns) and len(model.requests) == 3
    assert {"first-token", "second-token", "made-up-refresh"} <= secrets and "made-up" not in str(model.headers)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "no Codex login"),
        ("{", "Cannot read"),
        ("[]", "no ChatGPT login"),
        ('{"OPENAI_API_KEY": "k"}', "responses"),
    ],
)
async def test_a_codex_login_that_cannot_be_used(model, tmp_path, content, said):
    if content:
        (tmp_path / "auth.json").write_text(content)
    async with aclosing(Codex("m", base_url=model.url, home=tmp_path)) as provider:
        with pytest.raises(ModelError, match=said):
            await anext(provider.stream(HELLO))
    assert not model.requests


async def test_openrouter_caches_sticks_and_counts_the_whole_cost(ask, model):
    own_key = usage(9, cost=0.5, is_byok=True, cost_details={"upstream_inference_cost": 2})
    costs = [
        (await ask("openrouter", delta("stop", content="Hi") + each + END))[-1].usage.cost
        for each in (usage(9, cost=0.25), own_key)
    ]
    assert costs == [0.25, 2.5]
    assert (model.requests[0]["session_id"], model.requests[0]["cache_control"]) == ("abc", {"type": "ephemeral"})


async def test_openai_itself_gets_the_newer_name_for_the_output_limit(ask, model):
    await ask("openai", "Hi", service="openai", tuning=Tuning(max_output_tokens=5))
    assert model.requests[0]["max_completion_tokens"] == 5
