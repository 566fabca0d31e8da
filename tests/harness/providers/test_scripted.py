import pytest

from harness.kernel import AssistantDelta, AssistantMessage, Call, ModelError, Request, Text
from harness.providers import ScriptedModel


async def play(model):
    return [item async for item in model.stream(Request("system", ()))]


async def test_text_in_every_form_of_step():
    async def later(request):
        return request.system

    message = AssistantMessage((Text("system"),))
    model = ScriptedModel("system", message, lambda request: request.system, later)
    assert [await play(model) for _ in range(4)] == [[AssistantDelta("system"), message]] * 4
    assert len(model.requests) == 4


async def test_calls_are_numbered_unless_they_have_an_id():
    model = ScriptedModel("Hi.", [Call("own", "a", {}), ScriptedModel.call("b", name="x")])
    await play(model)
    assert (await play(model))[0].calls == [Call("own", "a", {}), Call("call_1_1", "b", {"name": "x"})]


@pytest.mark.parametrize(("steps", "message"), [([ModelError("scripted")], "scripted"), ([], "no more steps")])
async def test_failures(steps, message):
    with pytest.raises(ModelError, match=message):
        await play(ScriptedModel(*steps))
