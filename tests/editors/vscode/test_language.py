"""These tests use the TypeScript server that comes with VS Code."""

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.languages import RENAME, TYPESCRIPT, problems_told
from support.model_server import edit, tool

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
    code.send("Go.", *TYPESCRIPT.toggles(20), edit(TYPESCRIPT.shop, " total(", " amount("))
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
