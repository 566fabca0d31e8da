"""These tests cover the review of changes in the editor, and edits in place."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.model_server import edit, tool
from support.pictures import picture

pytestmark = pytest.mark.editors

EDIT_KEY = "Control+Shift+Quote"


def struck_out(code):
    return code.editor.evaluate(
        """editor => [...editor.querySelectorAll(".view-line span")].map(each => getComputedStyle(each, "::before"))
            .filter(style => style.textDecorationLine === "line-through").map(style => JSON.parse(style.content))"""
    )


def test_a_whole_review_takes_one_key_for_each_change(code, tmp_path):
    other = code.sandbox.write("more.txt", "third = 3\n")
    file = code.open("hunks.txt", "first = 1\n\n\n\nsecond = 2\n")
    code.mode("Auto")
    steps = [edit("hunks.txt", "1", "10"), edit("hunks.txt", "2", "20")]
    code.send("Go.", tool("read_file", path="hunks.txt"), steps, tool("shell", command="sed -i s/3/30/ more.txt"))
    expect(code.lenses()).to_have_text([re.compile(r"1\sof\s3.*Keep.*Undo"), re.compile(r"2\sof\s3")])
    assert sorted(struck_out(code)) == ["1", "2"]
    expect(code.panel.locator(".files .item")).to_have_text(["hunks.txt+2−2", "more.txt+1−1by sed -i s/3/30/ more.txt"])
    code.page.screenshot(path=tmp_path / "review.png")
    code.page.locator(".tab.active").click()
    expect(code.editor).to_contain_class("focused")
    code.keys.press("Shift+Alt+U")
    eventually(lambda: file.read_text() == "first = 1\n\n\n\nsecond = 20\n")
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 5")
    expect(code.page.locator(".statusbar")).to_contain_text("Change 1 of 2")
    code.keys.press("Shift+Alt+Y")
    expect(code.lenses()).to_have_text([re.compile(r"1\sof\s1.*by\ssed")])
    code.lenses().locator("a", has_text=re.compile("Undo$")).click()
    eventually(lambda: other.read_text() == "third = 3\n")
    assert file.read_text() == "first = 1\n\n\n\nsecond = 20\n"


def test_one_click_shows_every_kind_of_change(code, tmp_path):
    for name in "edited", "deleted", "moved":
        code.sandbox.write(f"kinds/{name}.txt", f"{name} text\n")
    code.mode("Auto")
    script = "echo more >> edited.txt; rm deleted.txt; mv moved.txt went.txt; echo fresh > new.txt"
    code.send("Go.", tool("shell", command=f"cd kinds; {script}; echo {picture(2, 2)} | base64 -d > a.png"))
    code.sees("Finished.")
    code.button("Show all changes").click()
    shown = code.page.locator(".multiDiffEditor")
    for words in "binary", "deleted text", "edited text", "fresh", "moved from kinds/moved.txt":
        expect(shown).to_contain_text(words)
    code.page.screenshot(path=tmp_path / "all.png")


def test_unreviewed_work_stays_in_sight_in_a_new_chat_and_after_a_reload(code):
    file = code.open("left.txt", "old\n")
    code.mode("Edit")
    code.send("Go.", tool("read_file", path="left.txt"), edit("left.txt", "old", "new"))
    code.sees("Finished.")
    code.command("Orca: New Chat")
    expect(code.panel.locator(".files .item")).to_contain_text("another chat")
    expect(code.panel.get_by_role("button", name="Mode: Edit")).to_be_visible()
    code.command("View: Show Explorer")
    code.reload()
    # VS Code first draws the lenses that it remembers, as plain text that does nothing.
    code.lenses().locator("a", has_text=re.compile("Undo$")).click(timeout=60_000)
    eventually(lambda: file.read_text() == "old\n")
    code.show_panel()
    code.button("Redo what was last undone").click()
    eventually(lambda: file.read_text() == "new\n")
    expect(code.button("Keep the changes of other chats")).to_be_visible()


def test_a_discarded_untitled_file_leaves_the_tray(code):
    code.command("File: New Untitled Text File")
    expect(code.editor).to_contain_class("focused")
    code.keys.type("draft")
    code.mode("Edit")
    name = "untitled:Untitled-1"
    code.send("Go.", tool("read_file", path=name), edit(name, "draft", "final"))
    expect(code.panel.locator(".files .item")).to_contain_text("Untitled-1")
    code.command("View: Revert and Close Editor")
    expect(code.panel.locator(".files .item")).to_have_count(0)


def test_an_edit_in_place_shows_its_progress_and_can_be_refined(code):
    file, gate = code.open("inline.txt", "keep\nshout\n"), threading.Event()
    code.model.play(lambda _: gate.wait(60) and edit("inline.txt", "shout", "SHOUT"))
    for key in ("ArrowDown", "Shift+End", EDIT_KEY):
        code.keys.press(key)
    code.answer("inline.txt:2", "Upper case")
    working = """editor => [...editor.querySelectorAll(".view-line span")]
        .some(each => getComputedStyle(each, "::after").content.includes("Orca is working"))"""
    eventually(lambda: code.editor.evaluate(working))
    gate.set()
    eventually(lambda: file.read_text() == "keep\nSHOUT\n" and not code.editor.evaluate(working))
    code.model.play(edit("inline.txt", "SHOUT", "SHOUT!"))
    code.lenses().get_by_text("Refine").click()
    code.answer("Refine inline.txt:2", "Louder")
    eventually(lambda: file.read_text() == "keep\nSHOUT!\n")
    code.is_idle()


def test_with_no_selection_an_answer_without_an_edit_shows_and_takes_a_reply(code):
    file = code.open("nowhere.txt", "one\n\n\ntwo\n")
    code.model.play("Which number?")
    code.keys.press(EDIT_KEY)
    code.answer("Edit nowhere.txt with", "Use a digit")
    toast = code.page.locator(".notification-toast", has_text="Which number?")
    toast.get_by_role("button", name="Reply").click()
    code.model.play(edit("nowhere.txt", "two", "2"))
    code.answer("Edit nowhere.txt with", "The last")
    eventually(lambda: file.read_text() == "one\n\n\n2\n")
    code.is_idle()


def test_ctrl_k_is_left_to_vs_code_unless_the_setting_takes_it(code):
    code.open("chord.js", "let a;\n")
    for key in ("Shift+End", "Control+k"):
        code.keys.press(key)
    expect(code.page.locator(".statusbar")).to_contain_text("Waiting for second key of chord")
    code.keys.press("Control+c")
    settings = code.sandbox.write(".vscode/settings.json", json.dumps({"orca.editWithCtrlK": True}))
    code.page.wait_for_timeout(2000)
    code.keys.press("Control+k")
    expect(code.picker).to_contain_text("Edit chord.js:1 with Orca")
    settings.write_text("{}")


def test_a_move_of_the_file_that_i_type_in_is_told(code):
    code.open("typed.txt", "some words\n")
    code.keys.type("mine ")
    code.mode("Auto")
    code.send("Go.", tool("shell", command="mv typed.txt renamed.txt"))
    expect(code.page.locator(".notification-toast", has_text="moved typed.txt to renamed.txt")).to_be_visible()
    assert "mine" in code.text()
    code.command("Notifications: Clear All Notifications")


def test_changes_follow_a_rename_in_the_explorer(code):
    file = code.open("named.txt", "old\n")
    code.mode("Edit")
    code.send("Go.", tool("read_file", path="named.txt"), edit("named.txt", "old", "new"))
    code.sees("Finished.")
    code.rename_active_file("christened.txt")
    code.show_panel()
    expect(code.panel.locator(".files .item")).to_have_text(["christened.txt+1−1"])
    code.lenses().locator("a", has_text=re.compile("Undo$")).click()
    eventually(lambda: file.with_name("christened.txt").read_text() == "old\n")


def test_an_edit_in_place_says_that_it_waits_and_a_proposal_closes_with_its_question(code):
    code.open("waits.txt", "one\n")
    code.model.play(tool("write_file", path="proposed.txt", content="two\n"))
    code.keys.press(EDIT_KEY)
    code.answer("waits.txt", "Add a file")
    waiting = """editor => [...editor.querySelectorAll(".view-line span")]
        .some(each => getComputedStyle(each, "::after").content.includes("needs your answer"))"""
    eventually(lambda: code.editor.evaluate(waiting))
    code.button("Open the diff").click()
    proposal = code.page.locator(".tab", has_text="(proposed)")
    expect(proposal).to_have_count(1)
    code.question.get_by_role("button", name="Deny").first.click()
    expect(proposal).to_have_count(0)
    code.is_idle()
