import ast
import asyncio
import re
import sys
from pathlib import Path

import pytest

import harness.kernel
from harness.kernel import Agent, AssistantDelta, Call, ModelError, ResultEvent, ToolResult, ToolSpec, Transcript
from harness.providers import ScriptedModel

call = ScriptedModel.call


class Ping:
    spec = ToolSpec("ping", "", {})

    async def run(self, arguments, context):
        return ToolResult("pong")


async def test_each_request_is_the_one_before_plus_new_messages():
    model, transcript = ScriptedModel([call("ping")], "One.", "Two."), Transcript(session_id="s")
    agent = Agent(model, tools=[Ping()], system="Be brief.")
    assert await agent.run("First?", transcript) == ResultEvent("s", "completed", "One.")
    assert await agent.run("Second?", transcript) == ResultEvent("s", "completed", "Two.")
    assert [list(request.messages) for request in model.requests] == [transcript.messages[:n] for n in (1, 3, 5)]
    assert all((request.system, request.tools) == ("Be brief.", (Ping.spec,)) for request in model.requests)


@pytest.mark.parametrize(("options", "turns"), [({}, 100), ({"max_turns": 2}, 2)])
async def test_the_turn_limit_ends_a_run_with_its_last_call_answered(options, turns):
    model, transcript = ScriptedModel(*[[call("ping")]] * 200), Transcript()
    assert (await Agent(model, tools=[Ping()], **options).run("Go.", transcript)).status == "max_turns"
    assert len(model.requests) == turns
    assert transcript.messages[-1].result.text == "pong"


async def test_an_answer_in_the_last_turn_completes():
    assert (await Agent(ScriptedModel("Hi."), max_turns=1).run("Go.")).status == "completed"


async def test_ids_are_unique_and_legal_across_a_resumed_session():
    ids = ["same", "same", "functions.ping:0", "x" * 41, "é", "line\n", "kept-1"]
    calls = [Call(call_id, "ping", {}) for call_id in ids]
    agent, first = Agent(ScriptedModel(calls, "One.", calls, "Two."), tools=[Ping()]), Transcript()
    await agent.run("Go.", first)
    await agent.run("Again.", resumed := Transcript(first.messages))
    used = [made.id for message in resumed.messages for made in getattr(message, "calls", ())]
    assert len(set(used)) == 2 * len(ids)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id) for call_id in used)
    assert (used[0], used[6]) == ("same", "kept-1")
    assert [message.call_id for message in resumed.messages if hasattr(message, "call_id")] == used


async def test_runs_of_one_agent_go_on_side_by_side():
    both = asyncio.Barrier(2)

    async def echo(request):
        await both.wait()
        return "".join(message.text for message in request.messages)

    agent = Agent(ScriptedModel(echo, echo))
    assert [end.text for end in await asyncio.gather(agent.run("a"), agent.run("b"))] == ["a", "b"]


async def test_a_new_model_takes_over_at_the_next_turn(batch):
    async def switch(context):
        context.run.agent.model = ScriptedModel("From the other.")
        return ToolResult("ok")

    assert (await batch(switch).run()).text == "From the other."


class Abort(BaseException):
    pass


@pytest.mark.parametrize(
    ("error", "code"), [(ModelError("no", code="auth"), "auth"), (KeyError("no"), "internal"), (Abort(), "internal")]
)
async def test_a_failure_is_raised_and_is_the_one_terminal_event(batch, error, code):
    def fail(request):
        raise error

    made = batch()
    made.agent.model = ScriptedModel(fail)
    with pytest.raises(type(error)):
        await made.run()
    assert [(end.type, end.code) for end in made.watcher.log] == [("error", code)]


async def test_a_stream_without_a_message_is_a_passing_failure():
    class Trailing:
        async def stream(self, request):
            yield AssistantDelta("Well")

    with pytest.raises(ModelError) as caught:
        await Agent(Trailing()).run("Go.", transcript := Transcript())
    assert caught.value.transient
    assert len(transcript.messages) == 1


@pytest.mark.parametrize("options", [{"max_turns": 0}, {"max_parallel_tools": 0}, {"tools": [Ping(), Ping()]}])
def test_misuse_raises_at_construction(options):
    with pytest.raises(ValueError, match=r"at least 1|two tools"):
        Agent(ScriptedModel(), **options)


def test_the_kernel_imports_only_the_standard_library():
    imported = set()
    for path in Path(harness.kernel.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    outside = {name.split(".")[0] for name in imported if not name.startswith("harness.kernel")}
    assert "asyncio" in outside
    assert outside <= sys.stdlib_module_names
