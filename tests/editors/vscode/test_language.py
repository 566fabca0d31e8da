"""These tests use the TypeScript server that comes with VS Code."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.languages import RENAME, TYPESCRIPT, problems_told
from support.model_server import edit, tool

from .steps import finish, shell

pytestmark = pytest.mark.editors


@pytest.fixture
def code(code):
    TYPESCRIPT.write(code.sandbox)
    code.open(TYPESCRIPT.report, TYPESCRIPT.files[TYPESCRIPT.report])
    expect(code.editor.locator(".squiggly-error")).to_have_count(1, timeout=60_000)
    code.open(TYPESCRIPT.cart, TYPESCRIPT.files[TYPESCRIPT.cart])
    code.mode("Edit")
    return code


@pytest.mark.timeout(180)
def test_a_type_error_is_told_every_time_and_a_broken_importer_too(code):
    # Each edit differs from the others, since a model that repeats itself is stopped.
    texts = [TYPESCRIPT.good, *(text for number in range(20) for text in (f'"text {number}"', f"price + {number}"))]
    toggles = [edit(TYPESCRIPT.shop, old, new) for old, new in pairwise(texts)]
    code.send("Go.", tool("read_file", path=TYPESCRIPT.shop), *toggles, edit(TYPESCRIPT.shop, " total(", " amount("))
    eventually(lambda: len(code.model.requests) == 43, 120)
    told = list(map(problems_told, code.model.requests[2:]))
    assert [[row.split(" ")[0] for row in each] for each in told[:-1]] == [[f"{TYPESCRIPT.shop}:2:"], []] * 20
    assert {row.split(":")[0] for row in told[-1]} == {TYPESCRIPT.cart, TYPESCRIPT.report}
    assert "not assignable" not in str(told[-1])


def test_a_rename_with_an_unsaved_file_lands_and_is_undone(code):
    shop = code.sandbox.project / TYPESCRIPT.shop
    code.keys.press("Escape")
    code.editor.click()
    code.keys.press("Control+End")
    code.keys.insert_text("total(7);")
    typed = eventually(lambda: "total(7)" in (text := code.text()) and text)
    code.send("Go.", tool("symbols", name="total"), RENAME)
    code.sees("Finished.")
    assert "4|total(7);" in code.model.sent() and "Renamed in 3 files" in code.model.sent()
    assert "amount(7)" in code.text() and "amount" in shop.read_text() and "New problems" not in code.model.sent()
    code.button("Undo all changes").click()
    eventually(lambda: code.text() == typed and shop.read_text() == TYPESCRIPT.files[TYPESCRIPT.shop])


def test_a_caller_without_a_tab_is_told_in_the_turn_that_breaks_it(code):
    for name in "edited", "rewritten", "moved", "removed":
        code.sandbox.write(f"parts/{name}.ts", f"export function {name}Part(): void {{}}\n")
        code.sandbox.write(f"parts/{name}_user.ts", f'import {{ {name}Part }} from "./{name}";\n\n{name}Part();\n')
    code.mode("Auto")
    broken = [
        (tool("read_file", path="parts/edited.ts"), None),
        (edit("parts/edited.ts", "editedPart", "other"), "edited"),
        (shell("sed -i s/rewrittenPart/other/ parts/rewritten.ts"), "rewritten"),
        (shell("sed -i s/other/rewrittenPart/ parts/rewritten.ts"), None),
        (shell("sed -i s/rewrittenPart/again/ parts/rewritten.ts"), "rewritten"),  # VS Code holds both files by now
        (tool("move_file", source="parts/moved.ts", destination="parts/went.ts"), "moved"),
        (tool("move_file", source="parts/went.ts", destination="parts/moved.ts"), None),
        (shell("rm parts/removed.ts"), "removed"),
        (shell("rm parts/moved.ts"), "moved"),
    ]
    finish(code, "Break them.", *(step for step, _ in broken))
    told = [{row.split(":")[0] for row in problems_told(each)} for each in code.model.requests[1:]]
    assert told == [{f"parts/{name}_user.ts"} if name else set() for _, name in broken]
    expect(code.page.locator(".tabs-container .tab", has_text="_user")).to_have_count(0)
