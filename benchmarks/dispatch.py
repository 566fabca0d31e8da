"""Times the kernel's dispatcher against `asyncio.gather`, turn about in one process.

The clock starts when the dispatcher is handed the calls, before it has looked up a tool, and stops when the last
call's body begins.
"""

import asyncio
import statistics
from collections.abc import Awaitable, Callable
from time import perf_counter

from _rig import report

from harness.kernel import (
    Agent,
    Call,
    Concurrency,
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
    spec = ToolSpec("probe", "", {})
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


def contenders(tool: NoOp, count: int) -> list[Callable[[], Awaitable[object]]]:
    calls = [Call(f"call_{n}", "probe", {}) for n in range(count)]
    run = Run(Agent(ScriptedModel(), tools=[tool], max_parallel_tools=count), Transcript())
    context = ToolContext(calls[0], run)
    return [
        lambda: Batch(calls, run).dispatch(),
        lambda: asyncio.gather(*[tool.run(call.arguments, context) for call in calls]),
    ]


async def measure(tool: NoOp, count: int, rounds: int) -> list[list[float]]:
    """Microseconds for each round: ours, then gather's. The first tenth is warm-up."""
    both = contenders(tool, count)
    times: list[list[float]] = [[], []]
    for _ in range(rounds + rounds // 10):
        for contender, samples in zip(both, times, strict=True):
            await asyncio.sleep(0)
            start = perf_counter()
            await contender()
            samples.append((tool.started - start) * 1e6)
    return [samples[-rounds:] for samples in times]


async def figures(rounds: int) -> dict[str, float]:
    median = statistics.median
    ours, gather = await measure(NoOp(), 100, rounds)
    suspending, gather_suspending = await measure(Suspending(), 100, rounds)
    return {
        "p50Us": median(ours),
        "p99Us": statistics.quantiles(ours, n=100)[98],
        "singleUs": median((await measure(NoOp(), 1, rounds))[0]),
        "gatherP50Us": median(gather),
        "ratio": median(ours) / median(gather),
        "classifyingP50Us": median((await measure(Classifying(), 100, rounds))[0]),
        "thousandP50Us": median((await measure(NoOp(), 1000, rounds // 10))[0]),
        "suspendingP50Us": median(suspending),
        "gatherSuspendingP50Us": median(gather_suspending),
        "suspendingRatio": median(suspending) / median(gather_suspending),
    }


def main() -> None:
    report(asyncio.run(figures(rounds=2000)))


if __name__ == "__main__":
    main()
