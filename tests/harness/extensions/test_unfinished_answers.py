import pytest

from harness import Agent
from harness.extensions import UnfinishedAnswers
from harness.kernel import AssistantMessage, NoticeEvent, Reasoning, RunError, Text
from harness.providers import ScriptedModel


@pytest.mark.parametrize(
    ("answer", "reminder"),
    [(" \n", "was empty"), (AssistantMessage((Reasoning('<tool_call>{"name": "read"}'),)), "inside your reasoning")],
)
async def test_the_model_is_asked_again_after_an_empty_answer(answer, reminder):
    model = ScriptedModel(answer, answer, [ScriptedModel.call("read")], answer, "Done.")
    assert (await Agent(model, extensions=[UnfinishedAnswers()]).run("Go.")).text == "Done."
    assert reminder in model.requests[1].messages[-1].text


async def test_three_empty_answers_fail_the_run():
    with pytest.raises(RunError, match="empty answer 3 times"):
        await Agent(ScriptedModel("", "", "", "Done."), extensions=[UnfinishedAnswers()]).run("Go.")


@pytest.mark.parametrize(("code", "text"), [("cut_short", "The cause is"), ("refused", "")])
async def test_an_answer_that_was_broken_off_fails_the_run_at_once(code, text):
    class Stopping:
        async def stream(self, request):
            assert len(request.messages) == 1
            yield NoticeEvent("warning", "Stopped.", code=code)
            yield AssistantMessage((Text(text),))

    with pytest.raises(RunError) as failure:
        await Agent(Stopping(), extensions=[UnfinishedAnswers()]).run("Go.")
    assert failure.value.code == code
