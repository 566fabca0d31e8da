"""These tests cover reasoning that a server leaves in the text of an answer."""

from contextlib import aclosing

import pytest

from harness.kernel import (
    AssistantDelta,
    AssistantMessage,
    ModelError,
    Reasoning,
    ReasoningDelta,
    Request,
    Text,
    UserMessage,
)
from harness.providers.think_tags import THINKING, ThinkTags
from support.model_server import END, delta
from support.stand_ins import STAND_INS, Answer

HELLO = UserMessage((Text("Hello"),))


def streamed(items):
    kinds = ReasoningDelta, AssistantDelta
    return tuple("".join(each.text for each in items if isinstance(each, kind)).strip() for kind in kinds)


def kept(message):
    return "".join(part.text for part in message.parts if isinstance(part, Reasoning)), message.text


def read(text, size, prompt_opens):
    tags = ThinkTags(THINKING, prompt_opens)
    deltas = [each for at in range(0, len(text), size) for each in tags.feed(AssistantDelta(text[at : at + size]))]
    held, message = tags.finish(AssistantMessage((Text(text),)), is_cut=False)
    return streamed(deltas + held), kept(message)


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize("prompt_opens", ["no", "maybe", "likely"])
def test_tags_hold_reasoning_only_at_the_start(size, prompt_opens):
    assert read("\n<think>\nHm.\n</think>\n\nA <think>b</think>", size, prompt_opens) == (
        (("Hm.", "A <think>b</think>"),) * 2
    )
    assert read("<think></think>Yes", size, prompt_opens) == (("", "Yes"),) * 2
    for text in " <thin", "A <think>\nb\n</think>\n", "It ends at </think> there.", "```\n</think>\n```", "`x</think>`":
        (_, shown), whole = read(text, size, prompt_opens)
        assert (shown, whole) == (text.strip(), ("", text))


@pytest.mark.parametrize("size", [1, 100])
def test_a_tag_that_the_prompt_opened(size):
    text = "Hm.\n</think>\n\nYes"
    assert read(text, size, "likely") == (("Hm.", "Yes"),) * 2
    assert read(text, size, "maybe")[1] == ("Hm.", "Yes") and read(text, size, "no")[1] == ("", text)


@pytest.mark.parametrize("name", ["openai", "anthropic", "responses"])
async def test_each_protocol_reads_the_tags_and_learns_that_the_prompt_opens_them(model, tmp_path, name):
    stand_in, messages = STAND_INS[name], [HELLO]
    async with aclosing(stand_in.open(model, tmp_path)) as provider:
        for text in "<think>Hm.</think>Yes", "Hm.</think>Yes", "Hm.</think>Yes":
            model.play(stand_in.stream(Answer(text)))
            items = [each async for each in provider.stream(Request("", messages))]
            assert kept(items[-1]) == ("Hm.", "Yes")
            messages += items[-1], HELLO
        assert streamed(items) == ("Hm.", "Yes") and "Hm." not in str(model.requests[-1])
        model.play(stand_in.stream(Answer("<think>Hm", is_cut=True)))
        with pytest.raises(ModelError, match="still thinking"):
            _ = [each async for each in provider.stream(Request("", messages))]


async def test_geminis_thoughts_are_reasoning_and_their_mark_is_not_sent_back(model, tmp_path):
    mark = {"google": {"thought": True}}
    model.play(delta(content="<thought>Hm.", extra_content=mark) + delta("stop", content="</thought>Yes") + END)
    async with aclosing(STAND_INS["openai"].open(model, tmp_path, service="gemini")) as provider:
        *_, answer = [each async for each in provider.stream(Request("", [HELLO]))]
        _ = [each async for each in provider.stream(Request("", [HELLO, answer, HELLO]))]
    assert kept(answer) == ("Hm.", "Yes") and "thought" not in model.sent()
