-- Knows when the user began the command that is running. A question that has come since was hidden by the command line.
local api = vim.api
local M = {}

---@type integer?
local begun_at
local group = api.nvim_create_augroup("orca.command_line", {})

api.nvim_create_autocmd("CmdlineEnter", {
  group = group,
  pattern = ":",
  callback = function()
    begun_at = vim.uv.now()
  end,
})
api.nvim_create_autocmd("CmdlineLeave", {
  group = group,
  pattern = ":",
  callback = function()
    local left = begun_at
    vim.schedule(function() -- the command has begun by then
      begun_at = begun_at ~= left and begun_at or nil
    end)
  end,
})

--- Returns how long ago the user began to type the command that is running, or nil if they have not typed it.
---@return number?
function M.typing_seconds()
  return begun_at and (vim.uv.now() - begun_at) / 1000
end

return M
