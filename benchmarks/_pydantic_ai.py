"""This benchmark measures the time from the model's return to the start of the last of 100 calls. It alternates between
whole runs of our harness and of pydantic-ai.
"""

import asyncio
import statistics
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

import pydantic_ai
from _rig import report
from dispatch import NoOp
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from harness.kernel import Agent, AssistantMessage, Call
from harness.providers import ScriptedModel

COUNT = 100


async def ours() -> float:
    tool, times = NoOp(), list[float]()
    calls = AssistantMessage(tuple(Call(f"call_{n}", "probe", {}) for n in range(COUNT)))

    def answer(request: object) -> AssistantMessage:
        times.append(perf_counter())
        return calls

    await Agent(ScriptedModel(answer, "Done."), tools=[tool]).run("Go.")
    return tool.started - times[0]


async def theirs() -> float:
    times: list[float] = []
    calls = ModelResponse([ToolCallPart("probe", {}, f"call_{n}") for n in range(COUNT)])

    async def answer(messages: object, info: object) -> Any:
        if times:
            return ModelResponse([TextPart("Done.")])
        times.append(perf_counter())
        return calls

    async def probe() -> str:
        times.append(perf_counter())
        return "ok"

    await pydantic_ai.Agent(FunctionModel(answer), tools=[probe]).run("Go.")
    assert len(times) == COUNT + 1
    return times[-1] - times[0]


async def main() -> None:
    both: list[Callable[[], Awaitable[float]]] = [ours, theirs]
    rounds = [[await each() * 1e6 for each in both] for _ in range(110)][10:]
    one, other = map(statistics.median, zip(*rounds, strict=True))
    report({"oursUs": one, "theirsUs": other, "ratio": one / other})


if __name__ == "__main__":
    asyncio.run(main())
