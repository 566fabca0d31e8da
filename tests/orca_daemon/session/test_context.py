"""These tests cover what the model is told from the editor: outside changes, diagnostics, attachments and folders."""

import base64
import json

import pytest

from support.daemon import errors, eventually, of_type, results
from support.editor import Editor, span
from support.model_server import tool
from support.pictures import picture

TEXT = "alpha\nbeta\ngamma\n"
READ = tool("read_file", path="a.txt")
EDIT = tool("edit_file", path="a.txt", old_text="beta", new_text="new\nbeta")
PNG = picture()


def changed(editor, by):
    return [event["path"] for event in of_type(editor.events(), "file_changed") if event["by"] == by]


def last_message(sandbox):
    return sandbox.model.requests[-1]["messages"][-1]["content"]


def test_every_outside_save_is_announced_and_our_own_writes_are_not(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.txt", TEXT)
    editor.prompt(READ, EDIT)
    for count in (1, 2, 3):
        sandbox.write("a.new", f"alpha\nnew\nbeta\nsave {count}\n").replace(file)
        eventually(lambda: len(changed(editor, "other")) == count)  # noqa: B023
    editor.prompt()
    assert "a.txt\n@@ -3,2 +3,2 @@\n beta\n-gamma\n+save 3" in last_message(sandbox)
    assert (changed(editor, "agent"), len(changed(editor, "other"))) == ([str(file)], 3)
    file.touch()
    editor.prompt()
    assert last_message(sandbox) == "Do it."


def test_typing_and_undo_reach_the_model_as_one_diff(sandbox):
    editor = Editor(sandbox)
    file = editor.open(sandbox.write("a.txt", TEXT))
    editor.prompt(READ, EDIT)
    for letter in "xyz":
        editor.type(file, "gamma", f"{letter}gamma")
    editor.orca("review/undo")
    editor.prompt()
    assert "-new\n" in last_message(sandbox) and "+xyzgamma" in last_message(sandbox)
    assert changed(editor, "other") == [str(file)]


def test_a_large_change_and_a_deletion_are_only_named(sandbox):
    one, other, editor = sandbox.write("a.txt", TEXT), sandbox.write("b.txt", TEXT), Editor(sandbox)
    editor.prompt([READ, tool("read_file", path="b.txt")])
    one.write_text("x\n" * 2000), other.unlink()
    editor.prompt()
    assert last_message(sandbox).endswith("a.txt has changed. Read it again.\nb.txt is gone, or is no longer text.")
    assert set(changed(editor, "other")) == {str(one), str(other)}


def problems(editor, **by_word):
    """Makes the editor report a problem on each line that has one of the words in `by_word`, with the severity given
    for that word.
    """

    def answer(params):
        lines = enumerate(editor.texts[params["uri"]].split("\n"))
        found = [(n, word, level) for n, line in lines for word, level in by_word.items() if word in line]
        place = [{"start": {"line": n, "character": 0}, "end": {"line": n, "character": 1}} for n, _, _ in found]
        return {
            "diagnostics": [
                {"range": at, "message": f"bad {w}", "severity": s} for at, (_, w, s) in zip(place, found, strict=True)
            ]
        }

    editor.handlers["orca/editor/diagnostics"] = answer


def test_only_new_problems_follow_an_edit_and_the_tool_lists_all(sandbox):
    editor = Editor(sandbox)
    editor.open(sandbox.write("a.txt", TEXT))
    problems(editor, gamma=1, new=2, hint=4)
    editor.prompt(READ, tool("edit_file", path="a.txt", old_text="beta", new_text="new hint\ngamma 2"))
    assert (
        last_message(sandbox)
        == "[New problems after your edits:]\na.txt:3: error: bad gamma\na.txt:2: warning: bad new"
    )
    (listed,) = results(editor.prompt(tool("call_tool", name="diagnostics", arguments={})))
    assert (
        listed["output"].count("bad gamma") == 2
        and "diagnostics" in sandbox.model.requests[0]["messages"][0]["content"]
    )


@pytest.mark.parametrize("answer", [lambda p: None, lambda p: {"diagnostics": 7}, lambda p: {}[0]])
def test_an_editor_with_no_answer_does_not_stop_an_edit(sandbox, answer):
    editor, file = Editor(sandbox), sandbox.write("a.txt", TEXT)
    editor.handlers["orca/editor/diagnostics"] = answer
    assert errors(editor.prompt(READ, EDIT)) == [False, False] and "new" in file.read_text()


def test_an_attached_file_counts_as_read_and_a_selection_in_part(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.txt", TEXT)
    write = tool("write_file", path="a.txt", content="x\n")
    selection = {"uri": file.as_uri(), "range": span(TEXT, 6, 11)}
    assert errors(editor.prompt(write, attachments=[selection])) == [True]
    assert "[Selected in a.txt: `beta` in line 2]\\n2|beta" in sandbox.model.sent(
        0
    ) and "alpha" not in sandbox.model.sent(0)
    events = editor.prompt(write, attachments=[{"uri": file.as_uri()}])
    assert errors(events) == [False] and of_type(events, "user")[0]["attachments"] == [{"uri": file.as_uri()}]


def test_images_and_the_cursor_reach_the_model(sandbox):
    editor, image = Editor(sandbox), sandbox.write("shot.PNG", base64.b64decode(PNG))
    active = {"uri": (sandbox.project / "a.txt").as_uri(), "position": {"line": 4, "character": 0}}
    events = editor.prompt(attachments=[{"mimeType": "image/jpg", "data": PNG}, {"uri": image.as_uri()}], active=active)
    _, pasted, attached, place, _ = last_message(sandbox)
    assert pasted == attached == {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    assert place["text"] == "[The user is in a.txt, at line 5.]" and PNG not in str(events)


@pytest.mark.parametrize(
    ("attachment", "words"),
    [
        ({"uri": "file:///no/such/file"}, "does not exist"),
        ({"uri": "https://example.com/"}, "not a file"),
        ({"mimeType": "image/png", "data": "*"}, "base64"),
        ({"mimeType": "image/svg+xml", "data": "PHN2Zz4="}, "PNG, JPEG"),
        ({"mimeType": "image/png", "data": "A" * 28_000_000}, "limit is 20,000,000"),
    ],
)
def test_a_bad_attachment_ends_the_run_before_it_starts(sandbox, attachment, words):
    end = Editor(sandbox).begin(attachments=[attachment]).result(30)["result"]
    assert end["code"] == "attachment" and words in end["message"] and not sandbox.model.requests


def test_every_folder_is_a_root_also_one_added_later(sandbox):
    second, third = (sandbox.folder / name for name in ("second", "third"))
    for folder in (sandbox.project, second, third):
        folder.mkdir(exist_ok=True)
        (folder / "a.txt").write_text("needle\n")
    editor = Editor(sandbox, mode="edit", folders=[sandbox.project, second], plugin=("save",))
    editor.handlers["window/showMessageRequest"] = lambda params: None
    steps = [tool("write_file", path=str(folder / "b.txt"), content="b") for folder in (second, third)]
    events = editor.prompt(tool("grep", pattern="needle"), *steps)
    assert results(events)[0]["output"].count("needle") == 2 and errors(events) == [False, False, True]
    event = {"added": [{"uri": third.as_uri()}], "removed": [{"uri": second.as_uri()}]}
    editor.notify("workspace/didChangeWorkspaceFolders", event=event)
    events = editor.prompt(tool("glob", pattern="a.txt"), steps[1])
    assert results(events)[0]["output"] == f"a.txt\n{third / 'a.txt'}" and errors(events) == [False, False]
    assert json.dumps(f"[Other folders in this workspace: {third}]")[1:-1] in sandbox.model.sent()


def test_without_a_folder_a_lone_files_folder_is_the_root(sandbox):
    editor = Editor(sandbox, folders=[])
    file = editor.open(sandbox.write("lone/a.txt", TEXT))
    assert results(editor.prompt(tool("shell", command="pwd")))[0]["output"] == str(file.parent)
