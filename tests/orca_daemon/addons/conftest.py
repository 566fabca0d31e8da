import asyncio

import pytest

from harness.kernel import Agent, ToolMessage, Transcript, UserMessage
from harness.providers.scripted import ScriptedModel
from harness.tools import core_tools
from harness.workspace import Workspace
from orca_daemon.addons.addons import Addons
from orca_daemon.common.launch import Launch
from orca_daemon.config import Config
from orca_daemon.config.schema import Settings
from orca_daemon.session.tools.built_in import BUILT_IN_TOOLS

KEY = "sk-test-0123456789abcdef"


class Bench:
    """A bench is one session in `folder/project`, for a user whose home is `folder/user` and whose config is in
    `folder/state`.
    """

    key = KEY

    def __init__(self, folder):
        self.folder = folder
        (folder / "project").mkdir()
        self.keys = [KEY]
        self.workspace = Workspace(folder / "project", secrets=self.keys, conceals=lambda path: "denied" in path)
        self.transcript = Transcript()
        self.restart()

    def restart(self):
        self.warnings = []
        self.addons = Addons(self.workspace, list, BUILT_IN_TOOLS, self.warn_once, Launch.of_process({}).folders)

    def warn_once(self, message):
        if message not in self.warnings:
            self.warnings.append(message)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def link(self, name, target):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).symlink_to(self.folder / target)

    def skill(self, name, description="Does it.", body="Steps.", under="project/.agents/skills"):
        return self.write(f"{under}/{name}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")

    def refresh(self, **settings):
        asyncio.run(self.addons.refresh(Config(Settings(**settings))))
        return self.addons

    def skills(self):
        return {command.name: command.description for command in asyncio.run(self.refresh().commands())}

    def run(self, *calls, **settings):
        """Makes each call in a turn of its own. Returns the notices, and leaves the results in `results`."""
        addons, start = self.refresh(**settings), len(self.transcript.messages)
        model = ScriptedModel(*([ScriptedModel.call(name, **arguments)] for name, arguments in calls), "Done.")
        tools = [*core_tools(self.workspace), *addons.tools]
        agent = Agent(model, tools=tools, tool_sources=addons.sources, extensions=addons.extensions)
        asyncio.run(agent.run("Go.", self.transcript))
        new = self.transcript.messages[start:]
        self.results = [message.result for message in new if isinstance(message, ToolMessage)]
        return [message.text for message in new if isinstance(message, UserMessage) and message.kind == "notice"]


@pytest.fixture
def bench(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bench").resolve()
    for variable, name in ("HOME", "user"), ("USERPROFILE", "user"), ("ORCA_DAEMON_HOME", "state"):
        monkeypatch.setenv(variable, str(folder / name))
    made = Bench(folder)
    yield made
    made.workspace.close()
