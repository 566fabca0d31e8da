import random
import threading

import pytest

from support.daemon import errors, eventually, results
from support.editor import Editor, position
from support.model_server import tool

TEXT = "first\f line\r\n\t😀 second\r\nthird\r\n"
READ = tool("read_file", path="a.txt")
EDIT = tool("edit_file", path="a.txt", old_text="second", new_text="2nd")
CAT = tool("shell", command="cat a.txt")
BOTH_KINDS = pytest.mark.parametrize("options", [{}, {"plugin": ()}], ids=["plugin", "no plugin"])


def opened(sandbox, typed=True, **options):
    editor = Editor(sandbox, **options)
    file = editor.open(sandbox.write("a.txt", TEXT))
    if typed:
        editor.type(file, "third", "mine")
    return editor, file


def disk(file):
    return file.read_bytes().decode()


@BOTH_KINDS
def test_unsaved_text_is_the_truth_and_is_never_saved_by_an_edit(sandbox, options):
    editor, file = opened(sandbox, **options)
    read, found, _ = results(editor.prompt([READ, tool("grep", pattern="mine|third")], EDIT))
    assert read["output"].endswith("3|mine") and found["output"] == "a.txt\n3|mine"
    assert (editor.text(file), disk(file)) == (TEXT.replace("third", "mine").replace("second", "2nd"), TEXT)
    (change,) = editor.got("workspace/applyEdit")[0]["edit"]["documentChanges"]
    place = {"start": {"line": 1, "character": 4}, "end": {"line": 1, "character": 10}}
    assert change["textDocument"]["version"] == 2 and change["edits"] == [{"range": place, "newText": "2nd"}]


@BOTH_KINDS
def test_edits_to_a_clean_buffer_reach_both_buffer_and_disk(sandbox, options):
    editor, file = opened(sandbox, typed=False, **options)
    editor.prompt(READ, EDIT, tool("edit_file", path="a.txt", old_text="third", new_text="3rd\n4th"))
    assert editor.text(file) == disk(file) == TEXT.replace("second", "2nd").replace("third", "3rd\r\n4th")


@BOTH_KINDS
def test_a_clean_buffer_behind_the_disk_is_not_written_over_it(sandbox, options):
    editor, file = opened(sandbox, typed=False, **options)
    editor.prompt(tool("shell", command="echo newer >> a.txt"), READ, EDIT)
    assert disk(file) == TEXT.replace("second", "2nd") + "newer\n"
    assert editor.text(file) == (TEXT if editor.plugin else TEXT.replace("second", "2nd") + "newer\r\n")


@BOTH_KINDS
def test_typing_that_is_taken_back_or_reloaded_is_not_unsaved(sandbox, options):
    editor, file = opened(sandbox, **options)
    editor.session_id()
    file.write_text("from outside\n")
    editor.reload(file)
    editor.request("orca/status")
    file.write_text("and again\n")
    assert results(editor.prompt(READ))[0]["output"] == "1|and again"


def test_a_buffer_that_the_editor_decoded_its_own_way_is_edited_on_disk(sandbox):
    editor, file = Editor(sandbox, plugin=()), sandbox.write("a.txt", b"caf\xe9\nsecond\n")
    editor.open(file, "café\nsecond\n")
    editor.prompt(READ, EDIT)
    assert file.read_bytes() == b"caf\xe9\n2nd\n"


@BOTH_KINDS
def test_unsaved_text_and_a_changed_disk_are_both_left(sandbox, options):
    editor, file = opened(sandbox, **options)
    editor.prompt(READ, EDIT)
    file.write_text("theirs\n")
    typed = editor.text(file)
    read, edit, command = results(editor.prompt(READ, tool("write_file", path="a.txt", content="x"), CAT))
    assert "changed on disk too" in read["output"] and edit["isError"] and "disk is behind" in command["output"]
    assert (editor.text(file), disk(file)) == (typed, "theirs\n")


