import asyncio
from contextlib import suppress
from contextvars import ContextVar

import pytest

from harness.kernel import Agent, AssistantDelta, Extension, RunError, Serial, ToolResult, Transcript

VARIABLE = ContextVar("variable", default="unset")


async def ok(context):
    return ToolResult("ok")


async def slow(context):
    for _ in range(10):
        await asyncio.sleep(0)
    return ToolResult("slow")


async def forever():
    await asyncio.Event().wait()


class Hanging:
    def __init__(self):
        self.started = asyncio.Event()
        self.ended = False

    async def __call__(self, context):
        self.started.set()
        try:
            await forever()
        finally:
            await asyncio.sleep(0)
            context.output_so_far = "half of it"
            self.ended = True


async def cancel(task, after):
    await after.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_each_result_says_how_far_its_call_got(batch, hooks):
    first, second = Hanging(), Hanging()
    made = batch(ok, first, second, (ok, Serial()), extensions=hooks)
    await cancel(made.start(), second.started)
    done, *interrupted, waiting = made.texts()
    assert done == "ok"
    assert all(text.startswith("Interrupted") and text.endswith("half of it") for text in interrupted)
    assert waiting.startswith("Not started")
    assert first.ended and second.ended
    assert made.watcher.log[-1].status == "cancelled"


async def test_a_lone_call_is_interrupted_and_the_session_goes_on(batch, hooks):
    made = batch(hanging := Hanging(), extensions=hooks)
    await cancel(made.start(), hanging.started)
    assert made.texts()[0].endswith("half of it")
    assert (await made.run()).text == "Done."


async def test_a_call_held_back_by_the_cap_never_starts(batch):
    made = batch(hanging := Hanging(), held := Hanging(), max_parallel_tools=1)
    await cancel(made.start(), hanging.started)
    assert made.texts()[1].startswith("Not started")
    assert not held.started.is_set()


@pytest.mark.parametrize("count", [1, 2])
async def test_a_call_that_waits_for_approval_is_not_started(batch, count):
    asked = asyncio.Event()

    class Ask(Extension):
        async def before_tool(self, call, context):
            asked.set()
            await forever()

    made = batch(*[ok] * count, extensions=[Ask()])
    await cancel(made.start(), asked)
    assert all(text.startswith("Not started") for text in made.texts())


