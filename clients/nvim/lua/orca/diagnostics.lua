-- Answers with the problems of all files, once every language server of the changed ones has had its say.
local compat = require("orca.compat")
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local gone_files = require("orca.gone_files")
local places = require("orca.places")
local servers = require("orca.servers")
local task = require("orca.task")

local api = vim.api

local WAIT_MS = 2900
--- This is how long to wait for a server that may publish nothing when nothing is wrong.
local SILENCE_MS = 1200
local QUIET_MS = 120
local POLL_MS = 10
local MAX_PULLED = 30
local MAX_FAILURES = 3
local CANCELLED = { -32800, -32801, -32802 }
local PUBLISH = "textDocument/publishDiagnostics"

--- This records for each client when it last published at all and for each file, and whether it has ever published an
--- empty list twice in a row.
---@type table<integer, { at: integer, by_uri: table<string, integer>, is_empty: table<string, boolean>, always: boolean }>
local heard = {}
---@type table<integer, table[]> This maps each buffer to its problems in the last answer to the daemon.
local answered = {}

---@param client vim.lsp.Client
local function listen(client)
  if heard[client.id] then
    return
  end
  local log, theirs = { at = 0, by_uri = {}, is_empty = {}, always = false }, client.handlers[PUBLISH]
  heard[client.id] = log
  client.handlers[PUBLISH] = function(failure, result, ...)
    local path = vim.uri_to_fname(result.uri)
    local buf = vim.fn.bufexists(path) == 1 and vim.uri_to_bufnr(result.uri)
    if buf and (type(result.version) ~= "number" or result.version == vim.lsp.util.buf_versions[buf]) then
      log.at, log.by_uri[path] = vim.uv.now(), vim.uv.now()
      log.always = log.always or (log.is_empty[path] == true and #result.diagnostics == 0)
      log.is_empty[path] = #result.diagnostics == 0
    end
    return (theirs or vim.lsp.handlers[PUBLISH])(failure, result, ...)
  end
end

local started_at = vim.uv.now()
vim.tbl_map(listen, vim.lsp.get_clients())
api.nvim_create_autocmd("LspAttach", {
  group = api.nvim_create_augroup("orca.diagnostics", {}),
  callback = function(event)
    listen(assert(vim.lsp.get_client_by_id(event.data.client_id)))
  end,
})

---@param document orca.Document
---@return integer
local function changed_at(document)
  return math.max(document.changed_at or (document.is_new and document.opened_at) or 0, document.upset_at or 0)
end

--- Returns whether the client published problems for the document's current text before another file changed, so that
--- the other change may have fixed them.
---@param client vim.lsp.Client
---@param document orca.Document
---@param last_change integer This is the time of the latest change to any file that the daemon asked about.
---@return boolean
local function may_be_mended(client, document, last_change)
  local log, path = heard[client.id], api.nvim_buf_get_name(document.buf)
  local at = log.by_uri[path]
  return at ~= nil and at >= changed_at(document) and at < last_change and not log.is_empty[path]
end

---@param client vim.lsp.Client
---@param document orca.Document
---@param last_change integer
---@return boolean
local function has_spoken(client, document, last_change)
  local log, now = heard[client.id], vim.uv.now()
  local since, at = changed_at(document), log.by_uri[api.nvim_buf_get_name(document.buf)]
  if may_be_mended(client, document, last_change) then
    return now >= last_change + SILENCE_MS
  elseif at and at >= since then
    return now >= log.at + QUIET_MS -- the files that depend on it come a moment later
  end
  return since <= started_at or now >= since + ((log.always or not at) and WAIT_MS or SILENCE_MS)
end

---@type integer?
local requester

--- Returns a hidden buffer to send requests from. Neovim cancels a buffer's requests when it sends its own, and a
--- server may answer a cancelled request with no problems.
---@return integer
local function own_buffer()
  requester = requester and api.nvim_buf_is_valid(requester) and requester or api.nvim_create_buf(false, true)
  return requester
end

--- Requests the diagnostics of `bufs` from each server that offers them. Returns the lists that have arrived so far, by
--- buffer and client, and a function that says whether all have arrived.
--- That function also asks again where a server has dropped a request.
---@param bufs integer[]
---@return table<integer, table<integer, table[]>>, fun(): boolean
local function pull(bufs)
  local found, waiting = {}, {}
  for _, buf in ipairs(bufs) do
    found[buf] = {}
    for _, client in ipairs(vim.lsp.get_clients({ bufnr = buf })) do
      table.insert(
        waiting,
        compat.offers(client, "diagnostic", buf) and { buf = buf, client = client, failures = 0 } or nil
      )
    end
  end
  local function is_in(each)
    local open = each.client.requests[each.id or -1]
    if found[each.buf][each.client.id] or each.failures > MAX_FAILURES or not api.nvim_buf_is_loaded(each.buf) then
      return true
    elseif not open or open.type == "cancel" then
      local function take(failure, result)
        each.failures = each.failures + (failure and vim.list_contains(CANCELLED, failure.code) and 0 or 1)
        found[each.buf][each.client.id] = type(result) == "table" and result.items or found[each.buf][each.client.id]
      end
      local params = { textDocument = { uri = vim.uri_from_bufnr(each.buf) } }
      each.id = select(2, compat.send(each.client, "request", "textDocument/diagnostic", params, take, own_buffer()))
    end
    return false
  end
  return found, function()
    return #vim.tbl_filter(is_in, waiting) == #waiting
  end
end

--- Returns the buffer's problems: those in `pulled`, and all that Neovim holds from other sources.
---@param buf integer
---@param pulled table<integer, table[]>
---@return table[]
local function problems(buf, pulled)
  local found, spaces = {}, vim.diagnostic.get_namespaces()
  local function add(line, column, each)
    local place = { line = line, character = column }
    local source = type(each.source) == "string" and each.source or nil
    table.insert(
      found,
      { range = { start = place, ["end"] = place }, message = each.message, severity = each.severity, source = source }
    )
  end
  for _, items in pairs(pulled) do
    for _, each in ipairs(items) do
      add(each.range.start.line, each.range.start.character, each)
    end
  end
  for _, each in ipairs(vim.diagnostic.get(buf)) do
    local client = tonumber((spaces[each.namespace] or { name = "" }).name:match("lsp%..-%.(%d+)%."))
    -- Neovim's own pull may be of an older text. It never pulls again for a buffer that is not loaded.
    if not (client and (pulled[client] or not api.nvim_buf_is_loaded(buf))) then
      add(each.lnum, each.col, each)
    end
  end
  return found
end

daemon.handle("orca/editor/problems", function(params)
  local gone = params.gone or {}
  servers.reload()
  gone_files.report_returns()
  gone_files.report(gone)
  local gone_at = #gone > 0 and vim.uv.now() or nil
  local latest, bufs, unserved, awaited = vim.uv.now() + WAIT_MS, {}, {}, {}
  for _, uri in ipairs(params.uris) do
    local was_open = documents.find(uri) ~= nil
    local buf = servers.buffer(uri)
    local clients, document = buf and servers.clients(buf, latest - vim.uv.now()) or {}, buf and documents.sync(buf)
    table.insert(#clients > 0 and bufs or unserved, #clients > 0 and buf or uri)
    if document and not was_open then
      document.is_new = true
    end
    if document and gone_at then
      document.upset_at = gone_at
    end
    for _, client in ipairs(document and clients or {}) do
      listen(client)
      table.insert(awaited, { client, document })
    end
  end
  servers.flush()
  local in_use = vim.tbl_filter(function(buf)
    return not vim.list_contains(bufs, buf) and #vim.lsp.get_clients({ bufnr = buf }) > 0
  end, api.nvim_list_bufs())
  local pulled, is_in = pull(vim.list_extend(bufs, in_use, math.max(1, #in_use - MAX_PULLED)))
  local last_change = vim.iter(awaited):fold(0, function(last, each)
    return math.max(last, changed_at(each[2]))
  end)
  local function is_settled(each)
    return not api.nvim_buf_is_loaded(each[2].buf)
      or compat.offers(each[1], "diagnostic", each[2].buf)
      or has_spoken(each[1], each[2], last_change)
  end
  local function is_current(each)
    return not api.nvim_buf_is_loaded(each[2].buf) or not may_be_mended(each[1], each[2], last_change)
  end
  while vim.uv.now() < latest and not (is_in() and vim.iter(awaited):all(is_settled)) do
    task.sleep(POLL_MS)
  end
  -- Where a server is late, what Neovim holds may be from between the changes of two files. The next look has the rest.
  local is_halfway = #params.uris > 1 and not (is_in() and vim.iter(awaited):all(is_current))
  local files, before = {}, answered
  answered = {}
  for _, buf in ipairs(api.nvim_list_bufs()) do
    local uri = api.nvim_buf_is_loaded(buf) and places.uri(buf) or vim.bo[buf].buftype == "" and vim.uri_from_bufnr(buf)
    local found = is_halfway and before[buf] or problems(buf, pulled[buf] or {})
    answered[buf] = found
    local is_complete = pulled[buf] and is_in() or not pulled[buf] and api.nvim_buf_is_loaded(buf)
    table.insert(files, uri and (#found > 0 or is_complete) and { uri = uri, diagnostics = found } or nil)
  end
  return { files = files, unserved = unserved }
end)
