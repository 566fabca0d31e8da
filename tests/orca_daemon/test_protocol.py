import json
import subprocess
import sys
from pathlib import Path

import jsonschema

from orca_daemon.methods import METHODS
from orca_daemon.protocol.messages import MESSAGES
from support.daemon import eventually
from support.editor import PLUGIN, Editor
from support.model_server import END, delta, error, tool, usage

ROOT = Path(__file__).parents[2]


def test_generated_types_have_not_drifted():
    done = subprocess.run([sys.executable, ROOT / "scripts/wire_types.py", "--check"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_described_requests_are_the_served_ones():
    described = {name: each.params for name, each in MESSAGES.items() if each.sender == "client" and each.is_request}
    del described["orca/editor/willSave"]  # this request is about buffers, so only the language server has it
    assert described == {name: method.params for name, method in METHODS.items()}


def test_what_the_daemon_sends_fits_the_schema_and_has_no_other_field(sandbox):
    schema = json.loads((ROOT / "docs/protocol.schema.json").read_bytes())
    shapes = {name: {**shape, "additionalProperties": False} for name, shape in schema["$defs"].items()}
    shapes |= {name: shape for name, shape in schema["$defs"].items() if "properties" not in shape}

    def check(method, side, value):
        jsonschema.Draft202012Validator({**schema["messages"][method][side], "$defs": shapes}).validate(value)

    editor = Editor(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda params: {"decision": "once"}
    editor.handlers["orca/editor/diagnostics"] = lambda params: {"diagnostics": []}
    file = editor.open(sandbox.write("a.py", "one\n"))
    editor.prompt(
        error(503, "busy", **{"Retry-After": "0"}),
        [tool("edit_file", path="a.py", old_text="one", new_text="1"), tool("shell", command="printf x; sleep 0.3")],
        tool("process", action="start", command="echo up", pattern="up"),
        delta(reasoning_content="hm") + delta(content="Done", finish="stop") + usage(10) + END,
        attachments=[{"uri": file.as_uri()}],
    )
    check("orca/session/prompt", "result", editor.begin(error(400, "no")).result(30)["result"])

    def cancel(params):
        editor.orca("session/cancel"), eventually(lambda: editor.got("orca/approval/withdrawn"))

    editor.handlers["orca/approval"] = cancel
    editor.begin(tool("shell", command="touch b")).result(30)
    eventually(lambda: editor.got("orca/approval/withdrawn"))
    check("orca/process/output", "result", editor.orca("process/output", processId=1))
    editor.orca("session/send", text="/comment a.py:1 Why?"), eventually(lambda: editor.got("orca/comment/changed"))
    for method in (
        "comment/list",
        "session/open",
        "session/list",
        "review/list",
        "command/list",
        "file/search",
        "status",
        "process/list",
    ):
        check(f"orca/{method}", "result", editor.orca(method))
    relaying = Editor(sandbox, plugin=(*PLUGIN, "problems", "language"))
    relaying.handlers["orca/editor/problems"] = lambda params: {"files": []}
    relaying.handlers["orca/editor/language"] = lambda params: {"isServed": False}
    relaying.prompt(tool("diagnostics", path="a.py"), tool("symbols", path="a.py"))
    sent = [message for message in (*editor.received, *relaying.received) if message["method"].startswith("orca/")]
    for message in sent:
        check(message["method"], "params", message["params"])
    only_if_shared = {"orca/session/rebuilt", "orca/stopping"}
    described = {name for name, each in MESSAGES.items() if each.sender == "daemon"}
    assert {each["method"] for each in sent} == described - only_if_shared
    assert len({event["type"] for event in editor.events()}) >= 13
