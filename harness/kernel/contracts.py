"""The seams for models and tools."""

from collections.abc import AsyncGenerator, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from harness.kernel.events import AssistantDelta, NoticeEvent, ReasoningDelta
from harness.kernel.messages import AssistantMessage, Call, Json, Message, ToolResult

if TYPE_CHECKING:
    from harness.kernel.run import ToolContext


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json
    """A JSON Schema."""
    deferred: bool = False
    """Left out of the request's tool list, and still callable."""
    read_only: bool = False
    idempotent: bool = False
    """Running a call twice does no more than running it once, so it may be retried."""


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    session_id: str = ""
    """For a provider that routes a conversation to where its prefix is cached."""


Delta = AssistantDelta | ReasoningDelta
StreamItem = Delta | NoticeEvent | AssistantMessage


class Model(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[StreamItem, None]:
        """Yields deltas and notices, and then the whole message. Raises `ModelError`."""


@dataclass(frozen=True, slots=True)
class Parallel:
    """Runs beside any other call. With `after_keyed`, it first waits for the Keyed calls before it."""

    after_keyed: bool = False


@dataclass(frozen=True, slots=True)
class Keyed:
    """Calls that share a key run in call order."""

    keys: tuple[Hashable, ...]

    def __post_init__(self) -> None:
        frozenset(self.keys)  # keys come from the model: one that cannot be hashed must fail its call, not the batch


@dataclass(frozen=True, slots=True)
class Serial:
    """Runs alone: after all the calls before it, and before all the calls after it."""


Concurrency = Parallel | Keyed | Serial


class Tool(Protocol):
    """Holds no state of the run, so that one tool can serve many. Only `spec` and `run` are required."""

    spec: ToolSpec

    async def run(self, arguments: Json, context: "ToolContext") -> ToolResult:
        """Any exception but a `RunError` becomes a failed result."""

    def classify(self, arguments: Json) -> Concurrency:
        """Gets the arguments as the model sent them. If it raises, the call fails with that message."""
        return Parallel()

    def resolve(self, call: Call) -> Call:
        """May name another tool, before hooks and scheduling see the call. If it raises, the call fails."""
        return call


class ToolSource(Protocol):
    """Deferred tools that are not known when the agent is built, such as those of an MCP server."""

    def find(self, name: str) -> Tool | None:
        """Must not wait. It may return a tool that finds out whether it exists only when it is run."""

    async def specs(self) -> Sequence[ToolSpec]:
        """For a search. Returns the same object for as long as nothing has changed, so that its index is kept."""

    def describe(self) -> str:
        """One line for the model on what there is, when a search finds nothing."""
