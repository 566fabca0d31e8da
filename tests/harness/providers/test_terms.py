"""These tests cover the settings that a request carries, and what a model learns when a server refuses one."""

from contextlib import aclosing
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from harness.kernel import ContextOverflowError, ModelError, NoticeEvent, Request, Text, ToolSpec, Usage, UserMessage
from harness.providers import AnthropicMessages, ChatCompletions, OpenRouter, Responses, Tuning
from harness.providers.bare import ChatTemplate, TemplateModel
from harness.providers.bare.backend import Finish
from harness.providers.failures import failure
from harness.providers.services import SERVICES
from support.model_server import error
from support.stand_ins import STAND_INS, Answer, refusal

HELLO = Request("", [UserMessage((Text("Hello"),))], [ToolSpec("write_file", "", {"type": "object"})])
STAND_IN = {
    ChatCompletions: STAND_INS["openai"],
    OpenRouter: STAND_INS["openrouter"],
    Responses: STAND_INS["responses"],
    AnthropicMessages: STAND_INS["anthropic"],
}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
OVER_LIMIT = "Request too large for m on {}tokens per min (TPM): Limit {}, Requested {}. Reduce the input or output."


@pytest.fixture
async def connect(model):
    """Returns a function that opens a model. That returns a function that runs a turn in which the server first sends
    `refusals`, and returns the turn's notices.
    """
    opened = []

    def connecting(kind, name="m", service=None, **tuning):
        opened.append(provider := kind(name, base_url=model.url, service=service, tuning=Tuning(**tuning)))

        async def turn(*refusals, using=provider):
            model.play(*refusals, STAND_IN[kind].stream(Answer("Hi")))
            return [each.message async for each in using.stream(HELLO) if isinstance(each, NoticeEvent)]

        turn.provider = provider
        return turn

    yield connecting
    for each in opened:
        await each.aclose()


def about_reasoning(request):
    names = "reasoning", "reasoning_effort", "thinking", "output_config"
    google = request.get("extra_body", {}).get("google", {}).get("thinking_config", {})
    return {name: request[name] for name in names if name in request} | google


def refused(message, param=None):
    return refusal(400, {"error": {"message": message, "param": param, "type": "invalid_request_error"}})


@pytest.mark.parametrize(
    ("kind", "service", "name", "effort", "fields"),
    [
        (Responses, "openai", "gpt-5.2", None, {"reasoning": {"effort": "medium", "summary": "auto"}}),
        (Responses, "openai", "gpt-9", None, {"reasoning": {"summary": "auto"}}),
        (Responses, "openai", "gpt-5.1", "max", {"reasoning": {"effort": "high", "summary": "auto"}}),
        (Responses, "openai", "gpt-5.4", "minimal", {"reasoning": {"effort": "low", "summary": "auto"}}),
        (Responses, "openai", "gpt-5.4", "none", {"reasoning": {"effort": "none"}}),
        (Responses, "codex", "gpt-6-astra", "none", {"reasoning": {"effort": "low", "summary": "auto"}}),
        (Responses, "openai", "gpt-4.1", "high", {}),
        (Responses, None, "gpt-5.2", None, {}),
        (AnthropicMessages, "anthropic", "claude-opus-5", None, {"thinking": ADAPTIVE}),
        (
            AnthropicMessages,
            "anthropic",
            "claude-opus-5-5",
            "none",
            {"thinking": ADAPTIVE, "output_config": {"effort": "low"}},
        ),
        (
            AnthropicMessages,
            "anthropic",
            "claude-haiku-4-5",
            None,
            {"thinking": {"type": "enabled", "budget_tokens": 8192}},
        ),
        (AnthropicMessages, "anthropic", "claude-3-5-haiku-latest", None, {}),
        (AnthropicMessages, None, "claude-opus-5", None, {}),
        (ChatCompletions, "gemini", "gemini-3.1-pro-preview", None, {"include_thoughts": True}),
        (ChatCompletions, "gemini", "gemini-pro-latest", "max", {"include_thoughts": True, "thinking_level": "high"}),
        (ChatCompletions, "gemini", "gemini-2.5-pro", "low", {"include_thoughts": True, "thinking_budget": 2048}),
        (ChatCompletions, "gemini", "gemini-2.5-flash", "none", {"reasoning_effort": "none"}),
        (ChatCompletions, "deepseek", "deepseek-flash", "none", {"thinking": {"type": "disabled"}}),
        (
            ChatCompletions,
            "deepseek",
            "deepseek-v4-pro",
            "low",
            {"thinking": {"type": "enabled"}, "reasoning_effort": "high"},
        ),
        (ChatCompletions, "mistral", "mistral-medium-latest", None, {"reasoning_effort": "high"}),
        (ChatCompletions, "mistral", "codestral-latest", "high", {}),
        (ChatCompletions, "groq", "openai/gpt-oss-120b", "xhigh", {"reasoning_effort": "high"}),
        (ChatCompletions, None, "gpt-5.2", None, {}),
        (ChatCompletions, None, "m", "max", {"reasoning_effort": "max"}),
        (OpenRouter, None, "anthropic/claude-sonnet-4.6", None, {"reasoning": {"enabled": True}}),
        (OpenRouter, None, "maker/unknown", None, {}),
    ],
)
async def test_a_model_is_asked_for_the_reasoning_that_it_has(connect, model, kind, service, name, effort, fields):
    looked_up = []
    for path in "/v1/models", f"/v1/models/{name}":
        model.pages[path] = lambda: looked_up.append(True) or error(404, "No.")
    await connect(kind, name, service, reasoning_effort=effort)()
    (sent,) = model.requests
    assert about_reasoning(sent) == fields and not looked_up
    if kind in (Responses, AnthropicMessages):
        STAND_IN[kind].check(sent)


