"""These tests run Neovim with ruff and basedpyright as the user's own language servers."""

import re
from itertools import pairwise

import pytest

import editors
from support.daemon import eventually
from support.git import tree
from support.languages import PYTHON, RENAME, problems_told
from support.model_server import edit, tool

pytestmark = pytest.mark.editors

MESSAGES = "return vim.inspect(vim.tbl_map(function(each) return each.message end, vim.diagnostic.get()))"
SERVERS = """
    local folder = ...
    vim.api.nvim_create_autocmd("FileType", { pattern = "python", callback = function(event)
      for name, flag in pairs({ ruff = "server", ["basedpyright-langserver"] = "--stdio" }) do
        local config = { name = name, cmd = { folder .. "/" .. name, flag }, root_dir = vim.uv.cwd() }
        vim.lsp.start(config, { bufnr = event.buf })
      end
    end })
"""
# This is what Neovim keeps of a server's answer that arrives after the file's buffer has gone.
LATE_ANSWER = """
    local namespace = vim.lsp.diagnostic.get_namespace(vim.lsp.get_clients()[1].id, true)
    local problem = { lnum = 0, col = 0, source = "basedpyright", message = '"total" is unknown import symbol' }
    vim.diagnostic.set(namespace, vim.fn.bufadd(...), { problem })
"""


@pytest.fixture
def nvim(nvim, sandbox):
    PYTHON.write(sandbox)
    nvim.lua(SERVERS, str(editors.language_servers()[0]))
    nvim.ex(f"edit {PYTHON.report}")
    eventually(lambda: "not assignable" in nvim.lua("return vim.inspect(vim.diagnostic.get(0))"), 60)
    nvim.ex(f"edit {PYTHON.cart}")
    nvim.mode("edit")
    return nvim


@pytest.mark.timeout(180)
def test_a_type_error_is_told_every_time_and_a_broken_importer_too(nvim):
    # Each edit is a new one, since the daemon stops a model that repeats itself.
    texts = [PYTHON.good, *(text for n in range(20) for text in (f'"text {n}"', f"price * {n + 3}"))]
    toggles = [edit(PYTHON.shop, old, new) for old, new in pairwise(texts)]
    nvim.run(tool("read_file", path=PYTHON.shop), *toggles, edit(PYTHON.shop, " total(", " amount("))
    told = list(map(problems_told, nvim.model.requests[2:]))
    assert [[row.split(" ")[0] for row in each] for each in told[:-1]] == [[f"{PYTHON.shop}:2:"], []] * 20
    assert {row.split(":")[0] for row in told[-1]} == {PYTHON.cart, PYTHON.report} and "not assignable" not in str(
        told[-1]
    )


def test_a_rename_lands_in_unsaved_text_and_callers_without_a_buffer_are_checked(nvim, sandbox):
    nvim.keys("Gototal(7)<Esc>")
    before, typed = tree(sandbox.project), nvim.lines()
    nvim.run(tool("symbols", name="total"), RENAME)
    assert "4|total(7)" in nvim.model.sent() and "Renamed in 3 files" in nvim.model.sent()
    assert nvim.lines() == ["from shop import amount", "", 'print("🛒", amount(1))  # the total', "amount(7)"]
    assert "def amount" in (sandbox.project / PYTHON.shop).read_text() and "New problems" not in nvim.model.sent()
    nvim.ex("Orca undo all")
    eventually(lambda: nvim.lines() == typed and tree(sandbox.project) == before)

    nvim.ex(f"hide edit {PYTHON.shop}")
    nvim.mode("auto")
    for steps, problem in [
        ([tool("read_file", path=PYTHON.shop), edit(PYTHON.shop, " total(", " amount(")], '"total" is'),
        ([tool("shell", command=f"sed -i s/total/amount/ {PYTHON.shop}")], '"total" is'),
        ([tool("move_file", path=PYTHON.shop, to="store.py")], "could not be resolved"),
    ]:
        eventually(lambda: not re.search("total|amount|resolved", nvim.lua(MESSAGES)))  # from halfway through an undo
        nvim.ex(f"bwipeout! {PYTHON.cart} {PYTHON.report}")
        nvim.run(*steps)
        told = problems_told(nvim.model.requests[-1])
        assert [row.split(":")[0] for row in told if problem in row] == [PYTHON.cart, PYTHON.report], told
        count = len(nvim.notices())
        nvim.ex("Orca undo all")
        eventually(lambda count=count: nvim.notices()[count:] and nvim.status() == "")


def test_a_problem_that_neovim_kept_of_a_closed_file_does_not_hide_a_new_one(nvim):
    nvim.ex(f"edit {PYTHON.shop} | bwipeout! {PYTHON.cart}")
    nvim.lua(LATE_ANSWER, PYTHON.cart)
    nvim.run(tool("read_file", path=PYTHON.shop), edit(PYTHON.shop, " total(", " amount("))
    assert any(row.startswith(PYTHON.cart) for row in problems_told(nvim.model.requests[-1]))


def test_the_importers_of_a_deleted_file_are_checked_while_it_is_in_a_window(nvim):
    clients = "return vim.iter(vim.lsp.get_clients({ bufnr = 0 })):map(function(each) return each.name end):totable()"
    nvim.ex(f"edit {PYTHON.shop}")
    nvim.mode("auto")
    eventually(lambda: len(nvim.lua(clients)) == 2)
    nvim.run(tool("delete_file", path=PYTHON.shop))
    told = problems_told(nvim.model.requests[-1])
    # The server may take the module for empty before it finds it gone, so the wording of the problems varies.
    assert {row.split(":")[0] for row in told if ": error: " in row} == {PYTHON.cart, PYTHON.report}, told
    nvim.keys("ox<Esc>u")
    nvim.ex("Orca undo all")
    eventually(lambda: sorted(nvim.lua(clients)) == ["basedpyright-langserver", "ruff"])
    eventually(lambda: "resolved" not in nvim.lua(MESSAGES))
    nvim.keys("Gounheard_of<Esc>")
    eventually(lambda: '"unheard_of" is not defined' in nvim.lua(MESSAGES))
