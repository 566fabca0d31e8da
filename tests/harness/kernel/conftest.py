import asyncio

import pytest

from harness.kernel import Agent, Extension, Parallel, Tool, ToolMessage, ToolResult, ToolSpec, Transcript
from harness.providers import ScriptedModel


class Do(Tool):
    """This tool runs the coroutine function in a call's `body` argument. The `kind` argument gives the call's
    concurrency class.
    """

    spec = ToolSpec("do", "", {}, idempotent=True)

    def classify(self, arguments):
        return arguments.get("kind", Parallel())

    async def run(self, arguments, context):
        return await arguments["body"](context)


class Watcher(Extension):
    def __init__(self):
        self.log = []

    def on_result(self, call, result, run):
        self.log.append(call.id)

    def on_end(self, end, run):
        self.log.append(end)


class OneBatch:
    """This is a run of two turns. The first turn makes a call for each body, or (body, kind) pair, and the second only
    says that it is done.
    """

    def __init__(self, *bodies, extensions=(), **options):
        pairs = [body if isinstance(body, tuple) else (body, Parallel()) for body in bodies]
        self.model = ScriptedModel([ScriptedModel.call("do", body=b, kind=k) for b, k in pairs], "Done.")
        self.ids = [f"call_0_{k}" for k in range(len(bodies))]
        self.watcher = Watcher()
        self.transcript = Transcript()
        self.agent = Agent(self.model, tools=[Do()], extensions=[*extensions, self.watcher], **options)

    def run(self):
        return self.agent.run("Go.", self.transcript)

    def start(self):
        return asyncio.create_task(self.run())

    def texts(self):
        """Returns the text of each result. It also asserts that each call has one result, in call order, and that the
        only terminal event came last.
        """
        messages = [message for message in self.transcript.messages if isinstance(message, ToolMessage)]
        assert [message.call_id for message in messages] == self.ids
        *reported, end = self.watcher.log
        assert sorted(reported) == sorted(self.ids)
        assert end.type in ("result", "error")
        return [message.result.text for message in messages]


class PassThrough(Extension):
    async def after_tool(self, call, result, context):
        return result if result.text else ToolResult("(nothing)")


@pytest.fixture(scope="session")
def batch():
    return OneBatch


@pytest.fixture(params=["bare", "hooked"])
def hooks(request):
    """Runs a test both with and without an extension that hooks calls, because a call takes a shorter path when nothing
    hooks it.
    """
    return [PassThrough()] if request.param == "hooked" else []
