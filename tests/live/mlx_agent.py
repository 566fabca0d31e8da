"""This script runs one task on the example MLX backend, and prints the events. It must be run by a Python that has
MLX.
"""

import asyncio
import sys

from backend_mlx import Mlx

from harness import Agent
from harness.extensions import EventStream, UsageMeter
from harness.kernel import Tool, ToolResult, ToolSpec
from harness.providers import Tuning
from harness.providers.bare import TemplateModel


class Secret(Tool):
    spec = ToolSpec("secret_word", "Gets the secret word.", {"type": "object", "properties": {}})

    async def run(self, arguments, context):
        return ToolResult(sys.argv[2])


model = TemplateModel(Mlx(sys.argv[1]), tuning=Tuning(temperature=0, max_output_tokens=40), name="MLX")
agent = Agent(model, tools=[Secret()], extensions=[EventStream(print), UsageMeter()], system="", max_turns=2)
print(asyncio.run(agent.run("What is the secret word?")).text)
asyncio.run(model.aclose())
