-- Puts the cursor back into a line that a change has taken from under it, once that line returns.
local api = vim.api
local M = {}

---@class orca.Displaced
---@field buf integer
---@field line string
---@field column integer
---@field left_at? integer[] This is where the change has left the cursor.

---@type orca.Displaced?
local displaced

--- Puts the cursor back if more lines than in `old` have its text, and returns whether it did.
---@param was orca.Displaced
---@param old string[]
local function go_back(was, old)
  local rows, number = {}, vim.fn.line(".")
  for row, line in ipairs(api.nvim_buf_get_lines(was.buf, 0, -1, false)) do
    rows[#rows + 1] = line == was.line and row or nil
  end
  table.sort(rows, function(one, other)
    return math.abs(one - number) < math.abs(other - number)
  end)
  return #rows > vim.fn.count(old, was.line) and pcall(api.nvim_win_set_cursor, 0, { rows[1], was.column })
end

--- Notes the cursor's line. Returns a function to call once the buffer has changed, and the cursor has followed that.
---@param buf integer
---@return function
function M.remember(buf)
  if api.nvim_get_current_buf() ~= buf then
    return function() end
  end
  local cursor, line = api.nvim_win_get_cursor(0), api.nvim_get_current_line()
  local was = displaced and displaced.buf == buf and vim.deep_equal(displaced.left_at, cursor) and displaced or nil
  local old = was and api.nvim_buf_get_lines(buf, 0, -1, false) or {}
  return function()
    if was then
      displaced = not go_back(was, old) and was or nil
    else
      displaced = api.nvim_get_current_line() ~= line and { buf = buf, line = line, column = cursor[2] } or nil
    end
    if displaced then
      displaced.left_at = api.nvim_win_get_cursor(0)
    end
  end
end

return M
