import json
import threading

import pytest

from orca_daemon.session.review.anchors import Anchors, Place, plain_lines
from support.daemon import eventually, of_type
from support.editor import Editor, reopened
from support.git import commit_all
from support.model_server import END, delta, edit, error, held, tool

TEXT = "first = 1\nsecond = 2\n\n\n\n\nthird = 3\nfourth = 4\n"
READ = tool("read_file", path="a.py")


@pytest.fixture
def file(sandbox):
    return sandbox.write("a.py", TEXT)


@pytest.fixture
def editor(sandbox, file):
    made = Editor(sandbox)
    made.open(file)
    return made


def lines(first, last=None):
    return {"start": {"line": first, "character": 0}, "end": {"line": last or first, "character": 1}}


def add(editor, file, line, text="Why?", last=None):
    return editor.orca("comment/add", uri=file.as_uri(), range=lines(line, last), text=text)["commentId"]


def listed(editor, *fields):
    found = editor.orca("comment/list")["comments"]
    return [tuple(each[field] for field in fields) if fields[1:] else each[fields[0]] for each in found]


def send(editor, *steps, **params):
    """Sends the comments, waits for their run to end, and returns the prompt that the model got."""
    count, asked = len(of_type(editor.events(), "result")), len(editor.model.requests)
    editor.model.play(*steps)
    assert editor.orca("comment/send", **params)["outcome"] == "started"
    eventually(lambda: len(of_type(editor.events(), "result")) > count)
    return editor.model.requests[asked]["messages"][-1]["content"]


def test_comments_go_in_one_prompt_and_come_back_with_their_replies(editor, file):
    editor.prompt(READ, edit("a.py", "first = 1", "first = 100"))
    add(editor, file, 0, "Too large.\nMuch too large."), add(editor, file, 6, "Why three?", last=7)
    replies = "- **#1**: Made it 10.\n- #2, #9: It counts.\n\nThat is all."
    prompt = send(editor, edit("a.py", "100", "10"), replies, text="Be brief.")
    assert (
        prompt.startswith("Be brief.\n\nAddress") and "#1 a.py:1: Too large.\n    Much too large.\n#2 a.py:7" in prompt
    )
    assert "first = 100\n[Before your change, this was:]\nfirst = 1\n" in prompt
    assert "a.py:7]\nthird = 3\nfourth = 4\n" in prompt and prompt.count("Before your change") == 1
    assert listed(editor, "reply", "linesChanged", "statusLabel") == [
        ("Made it 10.", True, "answered, lines changed"),
        ("It counts.", False, "answered, lines unchanged"),
    ]
    editor.orca("comment/edit", commentId="2", text="Counts what?")
    assert "Too large" not in send(editor, "Apples.").rpartition("Address")[2]
    assert listed(editor, "reply") == ["Made it 10.", "Apples."]
    editor.orca("comment/remove")
    assert not listed(editor, "text")


def test_the_lines_of_a_comment_can_be_edited_without_a_read(editor, file):
    add(editor, file, 1)
    send(editor, edit("a.py", "second = 2", "second = 22"))
    assert "22" in editor.text(file)


def test_a_comment_beside_a_finding_takes_that_along(editor, file):
    editor.prompt(tool("comment", path="a.py", line=2, text="Two is wrong."))
    add(editor, file, 1, "Make it three.")
    assert "found this there:]\nTwo is wrong." in send(editor)