def test_a_fast_typist_wins_many_races_and_loses_nothing(sandbox):
    editor, file = opened(sandbox)

    def type_first(params):
        if editor.text(file).count("!") < 40:
            editor.type(file, "first", "!first")
        return editor.apply_edit(params)

    editor.handlers["workspace/applyEdit"] = type_first
    assert errors(editor.prompt(READ, EDIT)) == [False, False]
    assert editor.text(file) == "!" * 40 + TEXT.replace("third", "mine").replace("second", "2nd")


def test_typing_in_the_text_being_edited_refuses_the_edit(sandbox):
    editor, file = opened(sandbox)
    editor.handlers["workspace/applyEdit"] = lambda params: editor.type(file, "cond", "-cond") or {"applied": False}
    result = results(editor.prompt(READ, EDIT))[1]
    assert result["isError"] and "changed since you read it" in result["output"] and "se-cond" in editor.text(file)


def test_a_keystroke_right_after_the_edit_is_not_saved(sandbox):
    editor, file = opened(sandbox, typed=False)
    editor.handlers["workspace/applyEdit"] = lambda params: (editor.apply_edit(params), editor.type(file, "t", "T"))[0]
    editor.prompt(READ, EDIT)
    assert disk(file) == TEXT and "2nd" in editor.text(file)


@pytest.mark.parametrize("really", [True, False])
def test_the_next_change_is_believed_not_the_answer(sandbox, really):
    """The client first answers that it applied the edit. Later it reports its whole text once, with a keystroke in the
    text.
    """
    editor, file = opened(sandbox)
    uri = file.as_uri()

    def report():
        text = editor.texts[uri] = "!" + (editor.text(file).replace("second", "2nd") if really else editor.text(file))
        editor.versions[uri] += 1
        document = {"uri": uri, "version": editor.versions[uri]}
        editor.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

    def claim(params):
        editor.handlers["workspace/applyEdit"] = editor.apply_edit
        threading.Timer(0.05, report).start()
        return {"applied": True}

    editor.handlers["workspace/applyEdit"] = claim
    assert errors(editor.prompt(READ, EDIT)) == [False, False]
    assert editor.text(file) == "!" + TEXT.replace("third", "mine").replace("second", "2nd")
    assert editor.orca("review/undo")["conflicts"] == [] and editor.text(file) == "!" + TEXT.replace("third", "mine")


def test_a_client_that_takes_no_edits_keeps_its_unsaved_text(sandbox):
    editor, file = opened(sandbox, typed=False, plugin=(), capabilities={"workspace": {}})
    assert errors(editor.prompt(READ, EDIT)) == [False, False] and "2nd" in disk(file)
    editor.reload(file)
    editor.type(file, "third", "mine")
    assert errors(editor.prompt(tool("edit_file", path="a.txt", old_text="2nd", new_text="x"))) == [True]


def test_a_command_saves_only_what_the_agent_edited(sandbox):
    editor, file = opened(sandbox)
    other = editor.open(sandbox.write("b.txt", "b\n"))
    editor.type(other, "b", "typed")
    assert "2nd" in results(editor.prompt(READ, EDIT, CAT))[-1]["output"]
    editor.type(file, "mine", "later")
    assert "later" not in results(editor.prompt(CAT))[0]["output"] and disk(other) == "b\n"


@pytest.mark.parametrize("why", ["setting", "client"])
def test_when_nothing_is_saved_the_model_is_told(sandbox, why):
    sandbox.configure("save_before_commands = false" if why == "setting" else "")
    editor, file = opened(sandbox, **({"plugin": ()} if why == "client" else {}))
    assert "disk is behind: your edits to a.txt" in results(editor.prompt(READ, EDIT, CAT))[-1]["output"]
    assert disk(file) == TEXT


