"""These tests check that keys go where they were meant: the focus returns to the chat, and no word is dropped."""

import re
import threading

import pytest
from playwright.sync_api import expect

import editors
from support.daemon import eventually
from support.model_server import edit, tool

from .steps import back_to_the_editor, finish, shell

pytestmark = pytest.mark.editors

SOURCE = editors.ROOT / "vscode-extension/src"
OPEN_A_PAGE = {"daemon.settings", "setup.folder", "setup.mend", "setup.walkthrough"}
"""These commands are asked for in order to leave the chat."""
END_THE_DAEMON = {"daemon.install", "daemon.restart"}
"""These commands replace the input with a screen of their own."""


def names_in(file, pattern):
    return re.findall(pattern, (SOURCE / file).read_text(), re.MULTILINE)


def gets_focus_back(code):
    """Closes whatever opens, and returns whether the input then has the focus."""
    dialog = code.page.locator(".quick-input-widget:visible, .monaco-dialog-box")
    for _ in range(12):
        code.page.wait_for_timeout(250)
        if dialog.count():
            code.keys.press("Escape")
        elif code.input.evaluate("input => document.hasFocus() && document.activeElement === input"):
            return True
    return False


def test_the_focus_is_back_in_the_input_after_every_command_of_the_chat(code):
    code.open("focus.txt", "old\n")
    code.mode("Edit")
    finish(code, "Edit.", tool("read_file", path="focus.txt"), edit("focus.txt", "old", "new"))
    buttons = set(names_in("messages.ts", r'^  "([\w.]+)",$')) - OPEN_A_PAGE - END_THE_DAEMON
    typed = dict(names_in("slash.ts", r'^  \["([\w-]+)", "orca\.([\w.]+)"\],$'))
    assert len(buttons) > 20 and len(typed) > 20
    host = next(frame for frame in code.page.frames if "purpose=webviewView" in frame.url)
    last = {"review.keepAll", "review.undoAll", "/new", "/isolated"}  # the others need a change and a prompt
    actions = [*buttons, *(f"/{name}" for name, command in typed.items() if command not in buttons)]
    lost = []
    for action in sorted(actions, key=lambda each: (each in last, each)):
        code.input.click()
        if action.startswith("/"):
            code.send(f"{action} ")
        else:
            host.evaluate("name => __vscode_post_message__('onmessage', {message: {type: 'command', name}})", action)
        if not gets_focus_back(code):
            lost.append(action)
    assert lost == []
    for title in "Chat History", "Mode:":
        (code.panel if title == "Mode:" else code.page).get_by_role("button", name=title).click()
        expect(code.picker).to_be_visible()
        code.keys.press("Escape" if title == "Chat History" else "Enter")
        assert gets_focus_back(code), title


def test_a_focus_that_vs_code_leaves_in_the_frame_around_the_page_reaches_the_input(code):
    code.open("frame.txt", "")
    code.page.locator("iframe.webview[src*='purpose=webviewView']").evaluate("frame => frame.contentWindow.focus()")
    assert gets_focus_back(code)


def test_keys_reach_the_input_right_after_the_shortcut_and_from_a_button(code):
    code.open("shortcut.txt", "selected")
    code.keys.press("Control+a")
    code.keys.press("Control+'")
    code.keys.type("explain this", delay=30)
    expect(code.input).to_have_value("explain this")
    code.keys.press("Tab")
    code.keys.type("ness of it")
    expect(code.input).to_have_value("explain thisness of it")
    assert code.text() == "selected"


def test_a_picker_from_the_editor_leaves_the_focus_there_and_an_answer_key_works_from_there(code):
    file, gate = code.open("keys.txt", ""), threading.Event()
    code.send("Go.", lambda _: gate.wait(30) and shell("touch allowed"))
    back_to_the_editor(code)
    code.command("Orca: Choose the Mode")
    expect(code.picker).to_contain_text("Ask First")
    code.keys.press("Escape")
    gate.set()
    expect(code.button("Allow")).to_be_enabled()
    code.keys.type("mine")
    code.keys.press("Alt+1")
    eventually(file.with_name("allowed").exists)
    code.sees("Finished.")
    code.keys.type(" too")
    assert code.text() == "mine too"


def test_an_answer_is_only_what_was_meant_as_one_and_shows(code):
    gate, question = threading.Event(), "How wide?\n" + "Think of the tabs. " * 40 + "\nThe end."
    code.send("Go.", lambda _: gate.wait(30) and tool("ask_user", question=question, choices=["2", "4", "8"]))
    code.keys.type("and mind")
    gate.set()
    expect(code.question).to_contain_text("The end.")
    assert code.question.locator("h2").inner_text() == question
    code.page.wait_for_timeout(1100)
    code.keys.type(" the tests\n")
    expect(code.panel.get_by_role("status").filter(has_text="not taken as an answer")).to_be_visible()
    code.keys.type("2\n")
    code.sees("You answered: 2")
    code.sees("Finished.")
    assert "The user answered: 2" in code.model.sent() and "and mind the tests" in code.model.sent()
    expect(code.panel.get_by_text("not taken as an answer")).to_have_count(0)


