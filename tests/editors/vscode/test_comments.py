"""These tests cover comments on lines, the review of a branch, and drafts of commit messages."""

import re
import threading

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.model_server import edit, tool

from .steps import back_to_the_editor

pytestmark = pytest.mark.editors

LINES = "".join(f"row{number}\n" for number in range(1, 9))


def threads(code):
    """Returns the comment threads that are unfolded."""
    return code.page.locator(".review-widget:visible")


def press(thread, name):
    thread.get_by_role("button", name=re.compile(rf"^{name}( \(|$)")).click()  # It may name its key too.


def write(code, thread, text):
    expect(thread.locator(".monaco-editor.focused")).to_be_visible()
    code.keys.press("Control+A")
    code.keys.insert_text(text)


def comment_on(code, name, text):
    file = code.open(name, LINES)
    expect(code.editor.locator(".comment-range-glyph").first).to_be_attached()
    code.keys.press("Shift+Alt+C")
    write(code, threads(code), text)
    press(threads(code), "Add Comment")
    return file


def test_comments_are_written_edited_sent_and_answered_and_no_typing_is_lost(code):
    first, row = threads(code).first, code.panel.get_by_role("group", name="Comments")
    comment_on(code, "noted/.env", "Keep me.")
    expect(code.page.locator(".notifications-toasts")).to_contain_text("takes no comment")
    expect(first).to_contain_text(re.compile(r"Keep\sme"))
    press(first, "Collapse")
    press(code.page.get_by_role("dialog"), "Discard")
    file = comment_on(code, "noted.txt", "Whisper it.")
    expect(row).to_contain_text("1 comment to send")

    first.get_by_text("Whisper it.").hover()
    press(first, "Edit")
    write(code, first, "Shout it.")
    code.command("Orca: New Chat")
    code.mode("Edit")
    press(first, "Save")
    expect(first.locator(".comment-body").first).to_have_text("Shout it.")
    code.model.play(tool("read_file", path="noted.txt"), edit("noted.txt", "row1", "ROW1"), "#1: **Done** <b>now</b>")
    code.button("Send your comments").click()
    expect(first).to_contain_text(re.compile(r"answered, lines changed.*Done\S* <b>now</b>"))
    assert "noted.txt:1: Shout it." in code.model.sent()
    expect(code.page.get_by_text("still open in its box")).to_have_count(0)

    first.get_by_text("Add a comment on these lines").click()
    write(code, first, "Half typed")
    code.button("Close the answered comments").click()
    expect(first).to_contain_text(re.compile(r"No longer in this chat.*Half\styped"))
    press(first, "Add Comment")
    expect(threads(code)).to_have_text([re.compile(r"not sent.*Half\styped")])
    press(first, "Remove")
    expect(row).to_be_hidden()

    code.lenses().get_by_text("Undo, because…").click()
    code.answer("Undo, because…", "Too loud.")
    expect(first).to_contain_text("Undone, because: Too loud.")
    eventually(lambda: file.read_text() == LINES)
    first.get_by_text("Too loud.").hover()
    expect(first.get_by_role("button", name="Edit")).to_be_visible()
    press(first, "Remove")
    expect(row).to_be_hidden()


def test_a_reply_in_a_file_that_is_out_of_sight_outlives_its_comment(code):
    first, row = threads(code).first, code.panel.get_by_role("group", name="Comments")
    comment_on(code, "hidden.txt", "Why?")
    code.model.play("#1: Because.")
    code.button("Send your comments").click()
    expect(first).to_contain_text("Because.")
    code.is_idle()
    first.get_by_text("Add a comment on these lines").click()
    write(code, first, "Half typed")
    code.open("in front.txt", "")
    code.button("Close the answered comments").click()
    expect(row).to_be_hidden()
    code.page.locator(".tab", has_text="hidden.txt").click()
    expect(first).to_contain_text(re.compile(r"No longer in this chat.*Half\styped"))
    press(first, "Add Comment")
    expect(threads(code)).to_have_text([re.compile(r"not sent.*Half\styped")])
    press(first, "Remove")
    expect(row).to_be_hidden()


