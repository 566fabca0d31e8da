"""This benchmark measures what one streamed delta costs the VS Code panel, layout included, in an empty chat and late
in a long chat. It also measures how long the long chat takes to draw when it is reopened.
"""

import shutil
import statistics
from pathlib import Path

from _rig import report
from playwright.sync_api import Browser, sync_playwright

PAGE = Path(__file__).parents[1] / "vscode-extension/webview/standalone.html"
MESSAGES = 2000
ROUNDS = 7
PARAGRAPH = "The **parser** in `src/parse.py` reads one line at a time.\n\n```python\nx = parse(line)\n```\n\n"
STREAM = """async ([history, words]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const asked = performance.now();
    tell({ type: "reset", events: history, usage: { inputTokens: 0, cachedTokens: 0, outputTokens: 0 } });
    await frame();
    await frame();
    const drawn = performance.now() - asked;
    for (let k = 0; k < 10; k++) await frame();
    const start = performance.now();
    for (const text of words) {
        tell({ type: "events", events: [{ type: "assistant_delta", text }] });
        document.querySelector("main").scrollHeight;
    }
    return [(performance.now() - start) / words.length, drawn];
}"""


def measure(browser: Browser, messages: int) -> tuple[float, float]:
    """Returns the milliseconds for one delta, and for drawing the whole chat, in a chat of `messages` messages."""
    turn = [
        {"type": "user", "text": "Explain the parser.", "attachments": []},
        {"type": "assistant", "text": PARAGRAPH * 2},
    ]
    page = browser.new_page(viewport={"width": 400, "height": 800})
    page.goto(PAGE.as_uri())
    words = [f"{word} " for word in (PARAGRAPH * 50).split(" ")]  # 300 lines
    delta, drawing = page.evaluate(STREAM, [turn * (messages // 2), words])
    page.close()
    return delta, drawing


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        rounds = [(measure(chromium, 0)[0], *measure(chromium, MESSAGES)) for _ in range(ROUNDS)]
    empty, late, reopen = map(statistics.median, zip(*rounds, strict=True))
    report({"delta_empty_ms": empty, "delta_late_ms": late, "late_over_empty": late / empty, "reopen_ms": reopen})
