from harness.extensions import UsageMeter
from harness.kernel import AssistantMessage, Text, Usage, UsageEvent


async def test_each_model_call_is_reported_and_added_up(scene):
    meter = UsageMeter()
    for usage in (Usage(10, 0, 1), None, Usage(20, 10, 2, 0.5), Usage(30, 20, 3, 0.25)):
        await scene.run([meter], AssistantMessage((Text("Hi."),), usage))
    assert scene.of("usage") == [UsageEvent(10, 0, 1), UsageEvent(20, 10, 2, 0.5), UsageEvent(30, 20, 3, 0.25)]
    assert meter.total == Usage(60, 30, 6, 0.75)


async def test_an_unknown_cost_is_not_zero(scene):
    await scene.run([meter := UsageMeter()], AssistantMessage((), Usage(1, 0, 1)))
    assert meter.total.cost is None
