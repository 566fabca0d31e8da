from harness.extensions import Truncation
from harness.kernel import ToolError, ToolResult
from harness.providers import ScriptedModel

call = ScriptedModel.call


class Store(dict):
    def cap(self, session_id, call_id, text):
        if len(text) <= 10:
            return text
        self[session_id, call_id] = text
        return f"see {call_id}"


async def test_long_output_is_stored_and_loses_its_receipts(scene):
    short = ToolResult("short", receipts=({"saw": "a"},))
    scene.tool("read", short, ToolResult("x" * 11, display={"lines": 1}, receipts=({"saw": "b"},)), ToolError("y" * 11))
    await scene.run([Truncation(store := Store())], [call("read")] * 3, "Done.")
    assert scene.results == [short, ToolResult("see call_0_1", display={"lines": 1}), ToolResult("see call_0_2", True)]
    assert store == {("s", "call_0_1"): "x" * 11, ("s", "call_0_2"): "y" * 11}
    assert [event.output for event in scene.of("tool_result")] == [result.text for result in scene.results]


async def test_the_result_of_a_call_that_never_ran_is_capped_too(scene):
    await scene.run([Truncation(Store())], [call("n" * 1000)], "Done.")
    assert scene.results == [ToolResult("see call_0_0", True)]
