import pytest

from harness.extensions import EventStream
from harness.kernel import Agent, ToolMessage, ToolResult, ToolSpec, Transcript
from harness.providers import ScriptedModel


class Scene:
    """A scene runs an agent with scripted tools, and keeps the events of the runs."""

    def __init__(self):
        self.events = []
        self.tools = []
        self.ran = []
        self.transcript = Transcript(session_id="s")

    def tool(self, name, *outcomes, **flags):
        """Adds a tool that plays `outcomes` and then repeats the last outcome. An outcome is text, a result, an
        exception or a coroutine function that takes the tool's context.
        """
        left, ran = list(outcomes), self.ran

        class Scripted:
            spec = ToolSpec(name, "", {}, **flags)

            async def run(self, arguments, context):
                ran.append(name)
                outcome = left.pop(0) if len(left) > 1 else left[0]
                outcome = await outcome(context) if callable(outcome) else outcome
                if isinstance(outcome, Exception):
                    raise outcome
                return ToolResult(outcome) if isinstance(outcome, str) else outcome

        self.tools.append(Scripted())

    def run(self, extensions, *steps, prompt="Go."):
        self.model = ScriptedModel(*steps)
        agent = Agent(self.model, tools=self.tools, extensions=[EventStream(self.events.append), *extensions])
        return agent.run(prompt, self.transcript)

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def results(self):
        return [message.result for message in self.transcript.messages if isinstance(message, ToolMessage)]


@pytest.fixture
def scene():
    return Scene()
