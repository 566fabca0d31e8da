"""The panel's page alone."""

import random

import pytest

import editors

pytestmark = pytest.mark.editors

DOCUMENT = """# Title\r
Some *text* with `a/b.py:3`,
and more.

1. one

2. two
   - nested

| a | b |
|---|--:|
| 1 | 2 |

```js
const a = 1;

// ```
```
> quote
lazy

Heading
-------
    indented

    code
"""


@pytest.fixture
def page(chromium):
    made = chromium.new_page()
    made.goto((editors.ROOT / "vscode-extension/webview/standalone.html").as_uri())
    yield made
    made.close()


def show(page, *events):
    page.evaluate("events => events.forEach((event) => tell({ type: 'events', events: [event] }))", events)


def test_streaming_draws_what_the_whole_text_does_wherever_it_is_cut(page):
    show(page, {"type": "assistant", "text": DOCUMENT})
    whole = page.locator(".markdown").inner_html()
    assert "<table>" in whole
    chance = random.Random(1)
    for count in (3, 10, 30, 80, len(DOCUMENT)):
        cuts = sorted(chance.sample(range(len(DOCUMENT)), count))
        parts = [DOCUMENT[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        show(page, *({"type": "assistant_delta", "text": part} for part in parts))
        assert page.locator(".markdown").last.inner_html() == whole
        show(page, {"type": "assistant", "text": DOCUMENT})


def test_text_stays_text(page):
    text = "<img src=x onerror=alert(1)> <b>b</b> ![i](http://127.0.0.1/i.png) [c](command:a.b) [j](javascript:f())"
    show(
        page,
        {"type": "user", "text": text, "attachments": []},
        {"type": "assistant", "text": text},
        {"type": "tool_call", "callId": "1", "name": text, "arguments": {}, "verb": text, "summary": text},
        {"type": "tool_result", "callId": "1", "name": text, "output": text, "isError": True},
        {"type": "notice", "level": "info", "message": text},
    )
    assert page.locator("main :is(img, b)").count() == 0
    assert [link.get_attribute("href") for link in page.locator("main a").all()] == ["http://127.0.0.1/i.png"]
    assert page.locator("main").text_content().count("<b>b</b>") >= 5


def test_a_retry_drops_the_partial_answer(page):
    retry = {"type": "retry", "attempt": 1, "delaySeconds": 1, "message": "Cut off."}
    show(page, {"type": "assistant_delta", "text": "Half"}, retry, {"type": "assistant_delta", "text": "Whole"})
    assert page.locator(".markdown").all_text_contents() == ["Whole"]
