import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.kernel import Keyed, Parallel, Serial, ToolResult
from harness.kernel.order import Schedule

KINDS = st.one_of(
    st.builds(Parallel, st.booleans()),
    st.lists(st.sampled_from("abc"), max_size=3).map(lambda keys: Keyed(tuple(keys))),
    st.lists(st.sampled_from("ab"), min_size=1, max_size=1).map(lambda keys: Keyed(tuple(keys))),
    st.just(Serial()),
)


def waits_for(later, earlier):
    if Serial() in (later, earlier):
        return True
    if not isinstance(earlier, Keyed):
        return False
    return bool(set(later.keys) & set(earlier.keys)) if isinstance(later, Keyed) else later.after_keyed


def free(kinds, finished):
    """Returns the unfinished calls that wait for no other unfinished call. The scheduler is checked against this
    answer.
    """
    left = [n for n in range(len(kinds)) if n not in finished]
    return {n for n in left if not any(waits_for(kinds[n], kinds[m]) for m in left if m < n)}


async def ok(context):
    return ToolResult("ok")


@settings(max_examples=200)
@given(st.lists(KINDS, min_size=1, max_size=12), st.randoms(use_true_random=False))
def test_order_releases_exactly_the_calls_that_wait_for_nothing(kinds, random):
    order, finished = Schedule(len(kinds), dict(enumerate(kinds))), set()
    running = order.start()
    while len(finished) < len(kinds):
        assert sorted(running) == sorted(free(kinds, finished))
        index = running.pop(random.randrange(len(running)))
        finished.add(index)
        running += order.finish(index)
    assert not running


@settings(max_examples=200)
@given(
    calls=st.lists(st.tuples(KINDS, st.booleans(), st.booleans()), min_size=1, max_size=10),
    width=st.sampled_from([1, 2, 3, 128]),
    random=st.randoms(use_true_random=False),
)
def test_a_batch_runs_as_wide_as_its_classes_and_the_cap_allow(batch, calls, width, random):
    kinds = [kind for kind, _, _ in calls]
    gates, finished, violations = {}, set(), []

    def body(index, suspends, fails):
        async def run(context):
            if index not in free(kinds, finished) or len(gates) >= width:
                violations.append(index)
            if suspends:
                gates[index] = asyncio.Event()
                await gates[index].wait()
                del gates[index]
            finished.add(index)
            if fails:
                raise ValueError(index)
            return ToolResult(str(index))

        return run

    async def drive():
        made = batch(*[(body(n, *rest), kind) for n, (kind, *rest) in enumerate(calls)], max_parallel_tools=width)
        task = made.start()
        while len(finished) < len(calls):
            for _ in range(3 * len(calls) + 5):  # enough turns of the loop for all that can start to start
                await asyncio.sleep(0)
            assert len(gates) == min(width, len(free(kinds, finished)))
            if gates:
                gates[random.choice(sorted(gates))].set()
        await task
        return made.texts()

    assert asyncio.run(drive()) == [f"ValueError: {n}" if call[2] else str(n) for n, call in enumerate(calls)]
    assert not violations


async def test_calls_that_never_suspend_cost_one_task_together(batch):
    tasks = set()

    async def where(context):
        tasks.add(asyncio.current_task())
        return ToolResult("ok")

    await batch(*[where] * 50).run()
    assert len(tasks) == 1


@pytest.mark.parametrize("kind", [Serial(), Keyed(("one file",))])
async def test_a_long_chain_runs_in_call_order(batch, kind):
    seen = []

    async def note(context):
        if len(seen) == 10:
            await asyncio.sleep(0)
        seen.append(context.call_id)
        return ToolResult("ok")

    made = batch(*[(note, kind)] * 1500)
    await made.run()
    assert seen == made.ids


async def test_a_parent_that_waits_never_starves_its_child(batch):
    async def delegate(context):
        child = batch(ok, ok, max_parallel_tools=1)
        await child.run()
        return ToolResult("+".join(child.texts()))

    parent = batch(delegate, delegate, max_parallel_tools=1)
    await parent.run()
    assert parent.texts() == ["ok+ok", "ok+ok"]


async def test_the_cap_of_an_agent_does_not_hold_up_its_own_nested_run(batch):
    async def again(context):
        made.model.steps.extendleft(["Inner.", [made.model.call("do", body=ok)] * 2])
        return ToolResult((await context.run.agent.run("Nested.")).text)

    made = batch(again, ok, max_parallel_tools=1)
    assert (await made.run()).text == "Done."
    assert [message.result.text for message in made.transcript.messages[2:4]] == ["Inner.", "ok"]
