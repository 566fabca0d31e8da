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

---@return vim.lsp.Client[]
local function users_clients()
  return vim.tbl_filter(function(client)
    return client.name ~= "orca"
  end, vim.lsp.get_clients())
end

---@param changes lsp.FileEvent[]
local function announce(changes)
  for _, client in ipairs(#changes > 0 and users_clients() or {}) do
    compat.send(client, "notify", "workspace/didChangeWatchedFiles", { changes = changes })
  end
end

--- Unloads the buffer of a file that is gone, unless it is in a window or has unsaved text. To detach it would not do,
--- since Neovim may never again send the changes of a buffer that has been without clients.
---@async
---@param uri string
local function release(uri)
  local buf = vim.fn.bufloaded(vim.uri_to_fname(uri)) == 1 and vim.uri_to_bufnr(uri)
  if not buf or vim.bo[buf].modified then
    return
  elseif #vim.fn.win_findbuf(buf) > 0 then
    pcall(review.refresh) -- which has the windows follow a moved file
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