def test_openai_is_asked_over_the_protocol_that_shows_reasoning():
    names = "gpt-5", "gpt-5.2", "o3", "gpt-4.1"
    assert [SERVICES["openai"].needs_responses(each) for each in names] == [True, True, True, False]


async def test_a_routers_list_says_how_a_model_reasons(connect, model):
    about = {"mandatory": True, "supported_efforts": ["high", "low"]}
    model.pages["/v1/models"] = {"data": [{"id": "a/b", "reasoning": about}, {"id": "c/d", "supported_parameters": []}]}
    for name, effort in ("a/b", None), ("a/b", "none"), ("c/d", "high"):
        turn = connect(OpenRouter, name, reasoning_effort=effort)
        await turn.provider.window_tokens()
        await turn()
    assert [each.get("reasoning") for each in model.requests] == [{"enabled": True}, {"effort": "low"}, None]


@pytest.mark.parametrize(
    ("kind", "effort", "said", "fields"),
    [
        (
            Responses,
            "max",
            refused("Unsupported value: 'max'. Supported values are: 'low', 'medium', and 'high'.", "reasoning.effort"),
            {"reasoning": {"effort": "high", "summary": "auto"}},
        ),
        (
            Responses,
            "low",
            refused("Your organization must be verified to generate reasoning summaries.", "reasoning.summary"),
            {"reasoning": {"effort": "low"}},
        ),
        (Responses, "low", refused("Unsupported parameter: 'reasoning.effort' is not supported with this model."), {}),
        (ChatCompletions, "minimal", refused("Thinking level MINIMAL is not supported."), {"reasoning_effort": "low"}),
        (ChatCompletions, "high", refused('"m" does not support thinking'), {}),
        (ChatCompletions, "high", refused("{'message': 'Unknown field reasoning_effort', 'param': None}"), {}),
        (ChatCompletions, "max", error(500, "Unexpected reasoning effort max"), {"reasoning_effort": "high"}),
        (
            OpenRouter,
            "none",
            refused("Reasoning is mandatory and cannot be disabled."),
            {"reasoning": {"effort": "low"}},
        ),
        (
            AnthropicMessages,
            "low",
            refused("adaptive thinking is not supported on this model"),
            {"thinking": {"type": "enabled", "budget_tokens": 2048}},
        ),
        (AnthropicMessages, "low", refused("output_config: Extra inputs are not permitted"), {}),
    ],
)
async def test_a_refused_setting_is_replaced_once_and_for_all(connect, model, kind, effort, said, fields):
    turn = connect(kind, reasoning_effort=effort)
    await turn(said)
    assert not await turn() and not await turn(using=turn.provider.with_effort(effort))
    assert [about_reasoning(each) for each in model.requests[1:]] == [fields] * 3


async def test_the_user_is_told_once_of_an_effort_that_the_model_lacks(connect):
    turn = connect(Responses, "gpt-5.1", "openai", reasoning_effort="max")
    assert [await turn(), await turn()] == [["gpt-5.1 does not have the effort max, so it runs at high."], []]


