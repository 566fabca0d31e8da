"""These tests cover what the model is told without asking, how it shows its plan, and how it asks the user
questions.
"""

import time

from support.daemon import errors, eventually, results
from support.editor import PLUGIN, Editor
from support.git import commit_all, git
from support.model_server import tool

PLAN = [
    {"content": "Find it", "status": "completed", "activeForm": "Finding"},
    {"step": "Fix it", "status": "in-progress"},
]
ASKING = tool("ask_user", questions=[{"question": "Which?", "header": "A", "options": [{"label": "One"}, "Two"]}])


def shell(command, **more):
    return tool("shell", command=command, **more)


def test_the_model_hears_where_it_is_once_and_again_when_that_changes(sandbox):
    commit_all(sandbox.project)
    editor = Editor(sandbox)
    editor.prompt(shell("true"))
    facts = f"[Project folder: {sandbox.project}; git branch main; bash on "
    assert facts in sandbox.model.requests[0]["messages"][1]["content"] and time.strftime("%Y-") in sandbox.model.sent()
    git(sandbox.project, "checkout", "-qb", "topic")
    editor.prompt()
    assert sandbox.model.sent().count("[Project folder") == 2 and "git branch topic" in sandbox.model.sent()
    assert len({str([each["messages"][0], each["tools"]]) for each in sandbox.model.requests}) == 1


def test_it_hears_once_that_a_background_process_has_ended(sandbox):
    editor = Editor(sandbox)
    editor.prompt(shell("until [ -e go ]; do sleep 0.02; done; echo broke; exit 43", run_in_background=True))
    sandbox.write("go", "")
    eventually(lambda: not editor.orca("process/list")["processes"][0]["running"])
    editor.prompt(shell("true"), shell("exit 3", run_in_background=True))
    assert sandbox.model.sent().count("has ended with the code") == 1
    assert "the code 43.] Its last output:\\nbroke" in sandbox.model.sent()


def test_commands_get_the_path_of_the_users_shell_files(sandbox):
    (sandbox.folder / "tools").mkdir()
    (sandbox.folder / "tools/mine").write_text("#!/bin/sh\necho found\n")
    (sandbox.folder / "tools/mine").chmod(0o755)
    (sandbox.folder / ".bash_profile").write_text("echo Welcome; PATH=~/tools:$PATH\n")
    sandbox.env["SHELL"] = "/bin/bash"
    assert results(Editor(sandbox).prompt(shell("mine")))[0]["output"] == "found"


def test_the_plan_is_state_that_outlasts_a_compaction_and_follows_a_rewind(sandbox):
    editor = Editor(sandbox, mode="plan")
    editor.prompt()
    assert errors(editor.prompt(tool("todo", todos=PLAN))) == [False]
    items = [{"text": "Find it", "status": "completed"}, {"text": "Fix it", "status": "in_progress"}]
    eventually(lambda: editor.got("orca/session/state")[-1]["todo"] == items)
    sandbox.model.play("The notes.")
    editor.orca("session/compact")
    editor.prompt()
    assert "[x] Find it\\n[>] Fix it" in sandbox.model.sent()
    editor.orca("session/rewind", keepPrompts=1, undoFiles=False)
    assert editor.orca("session/open")["state"]["todo"] == []


def test_a_question_has_choices_and_a_free_answer_in_any_mode(sandbox):
    editor, asked = Editor(sandbox, plugin=(*PLUGIN, "questions")), []
    answers = iter([{"decision": "once", "message": "Neither"}, {"decision": "deny"}])
    editor.handlers["orca/approval"] = lambda params: asked.append(params["preview"]) or next(answers)
    said = [each["output"] for each in results(editor.prompt(ASKING, ASKING))]
    assert said == ["The user answered: Neither", "The user gave no answer."]
    assert asked[0] == {"title": "Which?", "choices": ["One", "Two"]}


def test_an_editor_without_a_plugin_gets_the_choices_as_a_message(sandbox):
    editor = Editor(sandbox, plugin=())
    editor.handlers["window/showMessageRequest"] = lambda params: params["actions"][1]
    assert results(editor.prompt(ASKING))[0]["output"] == "The user answered: Two"


def test_with_nobody_to_ask_it_returns_at_once(sandbox):
    for events in sandbox.run(ASKING), Editor(sandbox).prompt(ASKING):
        assert results(events)[0]["output"].startswith("There is nobody to ask") and errors(events) == [False]


def test_a_patch_goes_through_the_policy_and_into_buffers(sandbox):
    file, editor, asked = sandbox.write("a", "one\ntwo\n"), Editor(sandbox, mode="ask"), []
    editor.handlers["orca/approval"] = lambda params: asked.append(params["preview"]) or {"decision": "once"}
    editor.open(file)
    editor.type(file, "one", "typed")
    patch = "*** Begin Patch\n*** Update File: a\n-two\n+2\n*** Add File: .git/x\n+x\n*** End Patch"
    editor.prompt(tool("read_file", path="a"), shell(f"apply_patch <<'EOF'\n{patch}\nEOF"))
    assert asked[0]["title"].startswith("Patch a, .git/x (can change what runs") and len(asked[0]["changes"]) == 2
    assert editor.text(file) == "typed\n2\n" and file.read_text() == "one\ntwo\n"


def test_a_notebook_with_unsaved_cells_is_left_alone(sandbox):
    text = '{"nbformat": 4, "cells": [{"cell_type": "raw", "source": "a1"}]}'
    file, editor = sandbox.write("n.ipynb", text), Editor(sandbox)
    editor.notify("orca/editor/notebooks", unsaved=[file.as_uri()])
    change = tool("edit_file", path="n.ipynb", old_text="a1", new_text="a2")
    read, refused, _ = results(
        editor.prompt(tool("read_file", path="n.ipynb"), change, tool("delete_file", path="n.ipynb"))
    )
    assert "unsaved changes" in read["output"] and "unsaved cells" in refused["output"] and file.read_text() == text
    editor.notify("orca/editor/notebooks", unsaved=[])
    assert errors(editor.prompt(change)) == [False]


def test_it_is_told_of_a_virtual_environment_and_may_use_other_agents_names_for_tools(sandbox):
    sandbox.write(".venv/bin/python", "")
    events = sandbox.run(tool("update_plan", plan=PLAN, explanation="To start"), tool("Bash", command="true"))
    assert [(each["name"], each["isError"]) for each in results(events)] == [("todo", False), ("shell", False)]
    assert "Python is .venv/bin/python, which is not on the PATH" in sandbox.model.sent()
