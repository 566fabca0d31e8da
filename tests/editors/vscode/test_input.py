"""These tests check what can be attached, how questions are answered, and that the input loses nothing."""

import base64
import threading

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.model_server import Http, delta, held, tool
from support.pictures import picture

from .steps import back_to_the_editor, finish

pytestmark = pytest.mark.editors

DROP = """(input, [name, type, bytes, uri]) => {
    const dataTransfer = new DataTransfer();
    if (uri) dataTransfer.setData("text/uri-list", uri);
    else dataTransfer.items.add(new File([new Uint8Array(bytes)], name, { type }));
    input.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def drop_image(code):
    code.input.evaluate(DROP, ["shot.png", "image/png", list(base64.b64decode(picture(8, 8))), None])
    expect(code.panel.locator(".composer img")).to_be_visible()


def test_words_and_images_outlive_a_switch_a_reload_and_a_rewind(code):
    code.input.fill("Half a thought")
    drop_image(code)
    code.command("Orca: New Chat")
    code.page.wait_for_timeout(1000)
    code.reload()
    expect(code.input).to_have_value("Half a thought", timeout=60_000)
    expect(code.button("Remove shot.png")).to_be_visible()
    code.input.press("Enter")
    code.sees("Finished.")
    code.panel.get_by_role("article").hover()
    code.button("Rewind to before this prompt").click()
    code.page.get_by_role("button", name="Rewind the Chat Only").click()
    expect(code.input).to_have_value("Half a thought")
    expect(code.input).to_be_focused()
    code.button("Remove shot.png").click()


def test_a_queue_outlives_a_switch_and_comes_back_in_order(code):
    code.send("First of all.", held(delta(content="Endless"), threading.Event()))
    code.sees("Endless")
    for text in "Second.", "Third.", "Fourth.":
        code.send(text, key="Alt+Enter")
    waiting = code.panel.get_by_role("list", name="Waiting to be sent").get_by_role("listitem")
    expect(waiting).to_have_count(3)
    code.command("Orca: New Chat")
    code.panel.locator(".chats").get_by_role("button", name="First of all.").click()
    waiting.last.get_by_role("button", name="Withdraw").click()
    expect(code.input).to_have_value("Fourth.")
    expect(code.input).to_be_focused()
    code.input.press("Enter")
    expect(waiting.last).to_contain_text("next turn")
    code.input.press("Escape")
    expect(code.input).to_have_value("Second.\nThird.\nFourth.")
    code.is_idle()


def test_enter_takes_a_folder_that_was_typed_out_and_sends_nothing(code):
    code.sandbox.write("crate/inside.txt", "words\n")
    code.input.press_sequentially("See @crate/", delay=100)
    expect(code.panel.get_by_role("option").first).to_have_text("crate")
    code.input.press("Enter")
    expect(code.input).to_have_value("See @crate/ ")
    assert not code.model.requests


def test_files_folders_symbols_problems_and_the_terminal_are_attached(code):
    dragged = code.sandbox.write("shelf/dragged.txt", "dragged words\n")
    code.open("named.ts", 'export function quokka(): number {\n  return "no";\n}\n')
    expect(code.editor.locator(".squiggly-error")).to_have_count(1, timeout=60_000)

    def offers_the_new_folder():  # the daemon may still hold a listing of files from an earlier test
        code.input.fill("")
        code.input.press_sequentially("@shel", delay=100)
        return code.panel.get_by_role("option", name="shelf").count()

    eventually(offers_the_new_folder)
    code.input.fill("")
    for typed, offered in ("@shel", "shelf"), ("@prob", "Problems (1)"), ("@quokka", "quokka"):
        code.input.press_sequentially(typed, delay=100)
        code.panel.get_by_role("option", name=offered).first.click()
    code.input.evaluate(DROP, ["", "", [], dragged.as_uri()])
    code.input.evaluate(DROP, ["outside.log", "", list(b"from outside"), None])
    code.button("Attach").click()
    code.pick("named.ts")
    code.command("Terminal: Create New Terminal")
    expect(code.page.locator(".terminal-wrapper.active")).to_be_visible()
    code.page.wait_for_timeout(1500)
    code.keys.type("echo $((6 * 7))th\n")
    code.page.wait_for_timeout(1000)
    code.command("Terminal: Select All")
    code.command("Orca: Add the Terminal's Selection to Chat")
    expect(code.panel.locator(".composer .chip")).to_have_count(6)
    code.input.press("Enter")
    code.sees("Finished.")
    for words in "shelf/", "not assignable", "function quokka", "dragged words", "from outside", "42th":
        assert words in code.model.sent()
    code.command("Terminal: Kill All Terminals")


def test_a_long_command_says_that_there_is_more_and_a_reason_goes_with_a_yes(code):
    command = "\n".join(f"touch long{number}" for number in range(40))
    code.send("Go.", tool("shell", command=command), tool("shell", command="touch refused"))
    more = code.question.get_by_role("button", name="more lines below")
    expect(more).to_be_visible()
    eventually(lambda: not more.is_visible() or more.click())
    code.send("Afterwards.", key="Alt+Enter")
    expect(code.panel.get_by_role("list", name="Waiting to be sent")).to_be_visible()
    code.input.press("Shift+Tab")
    code.keys.type("Only these, please")
    expect(code.button("Allow")).to_be_enabled()
    code.keys.press("Alt+1")
    expect(code.question).to_contain_text("touch refused")
    assert "Only these, please" in code.model.sent()
    code.send("no, not that one")
    expect(code.panel.locator("[data-state=denied] .why")).to_have_text("You said no: not that one")
    code.sees("Finished.")


def test_a_plan_is_approved_in_one_step(code):
    code.mode("Edit")
    code.mode("Plan")
    code.send("Plan it.", "First, write a file.", tool("write_file", path="planned.txt", content=""))
    code.button("Approve the plan").click()
    eventually((code.sandbox.project / "planned.txt").exists)
    expect(code.panel.get_by_role("button", name="Mode: Edit")).to_be_visible()
    code.is_idle()


def test_an_error_has_retry_and_code_can_be_inserted(code):
    code.open("target.txt", "")
    code.send("Go.", Http(b"No credit left.", 402), "Here:\n\n```text\ninserted words\n```")
    code.button("Retry").click()
    code.button("Insert at the cursor").click()
    eventually(lambda: code.text() == "inserted words")
    expect(code.button("Retry")).to_have_count(0)
    code.button("Copy the answer").click()
    eventually(lambda: code.page.evaluate("navigator.clipboard.readText()").startswith("Here:"))


def test_the_walkthrough_opens_from_the_welcome(code, tmp_path):
    code.button("Take the tour").click()
    for title in "Choose a model", "Keep it or undo it":
        expect(code.page.locator(".gettingStartedContainer")).to_contain_text(title)
    code.page.screenshot(path=tmp_path / "tour.png")
    code.command("View: Close All Editors")


def test_an_error_holds_the_queue(code):
    gate = threading.Event()
    code.send("Mend it.", lambda _: gate.wait(60) and Http(b"No credit left.", 402))
    eventually(lambda: code.model.requests)
    code.send("Then push.", key="Alt+Enter")
    waiting = code.panel.get_by_role("list", name="Waiting to be sent")
    expect(waiting).to_contain_text("queued")
    gate.set()
    expect(waiting).to_contain_text("not sent")
    assert len(code.model.requests) == 1
    code.button("Withdraw").click()


def test_the_effort_is_picked_and_reasoning_is_shown(code):
    code.button("Reasoning effort: default").click()
    code.pick("high")
    expect(code.button("Reasoning effort: high")).to_be_visible()
    code.send("Add.", "<think>Two and two.</think>It is 4.")
    code.sees("It is 4.")
    code.button("Reasoning").click()
    expect(code.panel.get_by_text("Two and two.")).to_be_visible()
    assert code.model.requests[-1]["reasoning_effort"] == "high"


def test_an_attached_selection_follows_its_lines(code):
    code.open("follow.txt", "first\nchosen\nlast\n")
    for key in "ArrowDown", "Shift+End":
        code.keys.press(key)
    code.command("Orca: Add to Chat")
    expect(code.button("Remove follow.txt:2")).to_be_visible()
    back_to_the_editor(code)
    code.keys.press("Control+Home")
    code.keys.type("new\n")
    expect(code.page.locator(".tab.dirty")).to_have_count(1)
    finish(code, "this.")
    assert "`chosen` in line 3" in code.model.sent()


def test_a_command_does_not_pin_the_selection(code):
    code.open("pinned.txt", "first\nsecond\n")
    code.keys.press("Shift+End")
    expect(code.button("Remove pinned.txt:1")).to_be_visible()
    code.send("/cost ")
    code.sees("token")
    back_to_the_editor(code)
    for key in "ArrowDown", "Home", "Shift+End":
        code.keys.press(key)
    expect(code.button("Remove pinned.txt:2")).to_be_visible()
    expect(code.button("Remove pinned.txt:1")).to_be_hidden()


def test_an_edit_in_place_is_for_the_lines_in_its_title(code):
    code.open("titled.txt", "first\nsecond\n")
    code.keys.press("Shift+End")
    code.command("Orca: Edit in Place")
    expect(code.picker).to_contain_text("titled.txt:1")
    code.editor.get_by_text("second").dblclick()
    code.answer("titled.txt:1", "Shout it.")
    eventually(lambda: code.model.requests)
    assert "`first` in line 1" in code.model.sent()
    code.is_idle()


def test_an_answer_key_works_from_the_terminal(code):
    code.send("Go.", tool("shell", command="touch from-the-terminal"))
    expect(code.button("Allow")).to_be_enabled()
    code.command("Terminal: Create New Terminal")
    expect(code.page.locator(".terminal.xterm.focus")).to_be_visible()
    code.keys.press("Alt+1")
    eventually((code.sandbox.project / "from-the-terminal").exists)
    code.command("Terminal: Kill All Terminals")
    code.is_idle()
