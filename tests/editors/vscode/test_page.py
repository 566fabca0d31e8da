"""These tests load the panel's page in a browser, without VS Code or a daemon."""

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


def test_a_name_keeps_its_underscores(page):
    show(page, {"type": "assistant", "text": "See pkg/__init__.py, **not** __main__."})
    assert page.locator(".markdown").all_text_contents() == ["See pkg/__init__.py, not __main__."]


def test_a_retry_drops_the_partial_answer(page):
    retry = {"type": "retry", "attempt": 1, "delaySeconds": 1, "message": "Cut off."}
    show(page, {"type": "assistant_delta", "text": "Half"}, retry, {"type": "assistant_delta", "text": "Whole"})
    assert page.locator(".markdown").all_text_contents() == ["Whole"]


def call(number, kind, summary, **result):
    common = {"callId": str(number), "name": kind}
    begun = {"type": "tool_call", "arguments": {}, "verb": kind, "kind": kind, "summary": summary, **common}
    return begun, {"type": "tool_result", "output": "", "isError": False, **common, **result}


def test_retries_are_one_line_which_goes_when_they_succeed(page):
    show(page, *({"type": "retry", "attempt": n, "delaySeconds": 2, "message": "Busy."} for n in (1, 2, 3)))
    assert page.locator(".note.sync").all_text_contents() == ["Busy. Retry 3 in 2 s."]
    show(page, {"type": "assistant_delta", "text": "There."})
    assert page.locator(".note.sync").count() == 0


def test_reads_in_a_row_are_one_row(page):
    silent = {"type": "assistant", "text": ""}
    show(page, *call(1, "read", "a.py"), silent, *call(2, "search", "x"), *call(3, "read", "b.py", isError=True))
    show(page, *call(4, "edit", "a.py"), *call(5, "read", "c.py"))
    rows = page.locator(".row:visible").all_text_contents()
    assert len(rows) == 3 and rows[0] == "2 reads, 1 searcha.py, x, b.py1 failed"


def test_a_diff_marks_the_words_that_differ_and_an_error_keeps_its_lines(page):
    diff = "@@ -1,3 +1,3 @@\n-total = sum(a, b)\n-x\n+total = max(a, b)\n+y\n same\n"
    show(page, *call(1, "edit", "a.py", display={"diff": diff}), *call(2, "edit", "b.py", isError=True, output="1\n2"))
    assert page.locator("mark").all_text_contents() == ["sum", "max"]
    assert page.locator(".why").inner_text() == "1\n2"


def test_tasks_line_breaks_and_names_of_products_read_as_meant(page):
    text = "- [x] one\n- [ ] two\n\n| a |\n|---|\n| b<br>c |\n\n`Node.js` runs `app.js`.\n\n```py\n1\n```"
    show(page, {"type": "assistant", "text": text})
    assert [each.get_attribute("aria-label") for each in page.locator(".task").all()] == ["Done", "To do"]
    assert page.locator("li").all_text_contents() == ["one", "two"] and page.locator("td").inner_text() == "b\nc"
    assert page.locator("a").all_text_contents() == ["app.js"] and page.locator(".code .bar").inner_text() == "py"


def test_an_error_keeps_its_buttons_below_a_notice(page):
    show(page, {"type": "error", "message": "No credit."}, {"type": "notice", "level": "info", "message": "Help."})
    assert page.get_by_role("button", name="Retry").count() == 1