async def test_a_refusal_for_another_cause_teaches_nothing(connect, model):
    turn = connect(ChatCompletions, "m-thinking", reasoning_effort="high")
    for said in (
        [refused("m-thinking did not like that")],
        [refused("The `reasoning_content` in the thinking mode must be passed back.")],
        [refused("Something about reasoning.")] * 2,
    ):
        with pytest.raises(ModelError):
            await turn(*said)
    await turn(refused("messages.1.content.0.type: Expected `thinking`, but found `tool_use`."))
    await turn()
    sent = [each.get("reasoning_effort") for each in model.requests]
    assert sent == ["high", "high", "high", None, "high", None, "high"]


async def test_a_temperature_gives_way_to_reasoning(connect, model):
    await connect(Responses, "gpt-5.2", "openai", temperature=0)(refused("Not with this model.", "temperature"))
    assert "temperature" not in model.requests[1] and model.requests[1]["reasoning"]


async def test_claude_streams_its_calls_unless_a_gateway_refuses(connect, model):
    turn = connect(AnthropicMessages, "claude-opus-5")
    await turn(refused("tools.0.custom.eager_input_streaming: Extra inputs are not permitted"))
    await turn()
    await connect(AnthropicMessages, "qwen")()
    assert [each["tools"][0].get("eager_input_streaming") for each in model.requests] == [True, None, None, None]
    STAND_INS["anthropic"].check(model.requests[0])


@pytest.mark.parametrize("status", [429, 413, None])
def test_a_request_over_the_rate_limit_is_an_overflow(status):
    made = failure("s", status, OVER_LIMIT.format("", 200_000, 208_334), {}, "")
    assert isinstance(made, ContextOverflowError) and (made.window_tokens, made.transient) == (200_000, False)


def test_a_rate_limit_that_passes_is_waited_for():
    assert failure("s", 429, "On tokens per minute (TPM): Limit 6000, Used 5034, Requested 1443.", {}, "").transient
    assert failure("s", 429, OVER_LIMIT.format("", 0, 5), {}, "").code == "credit"


async def test_an_output_limit_that_uses_up_the_rate_limit_is_lowered_first(connect, model):
    turn, over = connect(ChatCompletions, max_output_tokens=32_000), error(413, OVER_LIMIT.format("", 8000, 32_979))
    with pytest.raises(ContextOverflowError):
        await turn(over, error(413, OVER_LIMIT.format("", 8000, 9000)))
    assert "1,600 tokens" in (await turn(over))[0] and not await turn()
    await connect(ChatCompletions)(error(429, OVER_LIMIT.format("output ", 1000, 2048)))
    assert [each.get("max_tokens") for each in model.requests] == [32_000, 1600, 32_000, 1600, 1600, None, 1000]


async def test_an_account_with_little_credit_gets_the_answer_that_it_can_pay_for(connect, model):
    turn, said = connect(OpenRouter), "You requested up to 65536 tokens, but can only afford {}."
    assert "credit is low" in (await turn(error(402, said.format(30_000))))[0]
    with pytest.raises(ModelError, match="check the credit"):
        await turn(error(402, said.format(12)))
    assert [each.get("max_tokens") for each in model.requests] == [None, 27_000, None]


@pytest.mark.parametrize("name", ["gemini-2.5-pro", "models/gemini-3.1-pro-preview", "google/gemini-9-pro"])
async def test_gemini_pro_has_its_whole_window(model, name):
    async with aclosing(ChatCompletions(name, base_url=model.url, service="gemini")) as provider:
        assert await provider.window_tokens() == 1_048_576


async def test_a_template_that_fails_on_an_effort_gets_a_usual_one():
    prompts = []

    async def generate(prompt, tuning):
        prompts.append(prompt)
        yield "Hi"
        yield Finish(Usage())

    backend = SimpleNamespace(generate=generate, is_ready=AsyncMock(return_value=True))
    source = "{{ raise_exception('No.') if reasoning_effort == 'max' }}{{ messages }} at {{ reasoning_effort }}"
    provider = TemplateModel(backend, ChatTemplate(source), tuning=Tuning(reasoning_effort="max"))
    assert [each async for each in provider.stream(HELLO)][-1].text == "Hi" and prompts[0].endswith(" at high")
