import threading
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from support.daemon import eventually
from support.editor import Editor, Wire, span
from support.git import commit_all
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
        (1, "Undo (was “value = 1”)"),
    ]
    assert "Orca: Keep" not in actions(editor, file, 0)
    execute(editor, actions(editor, file, 1)["Orca: Undo (was “value = 1”)"])
    assert editor.text(file) == file.read_text() == TEXT


def test_a_diagnostic_is_handed_over_and_a_failure_is_shown(sandbox):
    editor, file = plain_editor(sandbox)
    problem = {"range": span(TEXT, 19, 24), "message": "unused name"}
    offered = actions(editor, file, 1, diagnostics=[problem], only=["quickfix"])
    sandbox.model.play(error(401, "no entry"))
    execute(editor, offered.pop("Orca: fix “unused name”"))
    assert shown(editor, "no entry")["type"] == 1 and not offered
    assert "unused name" in sandbox.model.sent() and "`value` in line 2" in sandbox.model.sent()


def test_a_long_answer_waits_to_be_opened(sandbox):
    editor, file = plain_editor(sandbox, capabilities=WINDOW)
    sandbox.model.play("It sets\n\na value.")
    execute(editor, actions(editor, file, 1)["Orca: explain this"])
    shown(editor, "a code action opens the answer: It sets a value.")
    assert not editor.got("window/showDocument")
    execute(editor, actions(editor, file, 1)["Orca: open the answer"])
    (request,) = eventually(lambda: editor.got("window/showDocument"))
    assert Path(url2pathname(urlsplit(request["uri"]).path)).read_text() == "It sets\n\na value.\n"


def test_an_editor_whose_questions_take_the_keys_is_asked_only_when_its_user_wants(sandbox):
    emacs, actions = Wire(sandbox, *sandbox.flags), {"textDocument": {"codeAction": {}}}
    emacs.handlers["window/showMessageRequest"] = lambda params: params["actions"][0]
    emacs.request("initialize", rootUri=sandbox.project.as_uri(), capabilities=actions, clientInfo={"name": "Eglot"})
    sandbox.model.play(tool("shell", command="touch made"))
    emacs.request("workspace/executeCommand", command="orca.ask", arguments=["Go."])
    shown(emacs, "Orca asks: Run `touch made`")
    assert not emacs.got("window/showMessageRequest")
    emacs.request("workspace/executeCommand", command="orca.answer")
    eventually((sandbox.project / "made").exists)


def test_helix_gets_a_long_answer_as_a_document_though_it_announces_none(sandbox):
    helix = Wire(sandbox, *sandbox.flags)
    helix.request("initialize", rootUri=sandbox.project.as_uri(), capabilities={}, clientInfo={"name": "helix"})
    sandbox.model.play("It sets\n\na value.")
    helix.request("workspace/executeCommand", command="orca.ask", arguments=["Explain."])
    shown(helix, "opens the answer")
    helix.request("workspace/executeCommand", command="orca.open")
    assert eventually(lambda: helix.got("window/showDocument"))[0]["uri"].endswith(".md")


@pytest.mark.parametrize("takes_token_late", [False, True])
def test_no_progress_follows_the_last_message(sandbox, takes_token_late):
    editor, _ = plain_editor(sandbox, capabilities=WINDOW)
    editor.handlers["window/workDoneProgress/create"] = lambda params: takes_token_late and shown(editor, "Doubled.")
    sandbox.model.play(lambda request: eventually(lambda: takes_token_late or editor.got("$/progress")) and "Doubled.")
    execute(editor, {"command": "orca.ask", "arguments": ["Double it."]})
    shown(editor, "Doubled.")
    time.sleep(0.3)  # gives a late progress message time to arrive
    order = [each["method"] for each in editor.received if each["method"] in ("$/progress", "window/showMessage")]
    assert order == ["$/progress"] * (0 if takes_token_late else 2) + ["window/showMessage"]


def test_a_client_that_only_saves_still_gets_messages(sandbox):
    editor = Editor(sandbox, plugin=("save",))
    file = editor.open(sandbox.write("a.py", TEXT))
    sandbox.model.play(EDIT, "Doubled.")
    execute(editor, actions(editor, file, 0)["Orca: do what this comment says"])
    assert shown(editor, "Doubled.") and editor.got("orca/editor/save") and not editor.got("orca/event")


def test_undo_works_in_an_editor_that_blocks_until_its_command_is_answered(sandbox):
    editor, file = plain_editor(sandbox)
    sandbox.model.play(EDIT, "Doubled.")
    execute(editor, actions(editor, file, 0)["Orca: do what this comment says"])
    shown(editor, "Doubled.")
    answered = threading.Event()
    editor.handlers["workspace/applyEdit"] = lambda params: answered.wait() and editor.apply_edit(params)
    assert editor.start("workspace/executeCommand", command="orca.undo").result(8)["result"] is None
    answered.set()
    eventually(lambda: editor.text(file) == file.read_text() == TEXT)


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


def run_command(editor, sandbox, *steps):
    sandbox.model.play(*steps, "All is done.")
    execute(editor, {"command": "orca.ask", "arguments": ["Go."]})
    shown(editor, "All is done.")


def formatted(sandbox, answers):
    """Returns an editor that gives `answers` to its questions, and two files that a script has changed."""
    editor, file = plain_editor(sandbox)
    editor.handlers["window/showMessageRequest"] = lambda params: {"title": answers.pop(0)}
    other = sandbox.write("b.py", TEXT)
    sandbox.write("format.sh", "sed -i s/1/2/ a.py b.py\n")
    run_command(editor, sandbox, tool("shell", command="sh format.sh"))
    return editor, [file, other]


