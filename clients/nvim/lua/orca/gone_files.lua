-- Tells the user's language servers of files that the agent has deleted or moved away, and of their return. Neovim may
-- watch no files for them, and a server takes a file for present as long as it has a buffer.
local compat = require("orca.compat")
local review = require("orca.review")
local servers = require("orca.servers")
local signals = require("orca.signals")

local api = vim.api
local M = {}

local CREATED, DELETED = 1, 3

---@type table<string, true> These are the URIs of the files that the servers know to be gone.
local gone = {}
--- This maps the URI of a gone file that is still in a window to the clients that its buffer had, and their stand-in.
---@type table<string, { buf: integer, clients: vim.lsp.Client[], stand_in: integer }>
local detached = {}
local STAND_IN = "orca-gone-file"

---@param buf? integer
---@return vim.lsp.Client[]
local function users_clients(buf)
  return vim.tbl_filter(function(client)
    return client.name ~= "orca" and client.name ~= STAND_IN
  end, vim.lsp.get_clients({ bufnr = buf }))
end

---@param changes lsp.FileEvent[]
local function announce(changes)
  for _, client in ipairs(#changes > 0 and users_clients() or {}) do
    compat.send(client, "notify", "workspace/didChangeWatchedFiles", { changes = changes })
  end
end

--- Starts a language server inside Neovim that offers nothing.
---@param dispatchers vim.lsp.rpc.Dispatchers
local function idle_server(dispatchers)
  local is_closing = false
  local function terminate()
    if not is_closing then
      is_closing = true
      dispatchers.on_exit(0, 0)
    end
  end
  return {
    request = function(method, _, answer)
      answer(nil, method == "initialize" and { capabilities = {} } or nil)
      return true, 1
    end,
    notify = function(method)
      if method == "exit" then
        terminate()
      end
      return true
    end,
    is_closing = function()
      return is_closing
    end,
    terminate = terminate,
  }
end

--- Takes a buffer away from the user's servers. An idle client stands in for them, since Neovim may never again send the
--- changes of a buffer that has been without clients.
---@param uri string
---@param buf integer
local function detach(uri, buf)
  local clients = users_clients(buf)
  local id = #clients > 0 and not detached[uri] and compat.start_client({ name = STAND_IN, cmd = idle_server })
  if id and vim.lsp.buf_attach_client(buf, id) then
    detached[uri] = { buf = buf, clients = clients, stand_in = id }
    for _, client in ipairs(clients) do
      vim.lsp.buf_detach_client(buf, client.id)
    end
  end
end

---@param uri string
local function attach_again(uri)
  local was = detached[uri]
  detached[uri] = nil
  for _, client in ipairs(was and api.nvim_buf_is_loaded(was.buf) and was.clients or {}) do
    vim.lsp.buf_attach_client(was.buf, client.id)
  end
  local stand_in = was and vim.lsp.get_client_by_id(was.stand_in)
  if stand_in then
    compat.send(stand_in, "notify", "exit")
  end
end

--- Unloads the buffer of a file that is gone, or detaches it if it is in a window. One with unsaved text stays as it is.
---@async
---@param uri string
local function release(uri)
  local buf = vim.fn.bufloaded(vim.uri_to_fname(uri)) == 1 and vim.uri_to_bufnr(uri)
  if not buf or vim.bo[buf].modified then
    return
  elseif #vim.fn.win_findbuf(buf) > 0 then
    pcall(review.refresh) -- which has the windows follow a moved file
    if api.nvim_buf_is_loaded(buf) and vim.uri_from_bufnr(buf) == uri then
      detach(uri, buf)
    end
  else
    pcall(vim.cmd.bunload, buf)
  end
end

--- Tells the servers that these files are gone.
---@async
---@param uris string[]
function M.report(uris)
  local changes = {}
  for _, uri in ipairs(#users_clients() > 0 and uris or {}) do
    release(uri)
    gone[uri] = true
    table.insert(changes, { uri = uri, type = DELETED })
  end
  announce(changes)
end

--- Tells the servers of the files that are back, as after an undo. Each is also loaded out of sight, since TypeScript's
--- server takes notice of nothing else.
function M.report_returns()
  local changes = {}
  for uri in pairs(gone) do
    if vim.uv.fs_stat(vim.uri_to_fname(uri)) then
      gone[uri] = nil
      table.insert(changes, { uri = uri, type = CREATED })
      attach_again(uri)
      servers.buffer(uri)
    end
  end
  announce(changes)
end

signals.on("reviewed", M.report_returns)
api.nvim_create_autocmd({ "BufWritePost", "BufEnter", "FocusGained" }, {
  group = api.nvim_create_augroup("orca.gone_files", {}),
  callback = vim.schedule_wrap(M.report_returns),
})

return M
