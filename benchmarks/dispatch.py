"""This benchmark times the kernel's dispatcher against `asyncio.gather`, alternating between the two in one process.

The clock starts when the dispatcher is handed the calls, before it has looked up a tool, and stops when the last call's
body begins.
"""

import asyncio
import statistics
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter

from _rig import report

from harness.kernel import (
    Agent,
    AssistantMessage,
    Call,
    Concurrency,
    Extension,
    Json,
    Parallel,
    Run,
    Tool,
    ToolContext,
    ToolResult,
    ToolSpec,
    Transcript,
)
from harness.kernel.dispatch import Batch
from harness.providers import ScriptedModel

OK = ToolResult("ok")


class NoOp(Tool):
    spec = ToolSpec("probe", "", {}, read_only=True)
    started = 0.0

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        self.started = perf_counter()
        return OK


class Classifying(NoOp):
    kind = Parallel(after_keyed=True)

    def classify(self, arguments: Json) -> Concurrency:
        return self.kind


class Suspending(NoOp):
    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        self.started = perf_counter()
        await asyncio.sleep(0)
        return OK


Dispatch = Callable[[], Awaitable[object]]


def ours(tool: NoOp, count: int, extensions: Sequence[Extension] = ()) -> Dispatch:
    calls = [Call(f"call_{n}", "probe", {"n": n}) for n in range(count)]
    agent = Agent(ScriptedModel(), tools=[tool], extensions=extensions, max_parallel_tools=count)
    run = Run(agent, Transcript([AssistantMessage(tuple(calls))]))
    return lambda: Batch(calls, run).dispatch()


def gather(tool: NoOp, count: int) -> Dispatch:
    context = ToolContext(Call("call", "probe", {}), Run(Agent(ScriptedModel()), Transcript()))
    return lambda: asyncio.gather(*[tool.run(context.call.arguments, context) for _ in range(count)])


async def measure(tool: NoOp, rounds: int, *contenders: Dispatch) -> list[list[float]]:
    """Returns the microseconds that each contender took in each round. A tenth as many rounds run first as a warm-up,
    and are left out.
    """
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + rounds // 10):
        for contender, samples in zip(contenders, times, strict=True):
            await asyncio.sleep(0)
            start = perf_counter()
            await contender()
            samples.append((tool.started - start) * 1e6)
    return [samples[-rounds:] for samples in times]


async def medians(tool: NoOp, rounds: int, *contenders: Dispatch) -> list[float]:
    return list(map(statistics.median, await measure(tool, rounds, *contenders)))


class Elsewhere(Extension):
    """This extension subscribes only to a hook that tool calls never pass through."""

    async def before_turn(self, run: Run) -> None:
        pass


async def compare(rounds: int, extensions: Sequence[Extension] = (), count: int = 100) -> dict[str, float]:
    quick, slow, idle = NoOp(), Suspending(), [*extensions, *(Elsewhere() for _ in range(100))]
    times, gathered = await measure(quick, rounds, ours(quick, count, extensions), gather(quick, count))
    without, with_idle = await medians(quick, rounds, ours(quick, count, extensions), ours(quick, count, idle))
    suspending, suspending_gathered = await medians(slow, rounds, ours(slow, count, extensions), gather(slow, count))
    return {
        "p50Us": statistics.median(times),
        "p99Us": statistics.quantiles(times, n=100, method="inclusive")[98],
        "gatherP50Us": statistics.median(gathered),
        "ratio": statistics.median(times) / statistics.median(gathered),
        "suspendingP50Us": suspending,
        "suspendingRatio": suspending / suspending_gathered,
        "idleExtensionsRatio": with_idle / without,
    }


async def figures(rounds: int) -> dict[str, float]:
    tool, classifying = NoOp(), Classifying()
    tenfold = await compare(rounds // 10, count=1000)
    return {
        **await compare(rounds),
        **{f"{name}Tenfold": tenfold[name] for name in ("p50Us", "ratio", "suspendingRatio")},
        "singleUs": (await medians(tool, rounds, ours(tool, 1)))[0],
        "classifyingP50Us": (await medians(classifying, rounds, ours(classifying, 100)))[0],
    }


if __name__ == "__main__":
    report(asyncio.run(figures(rounds=1000)))
