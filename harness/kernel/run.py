"""What hooks and tools can see and do while a run is under way."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from harness.kernel.contracts import Request, Tool
from harness.kernel.events import Event, ToolProgressEvent
from harness.kernel.messages import AssistantMessage, Call, Json, Message, Receipt, ToolResult, Transcript

if TYPE_CHECKING:
    from harness.kernel.loop import Agent


class Run:
    """One prompt, from its start to its end."""

    __slots__ = ("_cleanups", "_results", "agent", "parent", "request", "state", "transcript", "turn")

    def __init__(self, agent: "Agent", transcript: Transcript, parent: "ToolContext | None" = None) -> None:
        self.agent = agent
        self.transcript = transcript
        self.parent = parent
        """The call that started it, if it is a subagent's."""
        self.turn = 0
        self.request = Request("", ())
        """What the model was last sent."""
        self.state: dict[object, object] = {}
        """Room for what an extension keeps for one run, under a key of its own."""
        self._results: Sequence[ToolResult | None] = ()
        self._cleanups: tuple[Callable[[], None], ...] = ()

    @property
    def root(self) -> "Run":
        return self.parent.run.root if self.parent else self

    def at_end(self, cleanup: Callable[[], None]) -> None:
        self._cleanups += (cleanup,)

    def append(self, message: Message) -> None:
        """If a hook raises, the message is not appended."""
        for hook in self.agent._hooks.on_message:
            hook(message, self)
        self.transcript.messages.append(message)

    def emit(self, event: Event) -> None:
        for hook in self.agent._hooks.on_event:
            hook(event, self)


class ToolContext:
    """What a tool is called with. `call` is the resolved call."""

    __slots__ = ("call", "output_so_far", "run")

    output_so_far: str
    """A tool may set this while it is being cancelled; it goes into the call's result."""

    def __init__(self, call: Call, run: Run) -> None:
        self.call = call
        self.run = run

    @property
    def call_id(self) -> str:
        return self.call.id

    @property
    def session_id(self) -> str:
        return self.run.transcript.session_id

    @property
    def tool(self) -> Tool | None:
        """None if the model named a tool that does not exist."""
        return self.run.agent._toolbox.find(self.call.name)

    def progress(self, text: str) -> None:
        """Shows the user more output. The model does not see it."""
        self.run.emit(ToolProgressEvent(self.call.id, text))

    async def check(self, arguments: Json) -> ToolResult | None:
        """Puts this call before the `before_tool` hooks again, with other arguments. A result is a refusal."""
        context = ToolContext(Call(self.call.id, self.call.name, arguments), self.run)
        for hook in self.run.agent._hooks.before_tool:
            if (answer := await hook(context.call, context)) is not None:
                return answer
        return None

    def receipts(self) -> Iterator[Receipt]:
        """The receipts in the request that produced this call, oldest first."""
        for message in self.run.request.messages:
            if not isinstance(message, AssistantMessage):
                yield from message.receipts

    def batch_receipts(self) -> Iterator[Receipt]:
        """The receipts of the finished calls of this batch, whose results the model has not seen yet."""
        for result in self.run._results:
            if result is not None:
                yield from result.receipts
