import pytest

from harness.extensions import RepetitionGuard
from harness.kernel import Call, RunError, ToolError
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
        [[call("test")], [call("edit")]] * 6,
        [[call("test", n=n)] for n in range(6)],
        [[call("test")] * 6],
        [[call("read")]] * 6,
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
