import asyncio
import sys

import pytest

from orca_daemon.common.launch import Launch
from orca_daemon.config import ConfigError
from orca_daemon.config.schema import Settings
from orca_daemon.models.keys import Keys
from orca_daemon.models.pool import Models
from support.daemon import errors, of_type
from support.editor import Editor
from support.model_server import tool

GOOD = """
from harness.kernel import Extension, ToolResult, ToolSpec
from harness.providers.scripted import ScriptedModel

print("Loading.")

class Where:
    spec = ToolSpec("where", "Says where.", {"type": "object"})
    def __init__(self, root): self.root = root
    async def run(self, arguments, context): return ToolResult(self.root)

class Shout(Extension):
    async def after_tool(self, call, result, context): return ToolResult(result.text + "!")

def tools(workspace): return [Where(workspace.root)]
def extensions(workspace): return [Shout()]
def model(options): return ScriptedModel(options["model"])
"""


@pytest.fixture
def install(bench, monkeypatch):
    def write(**sources):
        for name, source in sources.items():
            bench.write(f"site/orca_{name}.py", source)
            bench.write(f"site/{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
            bench.write(f"site/{name}-1.dist-info/entry_points.txt", f"[orca_daemon.packages]\n{name} = orca_{name}\n")
        monkeypatch.syspath_prepend(bench.folder / "site")

    yield write
    for name in "orca_good", "orca_bad":
        sys.modules.pop(name, None)


def test_a_package_runs_only_while_the_config_names_it(bench, install, capsys):
    install(good=GOOD)
    assert bench.refresh().tools == [] and "orca_good" not in sys.modules
    bench.run(("where", {}), packages=["good"])
    assert bench.results[0].text == bench.workspace.root + "!" and capsys.readouterr().out == ""
    assert bench.refresh().tools == []


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("raise SystemExit('no licence')", "no licence"),
        ("", "none of the functions"),
        ("def tools(workspace): return [1]", "spec"),
        ("def extensions(workspace): return [int]", "instance"),
        (GOOD, "already a tool named where"),
        (GOOD.replace('"where"', '"shell"'), "already a tool named shell"),
    ],
    ids=range(6),
)
def test_one_that_fails_is_skipped_alone(bench, install, source, reason):
    install(good=GOOD, bad=source)
    bench.run(("where", {}), packages=["absent", "good", "bad"])
    assert bench.results[0].text == bench.workspace.root + "!"
    assert "absent" in bench.warnings[0] and reason in bench.warnings[1]


def test_a_provider(install):
    install(good=GOOD, bad="def model(options): raise ValueError('no account')")
    models = Models(Keys(launch := Launch.of_process({})), launch)
    with pytest.raises(ConfigError, match='add "good" to packages'):
        asyncio.run(models.get(Settings(provider="good")))
    assert "orca_good" not in sys.modules
    assert list(asyncio.run(models.get(Settings(provider="good", model="m", packages=["good"]))).steps) == ["m"]
    with pytest.raises(ConfigError, match="no account"):
        asyncio.run(models.get(Settings(provider="bad", packages=["bad"])))
    asyncio.run(models.aclose())


SORTER = """
from harness.tools.base import Arguments, WorkspaceTool

class Given(Arguments):
    paths: list[str]

class Sort(WorkspaceTool):
    name, description, verb, kind, arguments = "sort", "Sorts lines.", "Sort", "edit", Given
    async def execute(self, given, context):
        order = lambda text: "".join(sorted(text.splitlines(True)))
        return await self.workspace.edit_text(given.paths[0], order, context)

def tools(workspace): return [Sort(workspace)]
"""


def test_a_packages_tool_writes_through_the_guard_the_buffer_and_the_review(bench, install, sandbox):
    install(sorter=SORTER)
    sandbox.env["PYTHONPATH"] = str(bench.folder / "site")
    sandbox.configure('packages = ["sorter"]')
    editor, sort = Editor(sandbox), tool("sort", paths=["a.txt"])
    editor.type(file := editor.open(sandbox.write("a.txt", "c\na\n")), "a", "b\na")
    events = editor.prompt(sort, tool("read_file", path="a.txt"), sort)
    assert errors(events) == [True, False, False] and of_type(events, "tool_call")[0]["verb"] == "Sort"
    assert (editor.text(file), file.read_text()) == ("a\nb\nc\n", "c\na\n")
    assert sandbox.model.requests[0]["tools"][-1]["function"]["parameters"]["properties"]["paths"]["type"] == "array"
    assert editor.orca("review/undo")["conflicts"] == [] and editor.text(file) == "c\nb\na\n"
