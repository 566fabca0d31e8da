import pytest

from harness import Agent, Workspace, core_tools
from harness.extensions import ToolPolicy
from harness.kernel import Extension, ToolMessage, ToolResult, Transcript
from harness.providers import ScriptedModel
from harness.workspace.recording.observer import Observer
from harness.workspace.sandbox.sandbox import ProjectSandbox
from orca_daemon.addons.memory.tool import Memory
from orca_daemon.common.launch import Launch
from orca_daemon.config import Config
from orca_daemon.config.schema import Settings
from orca_daemon.policy.approval import Answer
from orca_daemon.policy.grants import Grants
from orca_daemon.policy.hosts import HostGate
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.policy import Policy
from orca_daemon.policy.sandboxing import Sandboxing


class Judge(Extension):
    """A judge puts calls to the real policy in a real agent. Only the tools that read files really run."""

    def __init__(self, root):
        self.root, self.questions, self.decision = root, [], "deny"
        launch = Launch.of_process({})
        permissions = Permissions(
            "session", lambda: self.config, lambda: [str(root)], Grants(launch), pytest.fail, launch
        )
        self.workspace = Workspace(root, conceals=permissions.conceals)
        store = str(root.parent / "store")
        sandbox, observer = (
            ProjectSandbox(str(root), store, launch.environment),
            Observer(self.workspace.files, store, store),
        )
        hosts = HostGate("session", permissions, pytest.fail, pytest.fail)
        sandboxing = Sandboxing(lambda: sandbox, observer, permissions, self.workspace, pytest.fail, hosts)
        self.can_confine, sandboxing.works = True, self.works
        self.policy = Policy(permissions, self.workspace, lambda asked: self.approve(asked), pytest.fail, sandboxing)
        self.configure()

    def configure(self, trusted=False, **settings):
        self.config = Config(Settings.model_validate(settings), "trusted" if trusted else "untrusted")

    async def works(self, for_writing):
        return self.can_confine

    async def approve(self, question):
        self.questions.append(question)
        return Answer.of_user(self.decision)

    async def before_tool(self, call, context):
        return None if context.tool.spec.read_only and call.name != "fetch" else ToolResult("ran")

    async def verdict(self, name, /, **arguments):
        """Makes one call, and returns `passes`, `asks` or `denied`. The text of the call's result is left in
        `output`.
        """
        model, transcript, asked = (
            ScriptedModel([ScriptedModel.call(name, **arguments)], ""),
            Transcript(session_id="session"),
            len(self.questions),
        )
        tools = [*core_tools(self.workspace), Memory(self.workspace, Launch.of_process({}))]
        await Agent(model, tools=tools, extensions=[ToolPolicy(self.policy.objection), self]).run("Go.", transcript)
        self.output = next(m.result.text for m in transcript.messages if isinstance(m, ToolMessage))
        return "asks" if len(self.questions) > asked else "denied" if self.output.startswith("Denied") else "passes"

    async def grant(self, name, /, **arguments):
        self.decision = "workspace"
        assert await self.verdict(name, **arguments) == "asks"
        self.decision = "deny"
        return self.questions[-1].grant


@pytest.fixture
def judge(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "home" / "project"
    for name in (
        ".git/config",
        "src/a.py",
        "a.txt",
        ".env",
        ".env.example",
        "keys/id_rsa",
        "../notes/n.txt",
        "../top.txt",
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"needle in {name}\n")
    (root / "out").symlink_to(root.parent / "notes")
    (root / "innocent.txt").symlink_to(".env")
    (root / "gitlink").symlink_to(".git")
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.setenv("ORCA_DAEMON_HOME", str(root / "orca-home"))
    monkeypatch.delenv("CDPATH", raising=False)
    return Judge(root)