@pytest.mark.parametrize("turns", range(1, 14))
async def test_cancelling_at_any_moment_leaves_nothing_behind(batch, hooks, turns):
    before = asyncio.all_tasks()
    made = batch(ok, slow, ok, (ok, Serial()), Hanging(), Hanging(), extensions=hooks)
    task = made.start()
    for _ in range(turns * 3 // 2):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert len(made.texts()) == 6
    assert asyncio.all_tasks() == before


@pytest.mark.parametrize("others", [[], [ok]])
async def test_a_second_cancellation_still_waits_for_the_calls(batch, others):
    started, cleaning = asyncio.Event(), asyncio.Event()

    async def stubborn(context):
        for stage in (started, cleaning):
            with suppress(asyncio.CancelledError):
                stage.set()
                await forever()
        await slow(context)
        context.output_so_far = "cleaned up"
        raise asyncio.CancelledError

    made = batch(stubborn, *others)
    task = made.start()
    await started.wait()
    task.cancel()
    await cancel(task, cleaning)
    assert made.texts()[0].endswith("cleaned up")


@pytest.mark.parametrize("others", [[], [ok]])
@pytest.mark.parametrize("outcome", [ToolResult("partial"), ConnectionError("while closing")])
async def test_a_call_cannot_swallow_the_cancellation_of_the_run(batch, others, outcome):
    started, attempts = asyncio.Event(), []

    class Retry(Extension):
        async def retry_tool(self, error, attempt, context):
            return True

    async def swallowing(context):
        attempts.append(1)
        try:
            started.set()
            return await (forever() if len(attempts) == 1 else ok(context))
        except asyncio.CancelledError:
            if isinstance(outcome, Exception):
                raise outcome from None
            return outcome

    made = batch(swallowing, *others, extensions=[Retry()])
    await cancel(made.start(), started)
    assert made.texts()[0] in ("partial", "ConnectionError: while closing")
    assert len(attempts) == len(made.model.requests) == 1


async def test_a_run_error_stops_the_other_calls(batch, hooks):
    hanging = Hanging()

    async def fatal(context):
        await hanging.started.wait()
        raise RunError("out of credit", code="credit")

    made = batch(hanging, fatal, (ok, Serial()), extensions=hooks)
    with pytest.raises(RunError):
        await made.run()
    assert [text.split(":")[0] for text in made.texts()] == [
        "Interrupted",
        "Failed, and stopped the run",
        "Not started",
    ]
    assert hanging.ended
    assert made.watcher.log[-1].code == "credit"


async def times_out(context):
    async with asyncio.timeout(0):
        await forever()


async def raises_cancelled(context):
    raise asyncio.CancelledError


async def awaits_a_cancelled_future(context):
    future = asyncio.get_running_loop().create_future()
    future.get_loop().call_soon(future.cancel)
    await future


async def has_a_failing_group(context):
    async def child():
        raise ValueError

    async with asyncio.TaskGroup() as group:
        group.create_task(child())


async def leaves_a_timeout_unused(context):
    async with asyncio.timeout(0):
        return ToolResult("in time")


@pytest.mark.parametrize("others", [0, 2])
@pytest.mark.parametrize(
    ("body", "text"),
    [
        (times_out, "TimeoutError"),
        (raises_cancelled, "Interrupted"),
        (awaits_a_cancelled_future, "Interrupted"),
        (has_a_failing_group, "ExceptionGroup"),
        (leaves_a_timeout_unused, "in time"),
    ],
)
async def test_what_one_call_does_to_itself_touches_nothing_else(batch, hooks, body, text, others):
    made = batch(body, *[slow] * others, extensions=hooks)
    assert (await made.start()).status == "completed"
    first, *rest = made.texts()
    assert first.startswith(text)
    assert rest == ["slow"] * others


@pytest.mark.parametrize("suspends", [False, True])
async def test_a_call_that_cancels_its_task_cancels_no_other(batch, suspends):
    async def cancels_itself(context):
        asyncio.current_task().cancel()
        return await (slow if suspends else ok)(context)

    made = batch(ok, cancels_itself, slow, slow)
    assert (await made.start()).status == "completed"
    assert made.texts()[2:] == ["slow", "slow"]


async def test_a_cancellation_from_before_the_run_is_not_mistaken_for_a_new_one(batch):
    async def after_a_cancellation():
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            await forever()
        return await batch(raises_cancelled).run()

    assert (await asyncio.create_task(after_a_cancellation())).status == "completed"


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("suspends", [False, True])
@pytest.mark.parametrize("width", [1, 128])
async def test_each_call_has_its_own_context_variables(batch, count, suspends, width):
    async def sets(context):
        inherited = VARIABLE.get()
        VARIABLE.set(context.call_id)
        if suspends:
            await slow(context)
        return ToolResult(f"{inherited} {VARIABLE.get()}")

    VARIABLE.set("outer")
    made = batch(*[sets] * count, max_parallel_tools=width)
    await made.run()
    assert made.texts() == [f"outer {call_id}" for call_id in made.ids]
    assert VARIABLE.get() == "outer"


async def test_cancelling_a_stream_closes_it_and_keeps_what_was_said():
    said, closed, transcript = asyncio.Event(), [], Transcript()

    class Talker:
        async def stream(self, request):
            try:
                yield AssistantDelta("So far")
                said.set()
                await forever()
            finally:
                closed.append(True)

    await cancel(asyncio.create_task(Agent(Talker()).run("Go.", transcript)), said)
    assert closed
    assert [message.text for message in transcript.messages] == ["Go.", "So far"]
