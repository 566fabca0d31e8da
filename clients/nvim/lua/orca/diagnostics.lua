-- Answers with what `vim.diagnostic` holds for a file, once its language servers have had their say.
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local task = require("orca.task")

local AFTER_CHANGE_MS = 1200
local AFTER_OPEN_MS = 2500
local QUIET_MS = 300

--- By buffer, when problems were last reported. Servers often clear them first, which says nothing yet.
---@type table<integer, integer>
local reported_at = {}

vim.api.nvim_create_autocmd("DiagnosticChanged", {
  group = vim.api.nvim_create_augroup("orca.diagnostics", {}),
  callback = function(event)
    reported_at[event.buf] = #event.data.diagnostics > 0 and vim.uv.now() or nil
  end,
})

--- Later typing does not make the wait longer.
---@async
---@param document orca.Document
local function settle(document)
  local since = document.changed_at or document.opened_at
  local latest = since + (document.changed_at and AFTER_CHANGE_MS or AFTER_OPEN_MS)
  local function is_settled()
    local at = reported_at[document.buf]
    return vim.uv.now() >= math.min(latest, at and at >= since and at + QUIET_MS or latest)
  end
  while #vim.lsp.get_clients({ bufnr = document.buf, _uninitialized = true }) > 0 and not is_settled() do
    task.sleep(50)
  end
end

daemon.handle("orca/editor/diagnostics", function(params)
  local document = documents.find(params.uri)
  if document then
    settle(document)
  end
  if not document or not vim.api.nvim_buf_is_loaded(document.buf) then
    return { diagnostics = vim.NIL }
  end
  local function on_wire(each)
    local start = { line = each.lnum, character = 0 }
    local range = { start = start, ["end"] = { line = each.end_lnum or each.lnum, character = 0 } }
    return { range = range, message = each.message, severity = each.severity, source = each.source }
  end
  return { diagnostics = vim.tbl_map(on_wire, vim.diagnostic.get(document.buf)) }
end)
