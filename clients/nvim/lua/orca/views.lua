-- Keeps the cursor's line at its height on the screen while virtual lines come and go above it.
local api = vim.api
local M = {}

--- Returns how many rows of the current window lie between the start of line `top` and the start of the cursor's line.
---@param top integer
---@return integer
local function rows_from(top)
  local span = { start_row = top - 1, start_vcol = 0, end_row = vim.fn.line(".") - 1, end_vcol = 0 }
  return api.nvim_win_text_height(0, span).all
end

--- Returns the line itself, or the first line of the closed fold that it is in.
---@param line integer
---@return integer
local function shown_as(line)
  return vim.fn.foldclosed(line) == -1 and line or vim.fn.foldclosed(line)
end

--- Runs `draw`, and then scrolls the current window so that the cursor is as high as before, as far as that can be.
---@param draw function
function M.hold_cursor(draw)
  local view = vim.fn.winsaveview()
  local wanted = rows_from(view.topline) + view.topfill
  draw()
  local top = shown_as(view.lnum)
  while top > 1 and rows_from(shown_as(top - 1)) <= wanted do
    top = shown_as(top - 1)
  end
  local fill = api.nvim_win_text_height(0, { start_row = top - 1, end_row = top - 1 }).fill
  vim.fn.winrestview({ topline = top, topfill = math.max(0, math.min(fill, wanted - rows_from(top))) })
end

return M