def test_no_command_drops_its_text(code):
    code.send("/undo the second one")
    expect(code.page.locator(".notification-toast", has_text="/undo takes no text")).to_be_visible()
    expect(code.input).to_have_value("/undo the second one")
    code.send("/new Start afresh.", "Started.")
    code.sees("Started.")
    code.is_idle()
    code.send("/rewind ")
    code.pick("Start afresh.")
    code.page.get_by_role("button", name="Rewind the Chat Only").click()
    expect(code.input).to_have_value("Start afresh.")


def test_a_subagent_shows_its_own_state_and_stops_alone(code):
    code.send("Go.", tool("subagent", task="Mend it.", name="Mender"), shell("touch mended"), "Went on.")
    expect(code.question).to_contain_text("Subagent “Mender”")
    expect(code.button("Subagent Mender, waiting")).to_be_visible()
    code.button("Stop Mender").click()
    code.sees("You stopped it.")
    code.sees("Went on.")
    expect(code.question).to_be_hidden()


def test_a_new_mcp_server_is_added_applied_and_mended_without_a_terminal(code, request):
    file = code.sandbox.project / ".vscode/mcp.json"
    request.addfinalizer(file.unlink)
    code.send("/mcp ")
    code.pick("Add a Server…")
    expect(code.page.locator(".tab.active")).to_contain_text("mcp.json")
    file.write_text('{"servers": {"shop": {"command": "sh", "args": ["-c", "echo Error: no till >&2; exit 3"]}}}')
    code.button("Review…").click()
    expect(code.page.locator(".monaco-dialog-box")).to_contain_text("no till")
    code.page.get_by_role("button", name="Apply").click()
    expect(code.button("Review…")).to_be_hidden()
    code.panel.get_by_role("button", name="MCP 0/1").click()
    expect(code.picker).to_contain_text("it exited with code 3: Error: no till")
    code.pick("shop"), code.pick("Restart")
    toast = code.page.locator(".notification-toast", has_text="shop did not start")
    expect(toast.get_by_role("button", name="Edit Its Settings")).to_be_visible()
    finish(code, "nothing.")
    code.button("See the servers").click()
    code.pick("shop"), code.pick("Turn Off")
    expect(code.panel.get_by_text("MCP server shop:")).to_be_hidden()


def test_a_reason_outlives_a_reload(code):
    code.send("Go.", shell("touch never"))
    code.question.get_by_label("Reason").fill("Not in this folder")
    code.page.wait_for_timeout(700)
    code.command("Developer: Reload Webviews")
    expect(code.input).to_have_value("Not in this folder")
    code.button("Deny").click()
    code.sees("Finished.")


def test_words_that_come_back_into_the_input_answer_no_question(code):
    gate = threading.Event()
    code.send("Go.", lambda _: gate.wait(30) and shell("touch unmeant"))
    code.keys.type("yes"), code.keys.press("Alt+Enter")
    gate.set()
    expect(code.button("Allow")).to_be_enabled()
    code.page.wait_for_timeout(1100)
    code.panel.get_by_role("button", name=re.compile("Withdraw")).click()
    expect(code.input).to_have_value("yes")
    code.input.press("Enter")
    expect(code.input).to_have_value("")
    code.button("Deny").click()
    code.is_idle()
    assert not (code.sandbox.project / "unmeant").exists()


def test_a_mistake_in_the_settings_is_opened_and_the_mended_settings_show(code, request):
    file = code.sandbox.project / ".orca/config.toml"
    file.parent.mkdir(exist_ok=True)
    request.addfinalizer(file.unlink)
    file.write_text("\nmax_turns = = 1\n")
    code.button("Open the file").click()
    expect(code.page.locator(".tab.active")).to_contain_text("config.toml")
    expect(code.page.get_by_role("button", name="Ln 2, Col 1")).to_be_visible()
    file.write_text('model = "theirs"\n')
    expect(code.button("Review…")).to_be_visible()
    code.send("Go.", "Done without them.")
    code.page.locator(".monaco-dialog-box").get_by_role("button", name="Ignore them").click()
    code.sees("Done without them.")
    code.button("Review…").click()
    code.page.get_by_role("button", name="Apply").click()
    expect(code.panel.get_by_role("button", name="Model: theirs")).to_be_visible()


def test_a_mistake_in_the_settings_has_its_button_in_a_chat_that_has_begun(code, request):
    code.send("Go.", "Begun.")
    code.sees("Begun.")
    servers, config = (code.sandbox.project / name for name in (".mcp.json", ".orca/config.toml"))
    config.parent.mkdir(exist_ok=True)
    for file in servers, config:
        request.addfinalizer(lambda file=file: file.unlink(missing_ok=True))
    servers.write_text('{"mcpServers": {"a" {}}}')
    code.command("Orca: Review This Folder's Settings")
    expect(dialog := code.page.locator(".monaco-dialog-box")).to_contain_text(".mcp.json")
    dialog.get_by_role("button").first.click()
    config.write_text("max_turns = = 1\n")
    code.send("Go on.")
    code.sees("config.toml")
    expect(code.button("Set up a model")).to_be_hidden()
    code.button("Open the file").click()
    expect(code.page.locator(".tab.active")).to_contain_text("config.toml")
    config.unlink()
    expect(code.button("Open the file")).to_be_hidden()
