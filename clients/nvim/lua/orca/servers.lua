-- Passes the daemon's questions about names on to the user's own language servers.
local compat = require("orca.compat")
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local places = require("orca.places")
local task = require("orca.task")

local api = vim.api
local M = {}

local MAX_LOADED = 60
local START_MS = 10000

--- These buffers were loaded only so that servers see them. The oldest comes first.
---@type integer[]
local loaded = {}

local function unload_oldest()
  local buf = table.remove(loaded, 1)
  local is_ours = api.nvim_buf_is_loaded(buf) and not vim.bo[buf].buflisted and #vim.fn.win_findbuf(buf) == 0
  if is_ours and not vim.bo[buf].modified then
    pcall(api.nvim_buf_delete, buf, { unload = true })
  end
end

--- Returns the file's buffer, which is loaded out of sight if need be. Returns nil if it cannot be loaded.
---@param uri string
---@return integer?
function M.buffer(uri)
  local document = documents.find(uri)
  if document or not uri:find("^file:") or vim.fn.filereadable(vim.uri_to_fname(uri)) == 0 then
    return document and document.buf
  end
  local buf = vim.uri_to_bufnr(uri)
  if not (api.nvim_buf_is_loaded(buf) or places.has_swap_file(vim.uri_to_fname(uri))) then
    local was = vim.o.shortmess
    vim.opt.shortmess:append("AF") -- no question about a swap file
    pcall(vim.fn.bufload, buf)
    vim.o.shortmess = was
    table.insert(loaded, buf)
    if #loaded > MAX_LOADED then
      unload_oldest()
    end
  end
  return api.nvim_buf_is_loaded(buf) and buf or nil
end

--- Waits until the language clients of a buffer have started, and returns them.
---@async
---@param buf integer
---@param ms integer This is how long to wait at most.
---@return vim.lsp.Client[]
function M.clients(buf, ms)
  task.sleep(0) -- a server is attached only after the buffer has its file type
  local latest = vim.uv.now() + ms
  local function count(with_starting)
    return api.nvim_buf_is_loaded(buf) and #vim.lsp.get_clients({ bufnr = buf, _uninitialized = with_starting }) or 0
  end
  while count(true) > count(false) and vim.uv.now() < latest do
    task.sleep(20)
  end
  return vim.lsp.get_clients({ bufnr = buf })
end

--- Reloads the hidden buffers whose files have changed on disk. Neovim would do that only when they are shown.
function M.reload()
  for _, buf in ipairs(loaded) do
    if
      api.nvim_buf_is_loaded(buf)
      and not vim.bo[buf].modified
      and vim.fn.filereadable(api.nvim_buf_get_name(buf)) == 1
    then
      vim.cmd("silent! checktime " .. buf)
    end
  end
end

--- Has Neovim send the changes that it holds back, as it does before any notification.
function M.flush()
  for _, client in ipairs(vim.lsp.get_clients()) do
    if next(client.attached_buffers) then
      compat.send(client, "notify", "$/cancelRequest", { id = 0 })
    end
  end
end

daemon.handle("orca/editor/language", function(params)
  M.reload()
  local buf = M.buffer(params.uri)
  local client = vim.iter(buf and M.clients(buf, START_MS) or {}):find(function(each)
    return compat.offers(each, params.method, assert(buf))
  end)
  if not (buf and client) then
    return { isServed = false }
  end
  if params.method == "references" or params.method == "rename" then
    for _, related in ipairs(vim.tbl_map(M.buffer, params.related)) do
      M.clients(related, START_MS)
    end
  end
  M.flush()
  local asked = {
    textDocument = { uri = vim.uri_from_bufnr(buf) },
    position = { line = params.line, character = params.characters[client.offset_encoding] },
    context = params.method == "references" and { includeDeclaration = true } or nil,
    newName = params.method == "rename" and params.newName or nil,
  }
  local failure, result = task.await(function(resume)
    if not compat.send(client, "request", "textDocument/" .. params.method, asked, resume, buf) then
      resume({ message = "it has ended" })
    end
  end)
  if failure then
    return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.InternalError, failure.message)
  end
  return { isServed = true, result = result, encoding = client.offset_encoding }
end)

return M
