import tempfile
from pathlib import Path

import pytest

from support.daemon import results
from support.editor import PLUGIN, Editor
from support.git import commit_all
from support.model_server import tool


class Confined(Editor):
    """This editor starts in the `sandbox` mode by default, and answers each approval question with `decision`."""

    def __init__(self, sandbox, mode="sandbox", plugin=PLUGIN, **options):
        super().__init__(sandbox, mode=mode, plugin=plugin, **options)
        self.decision, self.questions = "deny", []
        self.handlers["orca/approval"] = self._decide

    def shell(self, command, **more):
        return results(self.prompt(tool("shell", command=command, **more)))[0]

    def says(self, command, **more):
        return self.shell(command, **more)["output"]

    def use(self, name, **arguments):
        return results(self.prompt(tool("call_tool", name=name, arguments=arguments)))[0]

    def notices(self):
        return [each["message"] for each in self.events() if each["type"] == "notice"]

    def _decide(self, params):
        self.questions.append(params["preview"])
        return {"decision": self.decision}


@pytest.fixture
def sandbox_folder():
    """Yields a folder outside /tmp, so that the sandbox's private /tmp is not mistaken for confinement."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def sandbox(sandbox):
    sandbox.write("a.txt", "one\n")
    commit_all(sandbox.project)
    return sandbox


@pytest.fixture
def start(sandbox):
    return lambda **options: Confined(sandbox, **options)
