from dataclasses import replace

import pytest

from harness.kernel import Agent, Call, Extension, Keyed, Tool, ToolError, ToolResult, ToolSpec, Transcript
from harness.providers import ScriptedModel

call = ScriptedModel.call


class Echo(Tool):
    def __init__(self, name="echo", **flags):
        self.spec = ToolSpec(name, "", {}, **flags)

    def classify(self, arguments):
        return Keyed((arguments["text"],))

    async def run(self, arguments, context):
        return ToolResult(arguments["text"], receipts=({"saw": arguments["text"]},))


class Forward(Tool):
    spec = ToolSpec("forward", "", {})

    def resolve(self, call):
        return Call("another id", call.arguments["name"], call.arguments.get("arguments", call.arguments))


async def ok(context):
    return ToolResult("ok")


async def results(tools, *calls, extensions=()):
    transcript = Transcript()
    await Agent(ScriptedModel(calls, "Done."), tools=tools, extensions=extensions).run("Go.", transcript)
    messages = transcript.messages[2:-1]
    assert [message.call_id for message in messages] == [made.id for made in transcript.messages[1].calls]
    return [message.result for message in messages]


@pytest.mark.parametrize("others", [[], [ok]])
@pytest.mark.parametrize(
    ("outcome", "text"),
    [
        (ToolError("Read it first."), "Read it first."),
        (KeyError("path"), "KeyError: 'path'"),
        (None, "TypeError: the call returned NoneType, not a ToolResult"),
        ("text", "TypeError: the call returned str, not a ToolResult"),
    ],
)
async def test_a_failure_is_a_result(batch, hooks, others, outcome, text):
    async def body(context):
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    made = batch(body, *others, extensions=hooks)
    await made.run()
    assert made.texts() == [text] + ["ok"] * len(others)
    assert made.transcript.messages[2].result.is_error


async def test_a_call_that_cannot_be_prepared_fails_alone():
    *failed, good = await results(
        [Echo(), Echo("hidden", deferred=True)],
        call("nope"),
        Call("", "echo", {"text": "never"}, problem="Broken JSON."),
        call("echo"),
        call("echo", text=["not a key"]),
        call("echo", text="fine"),
    )
    assert all(result.is_error for result in failed)
    assert [result.text for result in failed[:3]] == [
        "There is no tool named 'nope'. Use one of: echo.",
        "Broken JSON.",
        "KeyError: 'text'",
    ]
    assert "unhashable" in failed[3].text
    assert good.text == "fine"


async def test_a_deferred_tool_is_unlisted_and_callable():
    model = ScriptedModel([call("hidden", text="found")], "Done.")
    await Agent(model, tools=[Echo(), Echo("hidden", deferred=True)]).run("Go.")
    assert [[spec.name for spec in request.tools] for request in model.requests] == [["echo"], ["echo"]]
    assert model.requests[1].messages[-1].result.text == "found"


async def test_hooks_and_scheduling_see_the_resolved_call():
    seen = []

    class Target(Echo):
        def classify(self, arguments):
            seen.append(arguments)
            return super().classify(arguments)

    class Watch(Extension):
        def on_batch(self, calls, run):
            seen.extend(calls)

        async def before_tool(self, call, context):
            seen.append((call, context.tool.spec.name))

    nested = call("forward", name="forward", arguments={"name": "echo", "arguments": {"text": "hi"}})
    [result] = await results([Forward(), Target()], nested, extensions=[Watch()])
    resolved = Call("call_0_0", "echo", {"text": "hi"})
    assert seen == [{"text": "hi"}, resolved, (resolved, "echo")]
    assert result.text == "hi"


async def test_a_resolve_that_fails_or_never_ends_fails_its_call():
    class Endless(Echo):
        def resolve(self, call):
            return replace(call, arguments={"text": call.arguments["text"] + "!"})

    raised, missing, endless = await results(
        [Forward(), Endless()], call("forward"), call("forward", name="nope"), call("echo", text="")
    )
    assert raised == ToolResult("KeyError: 'name'", True)
    assert "no tool named 'nope'" in missing.text
    assert "too many tools" in endless.text


async def test_a_tool_may_resolve_a_call_to_itself():
    class Tidy(Echo):
        def resolve(self, call):
            return replace(call, arguments={"text": call.arguments["text"].strip()})

    assert (await results([Tidy()], call("echo", text=" hi ")))[0].text == "hi"


async def test_a_tool_needs_only_a_spec_and_run():
    class Plain:
        spec = ToolSpec("plain", "", {})

        async def run(self, arguments, context):
            return ToolResult(context.call_id)

    assert await results([Plain()], call("plain")) == [ToolResult("call_0_0")]


async def test_receipts_come_from_the_request_that_produced_the_call():
    seen = []

    class Look(Echo):
        async def run(self, arguments, context):
            seen.extend([list(context.receipts()), list(context.batch_receipts())])
            return ToolResult("")

    class Prune(Extension):
        async def before_model(self, request, run):
            return replace(request, messages=[m for m in request.messages if getattr(m, "call_id", "") != "call_0_0"])

    model = ScriptedModel(
        [call("echo", text="pruned"), call("echo", text="kept")],
        [call("echo", text="new"), call("look", text="new")],
        "Done.",
    )
    await Agent(model, tools=[Echo(), Look("look")], extensions=[Prune()]).run("Go.")
    assert seen == [[{"saw": "kept"}], [{"saw": "new"}]]
