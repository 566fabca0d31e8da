"""These tests cover the reasoning effort that a user chooses for a session."""

import threading

from support.daemon import eventually, of_type
from support.editor import Editor
from support.model_server import END, delta, held


def effort(editor):
    return editor.orca("session/open")["state"]["effort"]


def test_an_effort_takes_hold_in_mid_run_and_stays_with_the_session(sandbox):
    sandbox.configure('reasoning_effort = "low"')
    editor, gate = Editor(sandbox), threading.Event()
    call = {"index": 0, "id": "c", "function": {"name": "glob", "arguments": '{"pattern": "*"}'}}
    run = editor.begin(held(delta(tool_calls=[call]), gate, delta("tool_calls") + END))
    eventually(lambda: sandbox.model.requests)
    assert editor.orca("session/send", text="/effort HIGH")["outcome"] == "done"
    gate.set()
    run.result(20)
    assert [each["reasoning_effort"] for each in sandbox.model.requests] == ["low", "high"]
    assert sandbox.model.connections == 1
    editor.orca("config/set", model="other")
    editor.orca("session/close")
    assert effort(editor) == "high"
    assert editor.orca("session/send", text="/effort lots")["message"].startswith("The efforts are default, none")
    editor.orca("session/configure", effort="default")
    editor.orca("session/send", text="/effort")
    assert effort(editor) == "low" and of_type(editor.events(), "notice")[-1]["message"].endswith("effort is low.")
