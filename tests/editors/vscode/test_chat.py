import base64
import os
import signal
import threading

import pytest
from playwright.sync_api import expect

from support.daemon import eventually, is_running
from support.model_server import END, delta, held, tool, usage

pytestmark = pytest.mark.editors

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_an_answer_streams_and_its_code_and_paths_work(code):
    code.sandbox.write("src/calc.py", "one\ntwo\n")
    gate = threading.Event()
    rest = delta(content=" `src/calc.py:2`.\n\n```python\nreturn 1\n```") + delta("stop") + usage(1200, 30) + END
    code.send("Where?", held(delta(reasoning="Hmm.") + delta(content="It is **in**"), gate, rest))
    expect(code.panel.locator("strong")).to_have_text("in")
    expect(code.button("Stop (Escape)")).to_be_visible()
    expect(code.panel.get_by_text("Hmm.")).to_be_hidden()
    gate.set()
    code.is_idle()
    expect(code.panel.locator(".hljs-keyword")).to_have_text("return")
    expect(code.panel.locator(".meter")).to_contain_text("1.2k in · 30 out")
    code.panel.locator(".code").hover()
    code.button("Copy").click()
    eventually(lambda: code.page.evaluate("navigator.clipboard.readText()") == "return 1")
    code.panel.get_by_text("src/calc.py:2").first.click()
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 2, Col 1")


def test_an_approval_by_key_and_a_denial_with_a_reason(code):
    code.send("Go.", tool("shell", command="echo ran > ran.txt"), tool("write_file", path="no.txt", content="nope\n"))
    expect(code.question).to_contain_text("echo ran > ran.txt")
    expect(code.button("Allow")).to_be_enabled()
    code.input.press("Alt+1")
    expect(code.question).to_contain_text("+nope")
    code.question.get_by_label("Reason").fill("Use the other folder")
    code.keys.press("Enter")
    code.sees("Finished.")
    assert (code.sandbox.project / "ran.txt").exists() and not (code.sandbox.project / "no.txt").exists()
    assert "Use the other folder" in code.model.sent()


def test_hidden_characters_in_a_command_are_written_out(code, tmp_path):
    shown = r"touch hidden.txt # \u202e \U000e0041"
    code.send("Go.", tool("shell", command="touch hidden.txt # \u202e \U000e0041"))
    expect(code.question.locator("pre.command")).to_have_text(shown)
    code.panel.locator(".call .toggle").click()
    expect(code.panel.locator(".call pre.input")).to_have_text(shown)
    assert not {"\u202e", "\U000e0041"} & set(code.panel.locator("body").text_content())
    code.page.screenshot(path=tmp_path / "question.png")
    code.button("Deny").click()
    code.sees("Finished.")


def test_steering_a_queued_prompt_and_stop(code):
    gate = threading.Event()
    look = delta(tool_calls=[{"index": 0, "id": "g", "function": tool("glob", pattern="*.none")}]) + END
    never = held(delta(content="Endless"), threading.Event())
    code.send("First.", held(delta(content="Looking"), gate, look), "First done.", never)
    code.sees("Looking")
    code.send("Be brief.")
    code.send("Second.", key="Alt+Enter")
    expect(code.panel.get_by_role("listitem")).to_have_text(["Be brief.next turn", "Second.queued"])
    gate.set()
    code.sees("Endless")
    assert "Be brief." in code.model.sent(1) and "Second." not in code.model.sent(1)
    code.input.press("Escape")
    code.sees("Stopped.")
    code.is_idle()


