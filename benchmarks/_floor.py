"""This script does the least that an agent built on our libraries can do. It validates a setting, asks the model, and
reads the files that the model names.
"""

import gc
import sys

gc.disable()

import asyncio  # noqa: E402
import json  # noqa: E402

import httpx2  # noqa: E402
import pydantic  # noqa: E402


class Settings(pydantic.BaseModel):
    url: str


def read(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


async def run(settings: Settings) -> None:
    messages: list[object] = [{"role": "user", "content": "Go."}]
    async with httpx2.AsyncClient(verify=False) as client:
        while True:
            answer = await client.post(f"{settings.url}/chat/completions", json={"tools": [], "messages": messages})
            delta = json.loads(answer.text.partition("\n")[0].removeprefix("data:"))["choices"][0]["delta"]
            if "tool_calls" not in delta:
                return
            messages.append({"role": "assistant", **delta})
            for call in delta["tool_calls"]:
                text = read(json.loads(call["function"]["arguments"])["path"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})


if __name__ == "__main__":
    asyncio.run(run(Settings(url=sys.argv[1])))
