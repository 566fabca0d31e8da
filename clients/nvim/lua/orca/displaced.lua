-- Holds on to the line that a command has changed or removed under the cursor in Insert mode. If the text comes back,
-- the cursor goes back into it. If the whole line was removed and the user types on, the line comes back first, so that
-- the keys do not end up in other code.
local api = vim.api
local M = {}

local EDITING_KEYS = vim.tbl_map(vim.keycode, { "<CR>", "<BS>", "<Del>", "<Tab>", "<C-h>", "<C-w>", "<C-u>", "<C-r>" })

local namespace = api.nvim_create_namespace("orca.displaced")

---@class orca.Displaced
---@field buf integer
---@field line string
---@field column integer
---@field is_removed boolean
---@field is_last boolean This is true if no line is left after the removed one, so that the cursor is above its place.

---@type orca.Displaced?
local displaced

local function forget()
  displaced = nil
  vim.on_key(nil, namespace)
end

---@param buf integer
local function is_inserting_in(buf)
  return api.nvim_get_current_buf() == buf and api.nvim_get_mode().mode:find("^i") ~= nil
end

---@param key string
local function on_key(key)
  local was, byte = displaced, key:byte()
  if not (was and byte) then
    return
  end
  forget()
  if
    was.is_removed
    and is_inserting_in(was.buf)
    and (byte >= 32 and byte ~= 128 or vim.list_contains(EDITING_KEYS, key))
  then
    local row = vim.fn.line(".") - (was.is_last and 0 or 1)
    api.nvim_buf_set_lines(was.buf, row, row, true, { was.line })
    api.nvim_win_set_cursor(0, { row + 1, was.column })
  end
end

--- Returns whether the line `now` is a later form of `line`, and not just another of the `old` lines.
---@param line string
---@param now string
---@param old string[]
local function is_form_of(line, now, old)
  local function has(word)
    return line:find("%f[%w]" .. word .. "%f[%W]") ~= nil
  end
  return not vim.list_contains(old, now) and vim.iter(now:gmatch("%w+")):any(has)
end

--- Puts the cursor back if more lines than before have its text.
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
  if #rows > vim.fn.count(old, was.line) then
    api.nvim_win_set_cursor(0, { rows[1], was.column })
    forget()
  end
end

--- Notes the line that is being typed in. Returns a function to call once the buffer has changed, and the cursor has
--- followed that.
---@param buf integer
---@return function
function M.remember(buf)
  if not is_inserting_in(buf) then
    return function() end
  end
  local old, cursor = api.nvim_buf_get_lines(buf, 0, -1, false), api.nvim_win_get_cursor(0)
  return function()
    local line, now = old[cursor[1]], api.nvim_get_current_line()
    if displaced and displaced.buf == buf then
      go_back(displaced, old)
    elseif now ~= line then
      local is_last = vim.fn.line(".") == vim.fn.line("$") and (now ~= old[#old] or cursor[1] == #old)
      local is_removed = not is_form_of(line, now, old)
      displaced = { buf = buf, line = line, column = cursor[2], is_removed = is_removed, is_last = is_last }
      vim.on_key(on_key, namespace)
    end
  end
end

return M
