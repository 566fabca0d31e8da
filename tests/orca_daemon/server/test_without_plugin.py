from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from support.daemon import eventually
from support.editor import Editor, span
from support.model_server import error, tool

TEXT = "# double the value\nvalue = 1\n"
EDIT = tool("edit_file", path="a.py", old_text="1", new_text="2")
WINDOW = {"window": {"workDoneProgress": True, "showDocument": {"support": True}}}


def plain_editor(sandbox, **options):
    editor = Editor(sandbox, plugin=(), **options)
    return editor, editor.open(sandbox.write("a.py", TEXT))


def actions(editor, file, line, **context):
    place = {"line": line, "character": 0}
    document, where = {"uri": file.as_uri()}, {"start": place, "end": place}
    offered = editor.request("textDocument/codeAction", textDocument=document, range=where, context=context)
    return {action["title"]: action["command"] for action in offered}


def execute(editor, command):
    assert command["command"] in editor.greeting["capabilities"]["executeCommandProvider"]["commands"]
    return editor.request("workspace/executeCommand", command=command["command"], arguments=command["arguments"])


def shown(editor, words):
    return eventually(lambda: [each for each in editor.got("window/showMessage") if words in each["message"]])[0]


def test_a_comment_becomes_a_change_that_can_be_undone(sandbox):
    editor, file = plain_editor(sandbox, capabilities=WINDOW)
    assert "Orca: do what this comment says" not in actions(editor, file, 1)
    sandbox.model.play(EDIT, "Doubled.")
    execute(editor, actions(editor, file, 0)["Orca: do what this comment says"])
    assert shown(editor, "Doubled.")["type"] == 3 and "double the value" in sandbox.model.sent(0)
    assert editor.text(file) == file.read_text() == TEXT.replace("1", "2")
    eventually(lambda: [each["value"]["kind"] for each in editor.got("$/progress")] == ["begin", "report", "end"])
    assert not editor.got("orca/event")

    lenses = editor.request("textDocument/codeLens", textDocument={"uri": file.as_uri()})
    assert [(each["range"]["start"]["line"], each["command"]["title"]) for each in lenses] == [
        (1, "Keep"),
        (1, "Undo (was “1”)"),
    ]
    assert "Orca: Keep" not in actions(editor, file, 0)
    execute(editor, actions(editor, file, 1)["Orca: Undo (was “1”)"])
    assert editor.text(file) == file.read_text() == TEXT


def test_a_diagnostic_is_handed_over_and_a_failure_is_shown(sandbox):
    editor, file = plain_editor(sandbox)
    problem = {"range": span(TEXT, 19, 24), "message": "unused name"}
    offered = actions(editor, file, 1, diagnostics=[problem], only=["quickfix"])
    sandbox.model.play(error(401, "no entry"))
    execute(editor, offered.pop("Orca: fix “unused name”"))
    assert shown(editor, "no entry")["type"] == 1 and not offered
    assert "unused name" in sandbox.model.sent() and "`value` in line 2" in sandbox.model.sent()


def test_a_long_answer_opens_as_a_document(sandbox):
    editor, file = plain_editor(sandbox, capabilities=WINDOW)
    sandbox.model.play("It sets\n\na value.")
    execute(editor, actions(editor, file, 1)["Orca: explain this"])
    (request,) = eventually(lambda: editor.got("window/showDocument"))
    assert (
        Path(unquote(urlsplit(request["uri"]).path)).read_text() == "It sets\n\na value.\n" and not request["takeFocus"]
    )


@pytest.mark.parametrize("has_progress", [True, False])
def test_a_run_can_be_stopped(sandbox, has_progress):
    editor, file = plain_editor(sandbox, capabilities=WINDOW if has_progress else {})
    sandbox.model.play(tool("shell", command="touch started; sleep 99"))
    execute(editor, {"command": "orca.ask", "arguments": ["Wait."]})
    eventually((sandbox.project / "started").exists)
    if has_progress:
        editor.notify("window/workDoneProgress/cancel", token=eventually(lambda: editor.got("$/progress"))[0]["token"])
    else:
        execute(editor, actions(editor, file, 0)["Orca: stop"])
    assert shown(editor, "cancelled")
