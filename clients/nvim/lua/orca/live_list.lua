-- A quickfix list whose rows can be replaced while the user is in it.
local places = require("orca.places")

local MAX_ROWS = 10

---@class orca.LiveList
---@field title string
---@field rows fun(): table[], table[] This returns the quickfix items, and what each of them stands for.
---@field subjects table[]
---@field id? integer
local LiveList = {}
LiveList.__index = LiveList

---@param title string
---@param rows fun(): table[], table[]
---@return orca.LiveList
function LiveList.new(title, rows)
  return setmetatable({ title = title, rows = rows, subjects = {} }, LiveList)
end

--- Returns whether this is the current quickfix list.
---@return boolean
function LiveList:is_current()
  return vim.fn.getqflist({ id = 0 }).id == self.id
end

--- Returns what these rows of the current window stand for, or nil if that window does not show this list.
---@param first integer
---@param last integer
---@return table[]?
function LiveList:in_rows(first, last)
  return vim.fn.win_gettype() == "quickfix" and self:is_current() and vim.list_slice(self.subjects, first, last) or nil
end

--- Replaces the rows, if the list has been opened and Neovim still has it.
function LiveList:update()
  if self.id and vim.fn.getqflist({ id = self.id }).id == self.id then
    local at = vim.fn.getqflist({ id = self.id, idx = 0 }).idx
    local win = vim.fn.getqflist({ winid = 0 }).winid
    local row = win ~= 0 and vim.fn.line(".", win)
    local items
    items, self.subjects = self.rows()
    vim.fn.setqflist({}, "r", { id = self.id, items = items, idx = math.max(1, at) })
    if row then -- Neovim has moved the cursor to the current item
      vim.api.nvim_win_set_cursor(win, { math.min(row, vim.fn.line("$", win)), 0 })
    end
  end
end

--- Makes this the current list, and puts the cursor on its first row.
function LiveList:open()
  vim.fn.setqflist({}, " ", { title = self.title })
  self.id = vim.fn.getqflist({ id = 0 }).id
  self:update()
  places.enter_window()
  vim.cmd("belowright copen " .. math.min(MAX_ROWS, #self.subjects + 1))
  vim.api.nvim_win_set_height(0, math.min(MAX_ROWS, vim.api.nvim_win_text_height(0, {}).all + 1)) -- rows may wrap
  vim.api.nvim_win_set_cursor(0, { 1, 0 })
end

return LiveList
