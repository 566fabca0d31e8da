import asyncio

import pytest

from harness import kernel
from harness.kernel import ErrorEvent, Extension, ModelError, Text, ToolResult, UserMessage
from harness.providers import ScriptedModel

call = ScriptedModel.call


async def test_the_events_of_a_run(scene):
    async def work(context):
        context.progress("half")
        return ToolResult("all", display={"diff": "+"})

    scene.tool("work", work)
    prompt = UserMessage((Text("Go."), Text("attached text")), prompt_id="p", attachments=({"uri": "a"},))
    await scene.run([], [call("work", n=1)], "Done.", prompt=prompt)
    assert scene.events == [
        kernel.UserEvent("p", "Go.", ({"uri": "a"},), False),
        kernel.AssistantEvent(""),
        kernel.ToolCallEvent("call_0_0", "work", {"n": 1}),
        kernel.ToolProgressEvent("call_0_0", "half"),
        kernel.ToolResultEvent("call_0_0", "work", "all", False, {"diff": "+"}),
        kernel.AssistantDelta("Done."),
        kernel.AssistantEvent("Done."),
        kernel.ResultEvent("s", "completed", "Done."),
    ]


async def test_a_result_is_sent_when_its_call_finishes(scene):
    reported = asyncio.Event()

    class Signal(Extension):
        def on_result(self, call, result, run):
            reported.set()

    async def slow(context):
        await reported.wait()
        return "slow"

    scene.tool("slow", slow)
    scene.tool("quick", "quick")
    await scene.run([Signal()], [call("slow"), call("quick")], "Done.")
    assert [event.output for event in scene.of("tool_result")] == ["quick", "slow"]
    assert [result.text for result in scene.results] == ["slow", "quick"]


async def test_steering_is_marked_and_notices_are_not_shown(scene):
    class Add(Extension):
        async def before_turn(self, run):
            run.append(UserMessage((Text("Also."),), "steer"))
            run.append(UserMessage((Text("A file changed."),), "notice"))

    await scene.run([Add()], "Done.")
    assert [(event.text, event.steered) for event in scene.of("user")] == [("Go.", False), ("Also.", True)]


async def test_a_failure_is_the_last_event(scene):
    with pytest.raises(ModelError):
        await scene.run([], ModelError("Wrong key.", code="auth"))
    assert scene.events[1:] == [ErrorEvent("s", "auth", "Wrong key.")]
