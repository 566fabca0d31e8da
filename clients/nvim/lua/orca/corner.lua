-- Where a floating window can stand without covering the line that the user is in.
local M = {}

local COLUMNS = 80
local BORDER_ROWS = 2

--- Returns the place of a floating window, for `nvim_open_win`, and how many rows the window may have.
---@return vim.api.keyset.win_config, integer
function M.place()
  local row, last = vim.fn.win_screenpos(0)[1] + vim.fn.winline() - 1, vim.o.lines - vim.o.cmdheight - 1
  local is_above = row > last / 2
  local place = {
    relative = "editor",
    anchor = is_above and "NE" or "SE",
    row = is_above and 0 or last,
    col = vim.o.columns,
    width = math.min(COLUMNS, vim.o.columns - 2),
    height = 2,
    border = "rounded",
  }
  return place, math.max(3, (is_above and row - 1 or last - row) - BORDER_ROWS - 1)
end

return M
