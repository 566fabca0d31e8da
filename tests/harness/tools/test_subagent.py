import asyncio

import pytest

from harness import Agent
from harness.context import ContextBudget
from harness.extensions import ModelRetry, ToolPolicy, UsageMeter
from harness.kernel import AssistantMessage, ModelError, Text, ToolMessage, Usage
from harness.providers import ScriptedModel
from harness.tools import Subagent
from support.daemon import is_running
from support.tools import Bench, call, pid_in, until


class Family:
    """This model plays a separate script for each agent, and tells the agents apart by the text of their tasks."""

    def __init__(self, **scripts):
        self.models = {task: ScriptedModel(*steps) for task, steps in scripts.items()}

    def stream(self, request):
        return self.models[request.messages[0].text].stream(request)

    def results(self, task):
        return [m.result for m in self.models[task].requests[-1].messages if isinstance(m, ToolMessage)]


def child(task, **more):
    return call("subagent", task=task, **more)


async def run(bench, model, **options):
    return await Agent(model, tools=bench.tools, extensions=bench.extensions, **options).run("root", bench.transcript)


async def test_children_run_side_by_side_and_answer_in_call_order(bench):
    both = asyncio.Barrier(2)

    async def meet(request):
        await both.wait()
        return [call("glob", pattern="*")]

    model = Family(root=[[child("a"), child("b")], "Done."], a=[meet, "From a."], b=[meet, "From b."])
    await run(bench, model, system="Be brief.")
    assert [result.text for result in bench.results()] == ["From a.", "From b."]
    first, parent = model.models["a"].requests[0], model.models["root"].requests[0]
    assert (first.system, first.tools, len(first.messages)) == (parent.system, parent.tools, 1)
    calls = [event for event in bench.events if event.type == "tool_call"]
    assert len({event.call_id for event in calls}) == 4  # each script numbers its calls from 0
    assert sorted(event.parent_call_id for event in calls[2:]) == ["call_0_0", "call_0_1"]
    assert [e.type for e in bench.events if e.type in ("user", "result", "error")] == ["user", "result"]


async def test_policy_retry_truncation_usage_and_the_journal_reach_a_grandchild(tmp_path):
    async def objection(call, context):
        return "not that" if call.arguments.get("path") == "no.txt" else None

    meter = UsageMeter()
    bench = Bench(tmp_path, extensions=[ToolPolicy(objection), ModelRetry(first_delay=0), meter])
    work = [call("write_file", path=name, content="x") for name in ("no.txt", "yes.txt")]
    work.append(call("shell", command="seq 50000"))
    said = AssistantMessage((Text("x" * 50_000),), Usage(100, 0, 10, 0.5))
    model = Family(
        root=[[child("a")], said], a=[[child("b")], said], b=[ModelError("busy", transient=True), work, said]
    )
    await run(bench, model)
    assert [result.is_error for result in model.results("b")] == [True, False, False]
    assert all("read_tool_result" in model.results(task)[-1].text for task in ("root", "a", "b"))
    assert meter.total == Usage(300, 0, 30, 1.5)
    assert [record.path for record in bench.workspace.writer(bench.transcript.session_id).journal.records()] == [
        str(tmp_path.resolve() / "yes.txt")
    ]
    (retry,) = (event for event in bench.events if event.type == "retry")
    inner = next(e for e in bench.events if e.type == "tool_call" and e.arguments == {"task": "b"})
    assert retry.parent_call_id == inner.call_id and inner.parent_call_id == "call_0_0"


async def test_reads_are_not_shared_either_way(bench):
    bench.put("mine.txt", "1\n"), bench.put("its.txt", "2\n")
    overwrite = {name: call("write_file", path=f"{name}.txt", content="lost") for name in ("mine", "its")}
    model = Family(
        root=[[call("read_file", path="mine.txt")], [child("a")], [overwrite["its"]], "Done."],
        a=[[call("read_file", path="its.txt"), overwrite["mine"]], "Done."],
    )
    await run(bench, model)
    assert "you have not read it" in model.results("a")[1].text and "you have not read it" in bench.results()[2].text
    assert list(bench.workspace.reads[bench.transcript.session_id].files) == [bench.workspace.resolve("mine.txt")]


