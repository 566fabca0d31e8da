"""These tests run several chats at once."""

import threading

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.model_server import tool
from support.workbench import WELCOME

pytestmark = pytest.mark.editors


def type_on(code, text):
    code.page.locator(".editor-group-container.active .tab.active").click()
    expect(code.editor).to_contain_class("focused")  # it leaves the panel's frame a moment after the click
    code.keys.press("Control+Home")
    code.keys.press("End")
    code.keys.type(text)


def test_two_isolated_chats_change_a_file_that_is_being_typed_in(code, repository, tmp_path):
    file, gate = code.open("both.txt", "top\n\nfirst\n\nsecond\n"), threading.Event()
    type_on(code, " one")
    code.mode("Auto")
    code.command("Orca: New Isolated Chat")
    expect(code.panel.get_by_text("Works in its own copy")).to_be_visible()
    code.send("Shout the first.", lambda _: gate.wait(60) and tool("shell", command="sed -i s/first/FIRST/ both.txt"))
    eventually(lambda: code.model.requests)
    type_on(code, " two")
    code.command("Orca: New Isolated Chat")
    other = code.panel.locator(".chats .item")
    expect(other).to_contain_text("working")
    code.send("Shout the second.", tool("shell", command="sed -i s/second/SECOND/ both.txt"))
    code.sees("Finished.")
    gate.set()
    type_on(code, " three")
    expect(other).to_contain_text("work to apply")
    code.button("1 file to apply").click()
    expect(code.page.locator(".multiDiffEditor")).to_contain_text("SECOND")
    code.page.screenshot(path=tmp_path / "diff.png")
    code.command("View: Close Editor")
    code.button("Apply").click()
    code.sees("Applied both.txt.")
    type_on(code, " four")
    other.get_by_role("button").click()
    code.sees("Shout the first.")
    code.button("Apply").click()
    code.sees("Applied both.txt.")
    expect(other).to_contain_text("changes to review")
    type_on(code, " five")
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "top one two three four five\n\nFIRST\n\nSECOND\n")


def test_a_hidden_chat_that_asks_takes_no_focus_and_is_one_click_away(code):
    code.open("beside.txt", "")
    gate = threading.Event()
    code.send("Ask me.", lambda _: gate.wait(60) and tool("shell", command="touch asked"))
    eventually(lambda: code.model.requests)
    code.command("Orca: New Chat")
    code.sees(WELCOME)
    expect(code.input).to_be_focused()
    type_on(code, "before ")
    gate.set()
    expect(code.panel.locator(".chats")).to_contain_text("1 waiting for you")
    code.keys.type("after")
    assert code.text() == "before after"
    code.page.get_by_role("button", name="Orca needs your answer").click()
    expect(code.question).to_contain_text("touch asked")
    code.command("Orca: Stop")


def test_an_mcp_server_says_why_it_failed_and_is_turned_off_and_on(code):
    config = code.sandbox.home / "config.toml"
    before = config.read_text()
    config.write_text(f'{before}\n[mcp_servers.gone]\ncommand = "${{NOT_SET}}"')
    code.command("Orca: New Chat")
    expect(code.input).to_be_focused()  # which would close a palette
    for state, action in ("the variable NOT_SET", "Turn Off"), ("off", "Turn On"):
        code.command("Orca: Show MCP Servers")
        code.picker.locator(".monaco-list-row", has_text=state).click()
        code.pick(action)
        expect(code.picker).to_be_hidden()
    config.write_text(before)


def test_an_overlap_is_shown_as_one_and_is_settled_either_way_or_in_the_merge_editor(code, repository, tmp_path):
    files = [code.sandbox.write(f"{name}.txt", "top\n\nold\n") for name in ("left", "merged", "right")]
    code.mode("Auto")
    code.command("Orca: New Isolated Chat")
    expect(code.panel.get_by_text("Works in its own copy")).to_be_visible()
    code.send("Change them.", tool("shell", command="sed -i s/old/theirs/ left.txt merged.txt right.txt"))
    code.sees("Finished.")
    for each in files:
        each.write_text("top\n\nmine\n")
    code.button("3 files to apply").click()
    expect(code.page.locator(".multiDiffEditor")).to_contain_text("Overlaps yours, not applied: left.txt")
    code.page.screenshot(path=tmp_path / "preview.png")
    code.button("Apply").click()
    code.sees("left.txt:3")
    code.page.get_by_role("button", name="Settle It…").click()
    code.pick("Keep Mine")
    expect(code.picker).to_contain_text("merged.txt")
    code.pick("Open in the Merge Editor")
    code.page.locator(".merge-editor").get_by_text("Accept Orca's").first.click()
    code.page.screenshot(path=tmp_path / "merge.png")
    code.keys.press("Control+s")
    code.page.get_by_role("button", name="I Have Merged It").click()
    expect(code.picker).to_contain_text("right.txt")
    code.pick("Take Orca's")
    eventually(lambda: [each.read_text()[5:] for each in files] == ["mine\n", "mine\ntheirs\n", "theirs\n"])
