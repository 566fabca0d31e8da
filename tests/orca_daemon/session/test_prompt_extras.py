"""These tests cover mentions, edits in place, and the original text of a changed file."""

from orca_daemon.project.file_finder import ranked
from support.daemon import errors, of_type
from support.editor import Editor, span
from support.model_server import edit, tool
from support.pictures import picture


def test_a_run_of_letters_at_the_start_of_a_name_ranks_first():
    labels = ["c/a/t.py", "docs/concat.md", "cat/x.py", "src/Catalogue.py", "cart.py", "dog.py"]
    assert ranked(labels, "cat", 9) == ["src/Catalogue.py", "docs/concat.md", "cat/x.py", "cart.py", "c/a/t.py"]


def test_what_completion_offers_attaches_that_file(sandbox, model):
    sandbox.write("my notes.md", "the notes\n")
    sandbox.write(".gitignore", "notes.log\n")
    sandbox.write("notes.log", "")
    (sandbox.project / ".git").mkdir()
    editor = Editor(sandbox)
    (found,) = editor.orca("file/search", query="notes")["files"]
    (user,) = of_type(editor.prompt(text=f"See {found['mention']}, and mail me@notes.log", mentions=True), "user")
    assert len(user["attachments"]) == 1 and "the notes" in model.sent()


def test_a_mention_attaches_only_what_the_model_could_read_unasked(sandbox, model):
    (sandbox.folder / "outside.txt").write_text("far away")
    sandbox.write(".env", "PASSWORD=hunter2")
    sandbox.write("a.py", "near by")
    editor = Editor(sandbox, mode="ask")
    editor.prompt(text="@a.py")
    assert "near by" not in model.sent()
    editor.prompt(text="@../outside.txt @.env @missing (@a.py).", mentions=True)
    assert "near by" in model.sent() and "far away" not in model.sent() and "hunter2" not in model.sent()


def test_an_edit_in_place_needs_no_approval_for_that_file_and_that_run(sandbox):
    file = sandbox.write("a.py", "one\ntwo\n")
    editor = Editor(sandbox, mode="ask")
    editor.handlers["orca/approval"] = lambda params: {"decision": "deny"}
    selection = {"uri": file.as_uri(), "range": span("one\ntwo\n", 0, 3)}
    steps = [tool("edit_file", path="a.py", old_text="one", new_text="1"), tool("write_file", path="b", content="")]
    assert errors(editor.prompt(*steps, attachments=[selection], editInPlace=True)) == [False, True]
    assert errors(editor.prompt(tool("edit_file", path="a.py", old_text="1", new_text="2"))) == [True]
    assert file.read_text() == "1\ntwo\n"


def test_the_original_has_what_the_user_typed_and_none_of_the_agents_changes(sandbox):
    editor = Editor(sandbox)
    file = editor.open(sandbox.write("a.py", "one\ntwo\nthree\n"))
    assert editor.orca("review/original", uri=file.as_uri()) == {"text": None}
    editor.prompt(tool("read_file", path="a.py"), tool("edit_file", path="a.py", old_text="one", new_text="1\n1"))
    editor.type(file, "three", "mine")
    assert editor.orca("review/original", uri=file.as_uri()) == {"text": "one\ntwo\nmine\n"}


def test_a_rewind_and_a_fork_hand_the_prompt_back_with_all_that_was_attached(sandbox):
    editor, file = Editor(sandbox), sandbox.write("a.txt", "one\n")
    image = {"mimeType": "image/png", "data": picture(4, 4)}
    given = [{"uri": file.as_uri()}, {"label": "Terminal", "text": "it broke"}, image]
    editor.prompt(text="Why?", attachments=given)
    assert "[Attached: Terminal]\\nit broke" in sandbox.model.sent()
    for method in "session/fork", "session/rewind":
        prompt = editor.orca(method, keepPrompts=0)["prompt"]
        assert [{k: v for k, v in each.items() if v} for each in prompt["attachments"]] == given
        assert prompt["text"] == "Why?"


def test_a_mistyped_mention_is_named_and_folders_are_offered(sandbox):
    editor, _ = Editor(sandbox), sandbox.write("src/deep/a.py", "")
    events = editor.prompt(text="See @src/deep/b.py, @src/deep/a.py and @types/node, @me", mentions=True)
    assert [each["message"] for each in events if each["type"] == "notice"] == [
        "Not attached, since there is no such file: @src/deep/b.py"
    ]
    assert editor.orca("file/search", query="deep")["files"][0]["mention"] == "@src/deep/"


def test_an_edit_in_place_asks_before_it_changes_other_lines(sandbox):
    editor = Editor(sandbox, mode="ask")
    file = editor.open(sandbox.write("a.txt", "one\n\ntwo\nthree\n\nfour\n"))
    editor.handlers["orca/approval"] = lambda params: {"decision": "deny"}
    selection = {
        "uri": file.as_uri(),
        "range": {"start": {"line": 2, "character": 0}, "end": {"line": 4, "character": 0}},
    }
    steps = [edit("a.txt", *pair) for pair in (("two", "2\n2\n2"), ("three", "3"), ("four", "4"), ("one", "1"))]
    editor.prompt(tool("read_file", path="a.txt"), *steps, attachments=[selection], editInPlace=True)
    assert editor.text(file) == "one\n\n2\n2\n2\n3\n\nfour\n" and len(editor.got("orca/approval")) == 2


def test_the_lines_of_an_edit_in_place_follow_what_is_typed_above_them(sandbox):
    editor = Editor(sandbox, mode="ask")
    file = editor.open(sandbox.write("a.txt", text := "top\none\n\n\ntwo\nend\n"))
    editor.handlers["orca/approval"] = lambda params: {"decision": "deny"}

    def typed_meanwhile(request):
        editor.type(file, "top\n", "top\n" + "mine\n" * 3), editor.orca("status")
        return tool("read_file", path="a.txt")

    selection = {"uri": file.as_uri(), "range": span(text, text.index("two"), text.index("\nend"))}
    steps = typed_meanwhile, edit("a.txt", "one", "1"), edit("a.txt", "two", "2")
    assert errors(editor.prompt(*steps, attachments=[selection], editInPlace=True)) == [False, True, False]