def test_a_comment_follows_typing_a_cut_and_paste_and_commands(sandbox, editor, file):
    add(editor, file, 1)
    editor.splice(file.as_uri(), 10, 10, "second = 2\n")  # a copy above it
    editor.type(file, "2\n\n", "2  # two\nmore\n\n")
    assert listed(editor, "place", "range") == [("a.py:3", {**lines(2), "end": {"line": 2, "character": 17}})]
    editor.type(file, "second = 2  # two\n", "")
    assert listed(editor, "statusLabel") == ["not sent, lines removed"]
    editor.type(file, "fourth", "second = 2  # two\nfourth")
    assert listed(editor, "place", "statusLabel") == [("a.py:9", "not sent")]
    editor.save(file), editor.close(file)
    editor.prompt(tool("shell", command="sed -i '1i import os' a.py"), tool("move_file", path="a.py", to="b.py"))
    assert listed(editor, "place") == ["b.py:10"]
    moved = file.with_name("b.py").rename(sandbox.project / "c.py")
    editor.notify(
        "workspace/didRenameFiles", files=[{"oldUri": file.with_name("b.py").as_uri(), "newUri": moved.as_uri()}]
    )
    assert listed(editor, "place") == ["c.py:10"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_comments_outlast_a_restart_and_changes_made_meanwhile(sandbox, editor, file, line_end):
    add(editor, file, 1, "Sent."), send(editor, "#1: Yes.")
    add(editor, file, 6, "Waiting.")
    editor = reopened(sandbox, editor)
    sandbox.write("a.py", f"\ufeffzero = 0\n{TEXT}".replace("third = 3", "third = 33").replace("\n", line_end))
    assert listed(editor, "place", "text", "reply") == [("a.py:3", "Sent.", "Yes."), ("a.py:8", "Waiting.", None)]


def test_comments_that_wait_turn_up_in_the_next_chat_but_are_not_taken_from_an_open_one(sandbox, editor, file):
    add(editor, file, 1)
    first, editor.session = editor.session, None
    assert not listed(editor, "text")
    editor.request("orca/session/close", sessionId=first)
    eventually(lambda: {"sessionId": editor.session} in editor.got("orca/comment/changed"))
    assert listed(editor, "text") == ["Why?"]
    (editor := reopened(sandbox, editor)).session = None
    assert listed(editor, "text") == ["Why?"]
    editor.prompt()
    editor.orca("session/delete")
    assert not list((sandbox.home / "comments").rglob("*.json"))


def test_during_a_run_comments_steer_and_wait_again_if_taken_back(editor, file):
    running = editor.begin(held(delta(content="Working"), gate := threading.Event(), END), "#1: Fine.")
    eventually(lambda: of_type(editor.events(), "assistant_delta"))
    add(editor, file, 1)
    assert editor.orca("comment/send", text="Note.")["outcome"] == "steering" and listed(editor, "status") == ["sent"]
    assert (
        "being worked on" in editor.refusal("orca/comment/send", sessionId=editor.session, commentIds=["1"])["message"]
    )
    assert [each["text"] for each in editor.orca("session/withdraw")["prompts"]] == ["Note."]
    eventually(lambda: "The comments were not sent" in str(editor.events()))
    assert listed(editor, "status") == ["waiting"]
    editor.orca("comment/send")
    gate.set(), running.result(30)
    assert listed(editor, "status", "reply") == [("answered", "Fine.")]
    editor.orca("session/rewind", keepPrompts=0)
    assert listed(editor, "status", "reply") == [("waiting", None)]


def test_a_retry_answers_the_comments_of_the_run_that_failed(sandbox, editor, file):
    add(editor, file, 0)
    sandbox.model.play(error(401, "No."))
    editor.orca("comment/send"), eventually(lambda: of_type(editor.events(), "error"))
    editor.prompt("All done.", text="Go on.")
    assert listed(editor, "status", "reply") == [("answered", "All done.")]


def test_comments_wait_again_after_a_stop_and_take_the_reply_of_a_retry(sandbox, editor, file):
    add(editor, file, 0), add(editor, file, 1)
    sandbox.model.play(held(delta(content="Hm"), gate := threading.Event(), END))
    editor.orca("comment/send"), eventually(lambda: of_type(editor.events(), "assistant_delta"))
    editor.orca("session/cancel"), eventually(lambda: listed(editor, "status", "reply") == [("waiting", None)] * 2)
    gate.set(), editor.prompt("- #1: At last.", text="Go on.")
    editor.orca("comment/edit", commentId="1", text="Why?")
    assert listed(editor, "status", "reply") == [("answered", "At last."), ("waiting", None)]
    (editor := reopened(sandbox, editor)).session = None
    assert listed(editor, "place", "statusLabel") == [("a.py:2", "not sent")]


def test_the_reason_for_undoing_a_change_that_has_gone_is_handed_back(sandbox, editor):
    sandbox.write("b.py", "old = 1\n")
    editor.prompt(tool("read_file", path="b.py"), edit("b.py", "old", "new"))
    ids = [change["changeId"] for change in editor.orca("review/list")["changes"]]
    editor.orca("review/keep")
    refusal = editor.refusal("orca/review/undo", sessionId=editor.session, changeIds=ids, because="Too vague.")
    assert refusal["message"].endswith("meanwhile. Your reason was: Too vague.")


def test_the_reason_for_an_undo_that_is_redone_no_longer_speaks_of_one(sandbox, editor):
    sandbox.write("b.py", "top = 0\nold = 1\n")
    editor.prompt(tool("read_file", path="b.py"), edit("b.py", "old", "new"))
    editor.orca("review/undo", changeIds=[editor.orca("review/list")["changes"][0]["changeId"]], because="Too vague.")
    assert listed(editor, "shownText") == ["Undone, because: Too vague."]
    editor.orca("review/redo")
    assert listed(editor, "shownText") == ["Too vague."]


def test_five_changes_are_rejected_with_their_reasons_in_one_run(sandbox, editor):
    file = editor.open(sandbox.write("b.py", "".join(f"old_{n} = {n}\n\n\n\n" for n in range(5))))
    editor.prompt(tool("read_file", path="b.py"), [edit("b.py", f"old_{n}", f"new_{n}") for n in range(5)])
    for number, change in enumerate(editor.orca("review/list")["changes"]):
        editor.orca("review/undo", changeIds=[change["changeId"]], because=f"Reason {number}.")
    assert "new_" not in editor.text(file) and listed(editor, "place") == [f"b.py:{4 * n + 1}" for n in range(5)]
    send(editor, "Understood.")
    assert all(f"I undid your change here, because: Reason {n}." in editor.model.sent() for n in range(5))
    assert "rejected and undone:]\\nnew_3 = 3" in json.dumps(editor.model.requests[-1])


def news(editor):
    editor.prompt()
    return editor.model.requests[-1]["messages"][-1]["content"]


def test_the_model_can_tell_a_rejection_from_an_edit(editor, file):
    editor.prompt(READ, edit("a.py", "first = 1", "first = 100"), tool("write_file", path="new.py", content="x\n"))
    editor.type(file, "fourth = 4", "fourth = 44")
    editor.orca("review/undo")
    rejected, _, typed = news(editor).partition("[Changed since")
    assert "has rejected" in rejected and "-first = 100" in rejected and "new.py is deleted again" in rejected
    assert "+fourth = 44" in typed and "first" not in typed and "44" not in rejected
    assert news(editor) == "Do it."
    editor.orca("review/redo")
    assert "wanted after all" in news(editor)


def test_a_rejection_is_told_after_a_restart_and_a_rewind_is_none(sandbox, editor, file):
    commit_all(sandbox.project), editor.close(file)
    editor.prompt(tool("shell", command="sed -i s/third/3rd/ a.py"))
    editor.prompt(READ, edit("a.py", "first", "1st"))
    editor.orca("session/rewind", keepPrompts=1, undoFiles=True)
    assert "rejected" not in news(editor)
    editor.orca("review/undo")
    assert "-3rd = 3" in news(reopened(sandbox, editor)).partition("has rejected")[2]


def test_a_chat_without_an_editor_has_commands_for_it_all(editor):
    def enter(text):
        sent = editor.orca("session/send", text=text)
        return sent["message"] or editor.events()[-1].get("message")

    assert enter("/comment a.py:2 Rename\u202e this.").startswith("#1 is on a.py:2: second = 2")
    enter('/comment "a.py":7-8: And these.'), enter("/comments edit 2 Those too."), enter("/comments dismiss #1")
    assert enter("/comments") == "#2 a.py:7 (not sent)\n    Those too.\n/comments send · /comments dismiss N"
    refusals = {
        "/comment no place": "such as src/a.py:12",
        "/comment a.py:99 Far.": "only 8 lines",
        "/comment b.py:1 Gone.": "b.py",
        "/comment .env:1 Secret.": "kept from the model",
        f"/comment a.py:1 {'x' * 20_001}": "at most 20,000",
        "/comments fix 7": "no comment 7",
        "/comments fix all": "No finding waits",
        "/comments edit 2": "empty",
        "/comments wipe": "Type /comments",
    }
    assert [text[:30] for text, words in refusals.items() if words not in enter(text)] == []


def test_comments_that_cannot_be_read_are_not_overwritten(sandbox, editor, file):
    add(editor, file, 1), editor.prompt()
    editor = reopened(sandbox, editor)
    (stored,) = (sandbox.home / "comments").rglob("*.json")
    stored.write_text('{"version": 2}')
    params = {"sessionId": editor.session, "uri": file.as_uri(), "range": lines(0), "text": "More."}
    assert "version is 2" in editor.refusal("orca/comment/add", **params)["message"]
    editor.prompt(), reopened(sandbox, editor)
    assert stored.read_text() == '{"version": 2}'


@pytest.mark.parametrize(
    "steps",
    [
        [TEXT.replace("third = 3\n", ""), TEXT],
        ["", TEXT],
        ["other\n", TEXT],
        [TEXT.replace("third = 3\n", "3\n4\n5\n"), TEXT],
    ],
)
def test_a_place_comes_back_with_its_text(steps):
    anchors = Anchors()
    anchors.places[1] = place = Place.at(plain_lines(TEXT), 6, 6)
    for text in TEXT, *steps:
        anchors.match(text)
    assert anchors.places == {1: place} and not anchors.removed


def test_a_rewind_gives_back_the_users_note_and_leaves_the_comments_on_their_lines(editor, file):
    add(editor, file, 0), add(editor, file, 1)
    send(editor, "- #1: Done.", text="Be brief.")
    assert listed(editor, "statusLabel") == ["answered, lines unchanged", "no reply, lines unchanged"]
    assert editor.orca("session/rewind", keepPrompts=0)["prompt"]["text"] == "Be brief."
    assert listed(editor, "statusLabel") == ["not sent", "not sent"]