@pytest.mark.parametrize(
    ("answers", "undone"), [(["Undo all"], [True, True]), (["Choose file by file", "Leave", "Undo"], [False, True])]
)
def test_undo_all_says_what_it_left_and_offers_the_uncertain_files(sandbox, answers, undone):
    editor, files = formatted(sandbox, list(answers))
    execute(editor, {"command": "orca.undo", "arguments": []})
    shown(editor, "Nothing was undone."), shown(editor, "Undid changes to")
    question = editor.got("window/showMessageRequest")[0]
    assert "`sh format.sh` ran" in question["message"] and question["actions"][0] == {"title": "Leave"}
    assert [file.read_text() == TEXT for file in files] == undone


def test_a_call_has_its_own_undo_and_what_that_replaced_can_be_brought_back(sandbox):
    answers = []
    editor, (file, other) = formatted(sandbox, answers)
    offered = eventually(lambda: editor.text(file) != TEXT and actions(editor, file, 1))
    assert "Orca: Undo (was “value = 1”; changed while `sh format.sh` ran)" in offered
    execute(editor, offered["Orca: Undo all 2 files: Changed while `sh format.sh` ran"])
    shown(editor, "Undid changes to")
    (command,) = [each for title, each in actions(editor, file, 0).items() if "bring back a.py" in title]
    editor.request("workspace/executeCommand", command=command["command"], arguments=command["arguments"])
    shown(editor, "a.py is as it was before the undo.")
    editor.handlers["window/showMessageRequest"] = lambda params: params["actions"][0]
    editor.request("workspace/executeCommand", command="orca.undone")
    shown(editor, "b.py is as it was before the undo.")
    assert editor.text(file) == other.read_text() != TEXT
    execute(editor, {"command": "orca.undo", "arguments": offered["Orca: Keep"]["arguments"]})
    editor.request("workspace/executeCommand", command="orca.redo")
    shown(editor, "Redid a.py.")


def test_missing_typing_is_offered_anywhere_in_its_file(sandbox):
    editor = Editor(sandbox, plugin=("save",))
    file = editor.open(sandbox.write("a.py", TEXT))
    sandbox.write("revert.sh", "git checkout -- a.py\n")
    commit_all(sandbox.project)
    editor.type(file, "# double", "mine\n# double")
    run_command(editor, sandbox, tool("read_file", path="a.py"), EDIT, tool("shell", command="sh revert.sh"))
    offered = actions(editor, file, 1)
    assert list(offered)[:2] == ["Orca: Restore your text “mine”", "Orca: Dismiss"]
    execute(editor, offered["Orca: Restore your text “mine”"])
    shown(editor, "Your text is back in a.py.")
    assert editor.text(file) == "mine\n" + TEXT


def test_the_undo_of_an_ignored_file_says_that_it_takes_the_whole_folder(sandbox):
    sandbox.write(".gitignore", "data/\n")
    files = [sandbox.write(f"data/{name}", "1\n") for name in "ab"]
    commit_all(sandbox.project)
    editor = Editor(sandbox, plugin=())
    run_command(editor, sandbox, tool("shell", command="sed -i s/1/2/ data/a data/b"))
    (title,) = [each for each in actions(editor, files[1], 0) if "Undo" in each]
    assert title.startswith("Orca: Undo (ignored by git: changed a")
    execute(editor, actions(editor, files[1], 0)[title])
    eventually(lambda: [file.read_text() for file in files] == ["1\n", "1\n"])


def test_comments_are_diagnostics_with_code_actions(sandbox):
    def published(editor):
        last = (editor.got("textDocument/publishDiagnostics") or [{"diagnostics": []}])[-1]["diagnostics"]
        return [(each["range"]["start"]["line"], each["message"]) for each in last]

    commit_all(sandbox.project)
    editor, file = plain_editor(sandbox)
    sandbox.model.play(tool("comment", path="a.py", line=2, text="Not doubled."), "Done.", EDIT, "#1: Doubled.")
    execute(editor, {"command": "orca.codeReview", "arguments": []})
    shown(editor, "1 finding")
    editor.type(file, "# double", "\n# double"), editor.save(file)
    eventually(lambda: published(editor) == [(2, "Not doubled. (#1, finding)")])
    execute(editor, actions(editor, file, 2)["Orca: fix the finding “Not doubled.”"])
    eventually(lambda: published(editor) == [(2, "Not doubled. (#1, answered, lines changed)\nReply: Doubled.")])
    execute(editor, actions(editor, file, 2)["Orca: dismiss “Not doubled.”"])
    execute(editor, {"command": "orca.comment", "arguments": ["a.py:1 Why?"]})
    editor.process.stdin.close(), editor.process.wait(20)

    editor, file = plain_editor(sandbox)
    eventually(lambda: [text for _, text in published(editor)] == ["Why? (#1, not sent)"])
    assert "Orca: send your comments (1)" in actions(editor, file, 1)
    sandbox.model.play("Add a.py")
    message = editor.open(sandbox.write(".git/COMMIT_EDITMSG", "# git's help\n"))
    execute(editor, actions(editor, message, 0)["Orca: draft the commit message"])
    eventually(lambda: editor.text(message) == "Add a.py\n# git's help\n")