def test_mentions_commands_and_pasted_images(code):
    code.sandbox.write("deep/zebra notes.txt", "stripes\n")
    code.input.press_sequentially("/comp")
    expect(code.panel.get_by_role("option")).to_contain_text(["/compact"])
    code.input.fill("")
    code.input.press_sequentially("See @zebra")
    expect(code.panel.get_by_role("option")).to_contain_text(["zebra notes.txt"])
    code.input.press("Tab")
    code.input.evaluate(
        """(input, bytes) => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([new Uint8Array(bytes)], "shot.png", { type: "image/png" }));
            input.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        list(base64.b64decode(PIXEL)),
    )
    expect(code.button("Remove shot.png")).to_be_visible()
    code.input.press("Enter")
    code.sees("Finished.")
    assert "stripes" in code.model.sent() and PIXEL in code.model.sent()


def test_rewind_fork_and_history(code):
    code.mode("Edit")
    code.send("Alpha prompt.", "Alpha answer.")
    code.sees("Alpha answer.")
    code.is_idle()
    code.send("Beta prompt.", tool("write_file", path="beta.txt", content="b"), "Beta answer.")
    code.sees("Beta answer.")
    code.is_idle()
    code.panel.get_by_role("article").last.hover()
    code.button("Rewind to before this prompt").last.click()
    code.page.get_by_role("button", name="Rewind and Undo Edits").click()
    expect(code.input).to_have_value("Beta prompt.")
    assert not (code.sandbox.project / "beta.txt").exists()
    code.input.fill("")
    code.panel.get_by_role("article").hover()
    code.button("Fork before this prompt").click()
    expect(code.input).to_have_value("Alpha prompt.")
    expect(code.panel.get_by_role("article")).to_have_count(0)
    code.command("Orca: Chat History")
    code.picker.locator(".monaco-list-row", has_text="Alpha prompt.").last.click()
    code.sees("Alpha answer.")
    expect(code.panel.locator("main")).not_to_contain_text("Beta")


def test_a_question_outlives_a_reload_of_the_panel(code):
    code.send("Go.", tool("write_file", path="after.txt", content="kept\n"))
    expect(code.question).to_contain_text("after.txt")
    code.input.evaluate("input => input.dataset.old = 'yes'")
    code.command("Developer: Reload Webviews")
    expect(code.input).not_to_have_attribute("data-old", "yes")
    code.button("Allow").click()
    code.sees("Finished.")
    assert (code.sandbox.project / "after.txt").read_text() == "kept\n"


def test_a_killed_daemon_comes_back_with_the_chat(code):
    code.send("Remember 42.", tool("shell", command="touch never"))
    expect(code.question).to_be_visible()
    os.kill(code.sandbox.shared_pid(), signal.SIGKILL)
    expect(code.question).to_be_hidden()
    expect(code.panel.locator(".note.error")).to_be_visible()
    code.is_idle()
    code.send("Go on.", "Still here.")
    code.sees("Still here.")
    assert "Remember 42." in code.model.sent() and not (code.sandbox.project / "never").exists()


def test_the_page_can_load_nothing_from_outside(code):
    blocked = """(_, src) => new Promise((done) => {
        document.addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
        Object.assign(new Image(), { src });
    })"""
    assert code.input.evaluate(blocked, f"{code.model.url}/pixel.png") == "img-src"


def test_subagents_nest_and_a_process_can_be_stopped(code, tmp_path):
    start = tool("process", action="start", command="echo $$ >pid; exec sleep 60")
    code.send(
        "Go.",
        tool("subagent", task="Serve it."),
        tool("subagent", task="Deeper."),
        start,
        tool("python", code="import os\nos.getcwd()"),
        "B.",
        "A.",
        "Served.",
    )
    expect(code.panel.locator(".nested .nested .call")).to_contain_text("start echo")
    code.button("Allow").click()
    expect(code.question).to_contain_text("Run this code in Python")
    code.page.screenshot(path=tmp_path / "nested.png")
    code.button("Allow").click()
    code.sees("Served.")
    running = code.panel.get_by_role("list", name="Running in the background")
    running.get_by_role("button", name="Stop echo").click()
    expect(running).to_be_hidden()
    assert not is_running(int((code.sandbox.project / "pid").read_text()))


def test_grants_notes_prompts_and_the_export_are_within_reach(code, tmp_path):
    code.send("Remember my taste.", tool("memory", action="save", text="Tabs, please."), "Noted.")
    expect(code.question).to_be_visible()
    code.question.get_by_role("button", name="workspace").click()
    code.sees("Noted.")
    for title, words in (("Revoke Permissions", "changing the notes"), ("Forget Notes", "Tabs, please.")):
        code.command(f"Orca: {title}")
        code.picker.get_by_text(words).click()
        code.page.screenshot(path=tmp_path / f"{title}.png")
        code.picker.get_by_role("button", name="OK").click()
        listed = "grants" if "Revoke" in title else "memory"
        eventually(lambda listed=listed, words=words: words not in code.sandbox.command(listed).stdout)
    code.command("Orca: Reuse an Earlier Prompt")
    code.pick("Remember my taste.")
    expect(code.input).to_have_value("Remember my taste.")
    code.command("Orca: Export the Chat")
    expect(code.editor).to_contain_text("Noted.")


def test_a_plan_is_a_checklist_and_a_question_takes_a_choice_or_words(code):
    asking = tool("ask_user", question="Which one?", choices=["The first", "The second"])
    code.send(
        "Go.",
        tool("todo", items=[{"text": "Find it", "status": "completed"}, {"text": "Fix it", "status": "in_progress"}]),
        asking,
        asking,
    )
    code.button("Plan").click(), code.button("Plan: 1 of 2 done").click()
    expect(code.panel.get_by_role("list", name="Plan").get_by_role("listitem")).to_have_text(["Find it", "Fix it"])
    expect(code.button("The second")).to_be_enabled()
    code.input.press("Alt+2")
    eventually(lambda: "answered: The second" in code.model.sent())
    code.sees("Which one?")
    expect(code.panel.locator("[data-state=waiting]")).to_have_count(1)
    code.question.get_by_label("Your answer").fill("Neither")
    code.keys.press("Enter")
    code.sees("Finished.")
    assert "answered: Neither" in code.model.sent()
