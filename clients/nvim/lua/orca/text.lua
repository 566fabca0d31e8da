-- A buffer as the text that the daemon sees: with its line endings, and with positions in UTF-16.
local compat = require("orca.compat")

local M = {}

local ENDINGS = { unix = "\n", dos = "\r\n", mac = "\r" }

---@alias orca.Point [integer, integer] A point is a row and a byte column, both counted from 0.

---@param buf integer
---@return string
function M.ending(buf)
  return ENDINGS[vim.bo[buf].fileformat]
end

--- Returns whether the text ends in a line ending. An empty buffer has no text at all, so it does not.
---@param buf integer
---@return boolean
function M.is_terminated(buf)
  return vim.bo[buf].endofline and (vim.api.nvim_buf_line_count(buf) > 1 or M.line(buf, 0) ~= "")
end

--- Returns the text of a row, or an empty string if the row is past the end.
---@param buf integer
---@param row integer
---@return string
function M.line(buf, row)
  return vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
end

--- Returns the text of the rows from `first` to before `last`, and whether any of them holds a CR.
---@param buf integer
---@param first integer
---@param last integer
---@return string, boolean
function M.slice(buf, first, last)
  local lines = vim.api.nvim_buf_get_lines(buf, first, last, true)
  local has_cr = table.concat(lines):find("\r", 1, true) ~= nil
  if last < vim.api.nvim_buf_line_count(buf) or M.is_terminated(buf) then
    table.insert(lines, "")
  end
  return table.concat(lines, M.ending(buf)), has_cr
end

--- Returns where each of LSP's lines starts. LSP also ends a line at a CR, which Neovim shows as ^M.
---@param buf integer
---@return orca.Point[]
local function line_starts(buf)
  local starts, lines = {}, vim.api.nvim_buf_get_lines(buf, 0, -1, true)
  for number, line in ipairs(lines) do
    local is_lf_next = M.ending(buf) == "\n" and (number < #lines or M.is_terminated(buf))
    table.insert(starts, { number - 1, 0 })
    for column in line:gmatch("()\r") do
      if column < #line or not is_lf_next then
        table.insert(starts, { number - 1, column })
      end
    end
  end
  return starts
end

--- Returns a function that turns an LSP position into a point. It is valid only until the buffer changes.
---@param buf integer
---@param has_cr boolean
---@return fun(position: lsp.Position): orca.Point
function M.locator(buf, has_cr)
  local starts = has_cr and line_starts(buf)
  return function(position)
    local start = starts and (starts[position.line + 1] or { vim.api.nvim_buf_line_count(buf), 0 })
    local row, column = unpack(start or { position.line, 0 })
    return { row, column + compat.byte_column(M.line(buf, row):sub(column + 1), position.character) }
  end
end

---@param one orca.Point
---@param other orca.Point
---@return boolean
function M.is_before(one, other)
  return one[1] < other[1] or (one[1] == other[1] and one[2] < other[2])
end

---@param buf integer
---@param text string
---@return string[]
function M.split(buf, text)
  return vim.split(text, ({ unix = "\n", dos = "\r?\n", mac = "\r\n?" })[vim.bo[buf].fileformat])
end

return M