async def test_read_only_holds_for_grandchildren_and_not_for_siblings(bench):
    def work(name):
        return [[call("write_file", path=name, content=""), call("process", action="list")], "Done."]

    model = Family(root=[[child("a", read_only=True), child("c")], ""], a=[[child("b")], ""], b=work("b"), c=work("c"))
    await run(bench, model)
    assert [result.is_error for result in model.results("b")] == [True, False]
    assert [path.name for path in bench.root.iterdir()] == ["c"]


async def test_a_cheap_child_has_its_own_model_and_window(tmp_path):
    cheap, budget = ScriptedModel("Cheap."), ContextBudget(100_000)
    budget.subagent_window_tokens = 3000

    async def cheap_model():
        return cheap

    bench, long = Bench(tmp_path, extensions=[budget], subagent=Subagent(cheap_model=cheap_model)), "word " * 4000
    calls = [child("a", cheap=True), child(long, cheap=True), child(long)]
    await run(bench, Family(root=[calls, "Done."], **{long: ["Dear."]}))
    short, too_long, dear = (result.text for result in bench.results())
    assert (short, dear) == ("Cheap.", "Dear.") and "window is 3,000" in too_long
    assert {event.parent_call_id for event in bench.events if event.type == "context"} == {None}


async def test_a_failure_is_a_result_with_what_was_last_said(bench):
    looking = AssistantMessage((Text("It is in a.py."), call("glob", pattern="*")))
    model = Family(
        root=[[child("a"), child("b"), child("c")], "Done."],
        a=[looking, ModelError("No credit.")],
        b=[looking] * 2,
        c=[ZeroDivisionError("a bug")],
    )
    assert (await run(bench, model, max_turns=2)).status == "completed"
    broke, spent, crashed = bench.results()
    assert broke.is_error and "No credit." in broke.text and broke.text.endswith("It is in a.py.")
    assert spent.is_error and "all of its 2 turns" in spent.text and crashed.is_error


async def test_depth_is_limited_and_a_width_of_one_starves_nobody(tmp_path):
    bench = Bench(tmp_path, subagent=Subagent(max_depth=2, max_width=1))
    model = Family(root=[[child("a")], ""], a=[[child("b")], ""], b=[[child("c")], ""])
    await run(bench, model)
    assert "only 2 deep" in model.results("b")[0].text


async def test_children_past_the_width_wait(tmp_path):
    bench, active, most = Bench(tmp_path, subagent=Subagent(max_width=3)), set(), []

    async def work(request):
        active.add(request.messages[0].memo.setdefault("me", len(most)))
        most.append(len(active))
        await asyncio.sleep(0)
        active.remove(request.messages[0].memo["me"])
        return "Done."

    await run(bench, Family(root=[[child("a")] * 10, ""], a=[work] * 10))
    assert (len(most), max(most)) == (10, 3) and not any(result.is_error for result in bench.results())


async def test_the_turns_of_all_children_are_limited_for_each_prompt(tmp_path):
    bench, look = Bench(tmp_path, subagent=Subagent(max_total_turns=5)), [call("glob", pattern="*")]
    model = Family(root=[[child("a"), child("b")], "", [child("c")], ""], a=[look] * 9, b=[look] * 9, c=["Fine."])
    await run(bench, model)
    assert sum(len(model.models[task].requests) for task in "ab") == 5
    assert all("used all 5 turns" in result.text for result in bench.results())
    await run(bench, model)
    assert bench.results()[-1].text == "Fine."


async def test_cancelling_the_root_ends_the_commands_of_a_grandchild(bench):
    model = Family(root=[[child("a")]], a=[[child("b")]], b=[[call("shell", command="echo $$ >pid; exec sleep 60")]])
    running = asyncio.create_task(run(bench, model))
    pid = await pid_in(bench.root / "pid")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not is_running(pid)
    assert [event.name for event in bench.events if event.type == "tool_result"] == ["shell", "subagent", "subagent"]


async def test_a_child_has_its_own_interpreter_which_ends_with_it(bench):
    look = call("python", code="import os; print(os.getpid(), file=open('pid', 'w'), flush=True); 'x' in dir()")
    model = Family(root=[[call("python", code="x = 1"), child("a"), call("python", code="x")], ""], a=[[look], ""])
    await run(bench, model)
    assert (model.results("a")[0].text, bench.results()[-1].text) == ("False", "1")
    await until(lambda: not is_running(int((bench.root / "pid").read_text())))
