"""This module has a model that plays a script, for tests."""

import inspect
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import replace

from harness.kernel import AssistantDelta, AssistantMessage, Call, ModelError, Request, StreamItem, Text

ScriptedReply = str | Sequence[Call] | AssistantMessage | Exception
ScriptStep = ScriptedReply | Callable[[Request], ScriptedReply | Awaitable[ScriptedReply]]


class ScriptedModel:
    """This model plays one step of its script for each request, and keeps the requests in `requests`.

    A step is text, a list of calls, a whole message, an exception to raise, or a function (plain or async) that takes
    the request and returns one of these. A call without an id gets the id `call_N_K`, for call K of request N. Both
    numbers count from 0.
    """

    def __init__(self, *steps: ScriptStep) -> None:
        self.steps = deque(steps)
        self.requests: list[Request] = []

    @staticmethod
    def call(name: str, /, **arguments: object) -> Call:
        return Call("", name, arguments)

    async def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        number = len(self.requests)
        self.requests.append(request)
        if not self.steps:
            raise ModelError("The script has no more steps.")
        step = self.steps.popleft()
        made = step(request) if callable(step) else step
        reply = await made if inspect.isawaitable(made) else made
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, str):
            reply = AssistantMessage((Text(reply),))
        elif not isinstance(reply, AssistantMessage):
            reply = AssistantMessage(tuple(replace(c, id=c.id or f"call_{number}_{k}") for k, c in enumerate(reply)))
        if reply.text:
            yield AssistantDelta(reply.text)
        yield reply
