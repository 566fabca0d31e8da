-- What the plugin asks git itself.
local M = {}

local WAIT_MS = 1000

--- Returns the lines that git prints, or none if it fails, is missing or takes too long.
---@param folder string
---@param arguments string[]
---@return string[]
local function ask(folder, arguments)
  local is_run, process = pcall(vim.system, { vim.fn.exepath("git"), "-C", folder, unpack(arguments) }, { text = true })
  local done = is_run and process:wait(WAIT_MS)
  return done and done.code == 0 and vim.split(done.stdout, "\n", { trimempty = true }) or {}
end

--- Returns the names of the local and the remote branches.
---@param folder string
---@return string[]
function M.branches(folder)
  return ask(folder, { "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/remotes" })
end

--- Returns the real path of the folder in which git keeps the commit message of this checkout, or nil.
---@param folder string
---@return string?
function M.own_folder(folder)
  local path = ask(folder, { "rev-parse", "--absolute-git-dir" })[1]
  return path and vim.uv.fs_realpath(path)
end

return M
