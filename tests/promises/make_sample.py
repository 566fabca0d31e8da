"""This module stores a sample of the state that the current version writes. Run it once for each release: `pytest
tests/promises/make_sample.py`.
"""

import json
from pathlib import Path

from orca_daemon import __version__
from orca_daemon.mcp.choices import Choices
from support import samples
from support.daemon import eventually
from support.editor import Editor
from support.git import commit_all
from support.model_server import tool


def test_store_the_sample(sandbox):
    sandbox.project = sandbox.project.rename(sandbox.folder / "project")
    for name in "a.txt", "b.txt", "c.txt":
        sandbox.write(name, "one\r\ntwo\r\n")
    sandbox.write("large.txt", "x" * 65_000 + "\n")
    sandbox.write(".gitignore", "*.db\n"), sandbox.write("app.db", "rows\n")
    sandbox.write("make.sh", "echo unsure > unsure.txt; echo changed > app.db")
    commit_all(sandbox.project, init=["--template="])
    editor = Editor(sandbox)

    editor.session = editor.request("orca/session/new", isolated=True)["sessionId"]
    editor.prompt(tool("shell", command="sed -i s/one/applied/ c.txt"), text="In a copy")
    editor.orca("session/apply")
    editor.prompt(tool("shell", command="echo waiting > work.txt"))
    editor.orca("session/close")

    editor.session = None
    editor.prompt(tool("shell", command="sed -i s/two/TWO/ a.txt; rm large.txt; chmod +x b.txt"), text="In place")
    editor.prompt(tool("shell", command="git commit -q --allow-empty -m later; echo undone > undone.txt"))
    (made,) = (each for each in editor.orca("review/list")["changes"] if each["kind"] == "create")
    editor.orca("review/undo", changeIds=[made["changeId"]])
    editor.prompt(tool("shell", command="sh make.sh"))
    editor.begin(tool("shell", command="echo begun; sleep 60"))
    eventually(lambda: "begun\\n" in json.dumps(editor.events()))
    editor.orca("session/send", text="Queued.", queue=True)
    editor.orca("session/cancel"), editor.orca("session/close")
    editor.process.stdin.close()
    editor.process.wait(20)

    choices = Choices(str(sandbox.project), sandbox.launch().folders)
    choices.turn("unwanted", is_on=False), choices.give({"region": "north"})
    samples.pack(sandbox.folder, ["home", "project"], Path(__file__).with_name("stored") / __version__ / "files.json")


def test_store_a_trimmed_session(sandbox):
    sandbox.project = sandbox.project.rename(sandbox.folder / "project")
    sandbox.write("a.txt", "one\ntwo\n")
    editor = Editor(sandbox)
    editor.prompt(tool("read_file", path="a.txt"), "Read.", text="Keep the tabs.")
    editor.prompt("Noted.", text="And the spaces.")
    sandbox.model.play("The notes.")
    editor.orca("session/compact"), editor.orca("session/close")
    stored = Path(__file__).with_name("stored") / __version__ / "trimmed.json"
    samples.pack(sandbox.folder, ["home", "project"], stored)
