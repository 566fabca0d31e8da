import pytest

from harness import Agent
from harness.extensions import ModelRetry, RepetitionGuard, repetition
from harness.kernel import AssistantDelta, AssistantMessage, Call, RunError, Text, ToolError, ToolResult
from harness.providers import ScriptedModel

call = ScriptedModel.call


@pytest.fixture(autouse=True)
def tools(scene):
    async def fail(context):
        raise ToolError(f"1 failed; see {context.call_id}")

    scene.tool("test", fail)
    scene.tool("read", "text", read_only=True)
    scene.tool("edit", "edited")


@pytest.mark.parametrize(
    "turn", [[call("test")], [call("test"), call("read")], [call("unknown")], [Call("", "edit", {}, "Broken JSON.")]]
)
async def test_the_model_is_told_and_then_the_run_stops(scene, turn):
    with pytest.raises(RunError, match=f"same failing {turn[0].name} call 5 times"):
        await scene.run([RepetitionGuard()], *[turn] * 9)
    warned = ["will be stopped" in result.text for result in scene.results if result.is_error]
    assert warned == [False, False, True, True, True]
    assert scene.events[-1].code == "repeated_failure"


async def test_the_order_of_arguments_makes_no_new_call(scene):
    with pytest.raises(RunError):
        await scene.run([RepetitionGuard()], *[[call("test", a=1, b=2)], [call("test", b=2, a=1)]] * 3)
    assert len(scene.ran) == 5


@pytest.mark.parametrize(
    "turns",
    [
        [turn for n in range(12) for turn in ([call("test")], [call("edit", n=n)])],
        [[call("test", n=n)] for n in range(6)],
        [[call("test")] * 6],
        [[call("read")]] * 4,
    ],
    ids=["edits between", "other arguments", "one turn", "no failure"],
)
async def test_progress_is_not_repetition(scene, turns):
    assert (await scene.run([RepetitionGuard()], *turns, "Done.")).status == "completed"
    assert not any("will be stopped" in result.text for result in scene.results)


async def test_each_run_counts_from_zero(scene):
    guard = RepetitionGuard()
    for _ in range(2):
        assert (await scene.run([guard], *[[call("test")]] * 4, "Done.")).status == "completed"


@pytest.mark.parametrize(
    "circle",
    [
        [[call("read")]],
        [[call("read", n=1)], [call("read", n=2), call("read", n=3)]],
        [[call("edit", to="a")], [call("test")], [call("edit", to="b")], [call("test")]],
        [[call("timed")]],
    ],
    ids=["one read", "several reads", "an edit and its reverse", "output that differs only in its times"],
)
async def test_calls_that_bring_nothing_new_get_a_warning_and_then_stop_the_run(scene, circle):
    async def timed(context):
        return ToolResult(f"3 passed in 0.{len(scene.ran)}s")

    scene.tool("timed", timed)
    with pytest.raises(RunError, match="kept repeating its calls"):
        await scene.run([RepetitionGuard()], *circle * 30)
    assert scene.events[-1].code == "repetition" and len(scene.ran) <= 18
    assert "only repeated earlier calls" in scene.results[-1].text and "[" not in scene.results[3].text


async def test_a_model_may_wait_for_something_for_longer(scene, monkeypatch):
    monkeypatch.setattr(repetition, "_WAITING_SECONDS", 0)
    assert (await scene.run([RepetitionGuard()], *[[call("read")]] * 40, "Done.")).status == "completed"


@pytest.mark.parametrize(("refrain", "tries"), [("I will now fix it. ", 2), ("Line {} is fine. ", 1)])
async def test_an_answer_that_repeats_itself_without_end_is_broken_off_and_tried_again(refrain, tries):
    class Rambling:
        asked = 0

        async def stream(self, request):
            self.asked += 1
            for number in range(2000 if self.asked == 1 else 0):
                yield AssistantDelta(refrain.format(number))
            yield AssistantMessage((Text("Done."),))

    model = Rambling()
    await Agent(model, extensions=[RepetitionGuard(), ModelRetry(first_delay=0)]).run("Go.")
    assert model.asked == tries