def test_a_review_leaves_the_typed_line_in_place_and_a_commit_message_is_drafted(code, repository):
    code.open("branch.txt", LINES)
    row, gate = code.panel.get_by_role("group", name="Comments"), threading.Event()
    findings = [tool("comment", path="branch.txt", line=line, text=f"Row {line} is wrong.") for line in (2, 6)]
    code.model.play(lambda _: gate.wait(60) and findings, "Checked.", "#2: Mended.", "Add rows", "Add more rows")
    code.command("Orca: Review My Branch…")
    code.answer("Review My Branch", "main")
    code.sees("/code-review main")
    back_to_the_editor(code)
    typed = code.editor.locator(".view-line", has_text="row4")
    typed.click()
    code.keys.type(" and")
    top = eventually(typed.bounding_box)["y"]
    gate.set()
    expect(threads(code)).to_have_text([re.compile("Row 6 is wrong")])
    code.keys.type(" on")
    expect(typed).to_have_text(re.compile(r"row4\sand\son"))
    assert eventually(typed.bounding_box)["y"] == top
    press(threads(code), "Fix")
    expect(threads(code)).to_contain_text("Mended.")
    press(threads(code), "Close")
    code.button("1 finding").click()
    expect(threads(code)).to_have_text([re.compile("Row 2 is wrong")])
    press(threads(code), "Dismiss")
    expect(row).to_be_hidden()

    code.sandbox.write(".vscode/settings.json", '{"git.enabled": true}')
    try:
        expect(code.page.locator(".statusbar")).to_contain_text("main")
        code.send("/commit-message")
        code.page.get_by_role("button", name="Show Source Control").click()
        box = code.page.locator(".scm-editor .view-lines")
        expect(box).to_have_text(re.compile(r"^Add\srows$"))
        box.click()
        code.keys.insert_text(", I say")
        code.page.wait_for_timeout(1000)  # VS Code hides a fourth toast within 800 ms
        code.page.get_by_role("button", name="Draft Commit Message").click()
        code.page.get_by_role("button", name="Add Below Mine").click()
        expect(box).to_have_text(re.compile(r"^Add\srows,\sI\ssay\s*Add\smore\srows$"))
    finally:
        code.sandbox.write(".vscode/settings.json", "{}")
        code.show_panel()


def test_the_shortcut_on_a_line_with_a_half_written_comment_offers_no_discard(code):
    code.open("half.txt", LINES)
    expect(code.editor.locator(".comment-range-glyph").first).to_be_attached()
    code.keys.press("Shift+Alt+C")
    write(code, threads(code), "First half")
    code.editor.locator(".view-line", has_text="row1").first.click()
    code.keys.press("Shift+Alt+C")
    expect(threads(code).locator(":scope:focus-within")).to_be_visible()
    expect(code.page.get_by_role("dialog")).to_have_count(0)
    press(threads(code), "Collapse")
    press(code.page.get_by_role("dialog"), "Discard")


def test_a_reply_keeps_the_focus_while_the_agent_adds_a_line_to_its_code(code):
    first, gate = threads(code).first, threading.Event()
    file = comment_on(code, "growing.txt", "Why?")
    code.mode("Edit")
    change = edit("growing.txt", "row1", "row one\nadded")
    code.model.play(tool("read_file", path="growing.txt"), lambda _: gate.wait(60) and change, "#1: Because.")
    code.button("Send your comments").click()
    expect(first).to_contain_text("#1 · sent")
    first.get_by_text("Add a comment on these lines").click()
    write(code, first, "Half")
    gate.set()
    expect(first).to_contain_text("Because.")
    code.keys.type(" typed")
    expect(first).to_contain_text(re.compile(r"Half\styped"))
    assert "added" in file.read_text()
    press(first, "Add Comment")
    code.button("Close the answered comments").click()
    expect(threads(code)).to_have_text([re.compile(r"not sent.*Half\styped")])
    press(first, "Remove")
