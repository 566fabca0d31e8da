"""These tests check in each theme and at each width that nothing overflows, and that axe finds nothing serious."""

import json

import pytest
from playwright.sync_api import expect

import editors
from support.model_server import Http, edit, tool
from support.workbench import SETTINGS, WELCOME

from .steps import finish, shell

pytestmark = [pytest.mark.editors, pytest.mark.timeout(300)]

THEMES = {
    "Dark Modern": "vscode-dark",
    "Light Modern": "vscode-light",
    "Default High Contrast": "vscode-high-contrast",
    "Default High Contrast Light": "vscode-high-contrast-light",
}
ANSWER = "Fixed `src/cart.py:2`:\n\n- [x] the total\n- [ ] the tax\n\n```python\nreturn sum(prices)  # all\n```"
OVERFLOWING = """() => [...document.querySelectorAll("button, input, textarea, .note, .chip")]
    .filter(each => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1)
    .map(each => each.outerHTML.slice(0, 120))"""
FINDINGS = """async () => (await axe.run()).violations.filter(each => /serious|critical/.test(each.impact))
    .flatMap(each => each.nodes.map(node => `${each.id}: ${node.html.slice(0, 120)} ${node.any[0]?.message}`))"""


def set_theme(code, theme):
    code.sandbox.write(".vscode/settings.json", json.dumps({"workbench.colorTheme": theme}))
    expect(code.panel.locator("body")).to_contain_class(THEMES[theme])


def set_width(code, width):
    box = code.page.locator(".part.sidebar").bounding_box()
    code.page.mouse.move(box["x"] + box["width"], 400)
    code.page.mouse.down()
    code.page.mouse.move(box["x"] + width, 400, steps=3)
    code.page.mouse.up()
    code.page.wait_for_timeout(300)


def faults(code, folder, state):
    """Returns the faults of the panel in each theme and at each width, and saves a picture of each in `folder`."""
    body, found = code.panel.locator("body"), []
    body.evaluate(f"() => {{ {(editors.ROOT / 'vscode-extension/node_modules/axe-core/axe.min.js').read_text()} }}")
    for theme in THEMES:
        set_theme(code, theme)
        for width in 175, 600, 300:
            set_width(code, width)
            code.page.locator(".part.sidebar").screenshot(path=folder / f"{state} {theme} {width}.png")
            found += [(state, theme, width, each) for each in body.evaluate(OVERFLOWING)]
        # The panel is transparent, and axe cannot see through its frame.
        behind = code.page.locator(".part.sidebar").evaluate("part => getComputedStyle(part).backgroundColor")
        body.evaluate("(body, colour) => { body.style.backgroundColor = colour }", behind)
        found += [(state, theme, each) for each in body.evaluate(FINDINGS)]
        body.evaluate("body => { body.style.backgroundColor = '' }")
    assert state == "question" or code.input.bounding_box()["width"] > 250
    return found


def test_each_state_fits_and_can_be_read(code, tmp_path):
    found = faults(code, tmp_path, "welcome")
    code.sandbox.write("src/cart.py", "def total(prices):\n    return sum(prices[1:])\n")
    code.mode("Edit")
    reads = [tool("read_file", path="src/cart.py"), tool("grep", pattern="total")]
    plan = tool("todo", items=[{"text": "Mend it", "status": "completed"}, {"text": "Test it", "status": "pending"}])
    commands = [tool("shell", command=each) for each in ("rm -r build", "python -m pytest -q tests/test_cart.py")]
    mend = edit("src/cart.py", "prices[1:]", "prices")
    code.send("The total is wrong.", reads, plan, mend, *commands, ANSWER, Http(b"No credit is left.", 402))
    code.button("Deny").click()
    expect(code.question).to_contain_text("pytest")
    expect(code.button("Allow")).to_be_enabled()
    found += faults(code, tmp_path, "question")
    code.button("Deny").click()
    code.sees("the tax")
    code.send("And the tax?")
    expect(code.button("Retry")).to_be_visible()
    found += faults(code, tmp_path, "answer")
    set_theme(code, SETTINGS["workbench.colorTheme"])
    code.sandbox.write(".vscode/settings.json", "{}")
    assert not found, "\n".join(map(str, found))


def test_a_question_can_be_read_on_a_laptop_with_every_list_in_use(code, tmp_path, request):
    code.page.set_viewport_size({"width": 1366, "height": 768})
    request.addfinalizer(lambda: code.page.set_viewport_size({"width": 1280, "height": 800}))
    code.mode("Auto")
    finish(
        code,
        "A chat with a title that is far too long for its row.",
        tool("write_file", path="other.py", content="1\n"),
    )
    code.command("Orca: New Chat")
    code.sees(WELCOME)
    plan = tool("todo", items=[{"text": f"Step {k}", "status": "pending" if k else "in_progress"} for k in range(6)])
    files = [tool("write_file", path=f"made/file{k}.py", content="x = 1\n") for k in range(5)]
    serve = tool("process", action="start", command="sleep 600")
    note = tool("comment", path="made/file0.py", line=1, text="Name it.")
    finish(code, "Build it.", plan, files, shell("sleep 0.1; echo 1 > unsure.txt"), note, serve)
    code.page.screenshot(path=tmp_path / "lists.png")
    code.mode("Ask First")
    code.send("More.", tool("write_file", path="long.py", content="".join(f"line_{k} = {k}\n" for k in range(60))))
    expect(code.button("Allow")).to_be_enabled()
    code.send("Afterwards.", key="Alt+Enter")
    expect(code.panel.get_by_role("list", name="Waiting to be sent")).to_be_visible()
    code.page.screenshot(path=tmp_path / "question.png")
    assert code.question.locator(".shown").bounding_box()["height"] > 200
    for each in code.button("Deny"), code.input:
        expect(each).to_be_in_viewport(ratio=1)
    code.panel.get_by_role("button", name="6 files changed · 1 comment · Plan · 1 running · 1 other chat").click()
    assert code.question.locator(".shown").bounding_box()["height"] > 100
    code.page.screenshot(path=tmp_path / "unfolded.png")
    code.page.set_viewport_size({"width": 1366, "height": 330})  # as low as the bottom panel
    expect(code.input).to_be_in_viewport(ratio=0.5)
    assert code.question.bounding_box()["height"] > 140
    code.page.set_viewport_size({"width": 1366, "height": 768})
    code.button("Stop sleep 600").click(), code.button("Stop (Escape)").click()
    code.is_idle()