@pytest.mark.parametrize("named", [True, False])
def test_a_buffer_that_was_never_saved(sandbox, named):
    editor = Editor(sandbox)
    file = editor.open(sandbox.project / "new.txt" if named else "untitled:Untitled-1", "draft text\n", dirty=True)
    path, uri = ("new.txt", file.as_uri()) if named else (file, file)
    steps = (
        tool("grep", pattern="draft"),
        tool("write_file", path=path, content="final text\n"),
        tool("read_file", path=path),
    )
    found, _, read = results(editor.prompt(*steps, attachments=[{"uri": uri}]))
    assert (found["output"], read["output"]) == (f"{path}\n1|draft text", "1|final text")
    assert editor.text(file) == "final text\n" and not list(sandbox.project.iterdir())
    editor.orca("review/undo")
    assert editor.text(file) == "draft text\n"


def test_a_file_with_unsaved_text_is_neither_moved_nor_deleted(sandbox):
    editor, file = opened(sandbox)
    assert (
        errors(editor.prompt(tool("delete_file", path="a.txt"), tool("move_file", path="a.txt", to="b"))) == [True] * 2
    )
    assert disk(file) == TEXT


def test_a_buffer_opened_through_a_link_is_its_file(sandbox):
    editor, link = Editor(sandbox), sandbox.project / "link.txt"
    link.symlink_to(sandbox.write("a.txt", TEXT))
    editor.type(editor.open(link), "third", "mine")
    editor.prompt(READ, EDIT)
    (change,) = editor.orca("review/list")["changes"]
    assert "2nd" in editor.text(link) and change["uri"] == link.as_uri()
    assert change["range"]["start"] == position(editor.text(link), editor.text(link).index("2nd"))


def test_the_client_hears_when_the_review_list_changes(sandbox):
    editor, file = opened(sandbox)

    def announced(action):
        before = len(editor.got("orca/review/changed"))
        action()
        eventually(lambda: len(editor.got("orca/review/changed")) > before)
        return [(change["newText"], change["conflict"]) for change in editor.orca("review/list")["changes"]]

    assert announced(lambda: editor.prompt(READ, EDIT)) == [("2nd", False)]
    assert announced(lambda: editor.type(file, "nd", "-nd")) == [("2-nd", True)]
    assert announced(lambda: editor.type(file, "-", "")) == [("2nd", False)]
    assert announced(lambda: editor.orca("review/keep")) == []
    assert editor.refusal("orca/review/undo", sessionId=editor.session, changeIds=["x"])["code"] == -32602


def test_typing_that_the_editor_still_calls_clean_is_not_lost(sandbox):
    editor = Editor(sandbox)
    file = editor.open(sandbox.write("a.txt", "old\n\n"))
    editor.prompt(tool("read_file", path="a.txt"))
    editor.splice(file.as_uri(), 5, 5, "typed", dirty=False)
    editor.prompt(tool("edit_file", path="a.txt", old_text="old", new_text="new"))
    assert (editor.text(file), file.read_text()) == ("new\n\ntyped", "old\n\n")


@pytest.mark.parametrize(
    "order", [sorted, lambda lines: sorted(lines, reverse=True), list], ids=["down", "up", "mixed"]
)
def test_hundreds_of_changes_in_one_report_leave_the_text_and_the_agents_changes_right(sandbox, order):
    editor = Editor(sandbox)
    lines = [f"😀 line {n}{' old' if n % 50 == 0 else ''}\r\n" for n in range(400)]
    file = editor.open(sandbox.write("a.txt", "".join(lines)))
    editor.prompt(READ, tool("edit_file", path="a.txt", old_text="old", new_text="new", replace_all=True))
    places = [{"line": n, "character": 3} for n in order(random.Random(0).sample(range(400), 400))]
    changes = [{"range": {"start": at, "end": at | {"character": 7}}, "text": "the row"} for at in places]
    document = {"uri": file.as_uri(), "version": 1000}
    editor.notify("textDocument/didChange", textDocument=document, contentChanges=changes)
    listed = editor.orca("review/list", diffs=True)["changes"]
    assert [(each["diff"], each["conflict"]) for each in listed] == [
        (f"-😀 the row {n} old\n+😀 the row {n} new", False) for n in range(0, 400, 50)
    ]
