"""This benchmark runs many real subagents at once, with a model that answers instantly. Each number of subagents runs
in a process of its own.

The garbage collector is set as the daemon sets it.
"""

import asyncio
import gc
import json
import resource
import subprocess
import sys
import time
from collections.abc import AsyncGenerator

from _rig import report

from harness.kernel import (
    Agent,
    AssistantMessage,
    Call,
    Json,
    Request,
    StreamItem,
    Text,
    Tool,
    ToolContext,
    ToolMessage,
    ToolResult,
    ToolSpec,
    Transcript,
)
from harness.tools import Subagent
from orca_daemon.cli.dispatch import GC_THRESHOLDS

SIZES = 1024, 16_384, 131_072
CALLS_EACH = 8


class Instant:
    """This model has the root agent start the children. Each child makes one call in each turn, and then answers with
    the results that it was sent.
    """

    def __init__(self, children: int) -> None:
        self._children = children

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        results = [each.result.text for each in request.messages if isinstance(each, ToolMessage)]
        task = "" if isinstance(first := request.messages[0], ToolMessage) else first.text
        if task == "root" and not results:
            yield AssistantMessage(tuple(Call(f"s{n}", "subagent", {"task": str(n)}) for n in range(self._children)))
        elif task != "root" and len(results) < CALLS_EACH:
            step = len(results)
            yield AssistantMessage((Call(f"c{task}_{step}", "step", {"child": int(task), "step": step}),))
        else:
            yield AssistantMessage((Text(" ".join(results[:CALLS_EACH])),))


class Step(Tool):
    """This tool holds every call until each child is inside a call, so that all the children are active at once at
    every step.
    """

    spec = ToolSpec("step", "", {})

    def __init__(self, children: int, hold_at: int | None) -> None:
        self.done = [0] * children
        self.inside = 0
        self.is_holding = asyncio.Event()
        self._hold_at = hold_at
        self._gates: list[asyncio.Future[None]] = []

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        child, step = arguments["child"], arguments["step"]
        self._gates.append(gate := asyncio.get_running_loop().create_future())
        if len(self._gates) == len(self.done):
            if step == self._hold_at:
                self.is_holding.set()
            else:
                for each in self._gates:
                    each.set_result(None)
                self._gates.clear()
        self.inside += 1
        try:
            await gate
        finally:
            self.inside -= 1
        assert self.done[child] == step, "a call came twice, or out of order"
        self.done[child] += 1
        return ToolResult(f"{child}.{step}")


def _agent(children: int, step: Step) -> Agent:
    subagent = Subagent(max_width=children, max_total_turns=children * (CALLS_EACH + 1))
    return Agent(Instant(children), tools=[subagent, step], max_parallel_tools=children)


async def _complete(children: int) -> float:
    step, transcript, start = Step(children, None), Transcript(), time.perf_counter()
    await _agent(children, step).run("root", transcript)
    seconds = time.perf_counter() - start
    answers = [each.result.text for each in transcript.messages if isinstance(each, ToolMessage)]
    assert answers == [" ".join(f"{child}.{n}" for n in range(CALLS_EACH)) for child in range(children)]
    assert step.done == [CALLS_EACH] * children
    return seconds


async def _cancel(children: int) -> float:
    step = Step(children, 0)
    root = asyncio.create_task(_agent(children, step).run("root"))
    await step.is_holding.wait()
    assert step.inside == children
    start = time.perf_counter()
    root.cancel()
    await asyncio.wait([root])
    assert root.cancelled() and step.inside == 0 and len(asyncio.all_tasks()) == 1
    return time.perf_counter() - start


def _measure(children: int) -> dict[str, float]:
    runs = sorted(asyncio.run(_complete(children)) for _ in range(5 if children < SIZES[1] else 1))
    figures = {"calls_per_second": children * CALLS_EACH / runs[len(runs) // 2]}
    if sys.platform != "win32":
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        figures["peak_mib"] = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return figures | {"cancel_seconds": asyncio.run(_cancel(children))}


def main() -> None:
    if sys.argv[1:2] == ["--children"]:
        gc.set_threshold(*GC_THRESHOLDS)
        print(json.dumps(_measure(int(sys.argv[2]))))
        return
    figures: dict[str, float] = {}
    for size in SIZES:
        measured = json.loads(subprocess.check_output([sys.executable, __file__, "--children", str(size)]))
        figures |= {f"{size}_{name}": value for name, value in measured.items()}
    first, last = (figures[f"{size}_calls_per_second"] for size in (SIZES[0], SIZES[-1]))
    report(figures | {"cost_of_last_to_first": first / last})


if __name__ == "__main__":
    main()
