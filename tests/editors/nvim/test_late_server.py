"""These tests use a language server that reports on a patch when only the patch's first file has changed, and then
falls silent.
"""

import pytest

from support.languages import problems_told
from support.model_server import edit, tool

pytestmark = pytest.mark.editors

SERVER = """
    local function server(editor)
      return {
        request = function(method, _, answer)
          vim.schedule(function()
            answer(nil, method == "initialize" and { capabilities = { textDocumentSync = 1 } } or nil)
          end)
          return true, 1
        end,
        notify = function(method, params)
          if method == "textDocument/didChange" then
            local top = { line = 0, character = 0 }
            local problem = { range = { start = top, ["end"] = top }, message = "b.txt lacks it", severity = 1 }
            local report = { uri = params.textDocument.uri:gsub("b.txt$", "a.txt"), diagnostics = { problem } }
            editor.notification("textDocument/publishDiagnostics", report)
            if vim.endswith(params.textDocument.uri, "b.txt") then
              -- The report has to be older than this change, and the loop's clock may not have moved since.
              vim.uv.sleep(20)
              vim.uv.update_time()
            end
          end
          return true
        end,
        is_closing = function() return false end,
        terminate = function() end,
      }
    end
    vim.api.nvim_create_autocmd("BufReadPost", { pattern = "*.txt", callback = function(event)
      local config = { name = "late", cmd = server, root_dir = vim.uv.cwd(), flags = { debounce_text_changes = 0 } }
      vim.lsp.start(config, { bufnr = event.buf })
    end })
"""
PATCH = "".join(f"*** Update File: {name}\n@@\n-old\n+new\n" for name in ("a.txt", "b.txt"))


def test_a_problem_from_the_middle_of_a_patch_is_told_only_if_it_lasts(nvim):
    nvim.lua(SERVER)
    nvim.open("a.txt", "old\n"), nvim.open("b.txt", "old\n")
    nvim.mode("edit")
    reads = [tool("read_file", path=name) for name in ("a.txt", "b.txt")]
    patch = tool("apply_patch", input=f"*** Begin Patch\n{PATCH}*** End Patch")
    nvim.run(reads, patch, edit("a.txt", "new", "newer"))
    after_patch, after_edit = map(problems_told, nvim.model.requests[-2:])
    assert after_patch == [] and "lacks it" in str(after_edit)
