-- Makes edits in a buffer as one undo step, while marks, folds, cursors and views stay with their text.
local compat = require("orca.compat")
local displaced = require("orca.displaced")
local text = require("orca.text")

local api = vim.api
local M = {}

---@class orca.Splice
---@field from orca.Point
---@field to orca.Point
---@field lines string[]

--- Returns where a point is after a splice.
---@param point orca.Point
---@param splice orca.Splice
---@return orca.Point
local function moved(point, splice)
  local from, to, lines = splice.from, splice.to, splice.lines
  local last = { from[1] + #lines - 1, #lines[#lines] + (#lines == 1 and from[2] or 0) }
  local adds_rows_above = from[2] == 0 and last[2] == 0 and not text.is_before(from, to)
  if not text.is_before(from, point) and not (adds_rows_above and vim.deep_equal(point, from)) then
    return point
  elseif text.is_before(point, to) then
    return text.is_before(point, last) and point or last
  end
  return { point[1] + last[1] - to[1], point[1] == to[1] and point[2] + last[2] - to[2] or point[2] }
end

--- Moves the end of the selection that the cursor is not at, which no function of Neovim sets. The caller has to put
--- the cursor back afterwards.
---@param number integer
---@param column integer
---@param offset integer
local function set_anchor(number, column, offset)
  local toggle = api.nvim_get_mode().mode:find("^[sS\19]") and vim.keycode("<C-g>") or "" -- out of Select mode and back
  vim.fn.cursor(number, column + 1, offset)
  vim.cmd("noautocmd normal! " .. toggle .. "o" .. toggle)
end

--- Notes where the buffer's marks, selection, cursors and views are. Returns a function that puts them back with their
--- text after the splices.
---@param buf integer
---@return fun(splices: orca.Splice[])
local function remember(buf)
  local marks = vim.tbl_filter(function(mark)
    return mark.pos[1] == buf and mark.mark:find("^'[%a<>]$") ~= nil
  end, vim.list_extend(vim.fn.getmarklist(buf), vim.fn.getmarklist()))
  local is_selecting = api.nvim_get_current_buf() == buf and api.nvim_get_mode().mode:find("^[vVsS\22\19]")
  local views, anchor = {}, is_selecting and vim.fn.getpos("v")
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    views[win] = api.nvim_win_call(win, vim.fn.winsaveview)
  end
  local hold_line = displaced.remember(buf)
  return function(splices)
    local function follow(number, column)
      local point = vim.iter(splices):fold({ number - 1, column }, moved)
      return math.min(point[1] + 1, api.nvim_buf_line_count(buf)), math.min(point[2], vim.v.maxcol - 1)
    end
    for _, mark in ipairs(marks) do
      local number, column = follow(mark.pos[2], mark.pos[3] - 1)
      api.nvim_buf_set_mark(buf, mark.mark:sub(2), number, column, {})
    end
    if anchor then
      local number, column = follow(anchor[2], anchor[3] - 1)
      set_anchor(number, column, anchor[4])
    end
    for win, view in pairs(views) do
      local number, column = follow(view.lnum, view.col)
      -- The line being typed in stays at the same height.
      local top = win == api.nvim_get_current_win() and view.topline + number - view.lnum or follow(view.topline, 0)
      local wanted = column == view.col and view.curswant or column
      api.nvim_win_call(win, function()
        local topline = view.topline == 1 and 1 or math.max(1, top)
        vim.fn.winrestview({ lnum = number, col = column, coladd = view.coladd, topline = topline, curswant = wanted })
      end)
    end
    hold_line()
  end
end

--- Returns the splice that turns the line `old` into `new`, and leaves alone what they begin and end with.
---@param row integer
---@param old string
---@param new string
---@return orca.Splice
local function within_row(row, old, new)
  local head, tail, most = 0, 0, math.min(#old, #new)
  local function is_inside_character(index)
    return bit.band(old:byte(index + 1) or 0, 0xC0) == 0x80
  end
  while head < most and old:byte(head + 1) == new:byte(head + 1) do
    head = head + 1
  end
  while head > 0 and is_inside_character(head) do
    head = head - 1
  end
  while tail < most - head and old:byte(-tail - 1) == new:byte(-tail - 1) do
    tail = tail + 1
  end
  while tail > 0 and is_inside_character(#old - tail) do
    tail = tail - 1
  end
  return { from = { row, head }, to = { row, #old - tail }, lines = { new:sub(head + 1, #new - tail) } }
end

--- Makes one splice, and returns whether the text now ends in a line ending. It works row by row, because one
--- `nvim_buf_set_text` over several rows shifts the folds that start or end there.
---@param buf integer
---@param splice orca.Splice
---@param is_terminated boolean
---@return boolean is_terminated
local function make(buf, splice, is_terminated)
  local first, last, rows = splice.from[1], splice.to[1], api.nvim_buf_line_count(buf)
  local old, new = api.nvim_buf_get_lines(buf, first, last + 1, false), vim.list_slice(splice.lines)
  new[1] = text.line(buf, first):sub(1, splice.from[2]) .. new[1]
  new[#new] = new[#new] .. text.line(buf, last):sub(splice.to[2] + 1)
  if last >= (is_terminated and rows or rows - 1) then
    is_terminated = new[#new] == ""
    new[#new] = not is_terminated and new[#new] or nil
  end
  while #old > 0 and old[#old] == new[#new] do
    old[#old], new[#new] = nil, nil
  end
  local paired = math.min(#old, #new)
  for index = 1, paired do
    if old[index] ~= new[index] then
      local part = within_row(first + index - 1, old[index], new[index])
      api.nvim_buf_set_text(buf, part.from[1], part.from[2], part.to[1], part.to[2], part.lines)
    end
  end
  if #old ~= #new then
    api.nvim_buf_set_lines(buf, first + paired, first + #old, true, vim.list_slice(new, paired + 1))
  end
  return is_terminated
end

---@param buf integer
local function end_undo_step(buf)
  api.nvim_buf_call(buf, function()
    vim.cmd("noautocmd let &g:undolevels = &g:undolevels")
  end)
end

---@param buf integer
---@param splices orca.Splice[] These must be ordered from the last in the text to the first.
function M.apply(buf, splices)
  local restore, is_terminated = remember(buf), text.is_terminated(buf)
  end_undo_step(buf)
  for _, splice in ipairs(splices) do
    is_terminated = make(buf, splice, is_terminated)
  end
  if is_terminated ~= vim.bo[buf].endofline then
    vim.bo[buf].endofline, vim.bo[buf].modified = is_terminated, true
  end
  end_undo_step(buf)
  restore(splices)
end

--- Has Neovim reload the buffer if its file has changed. Left to itself, it would keep the cursor's line number.
---@param buf integer
function M.reload(buf)
  local restore, before, splices = remember(buf), api.nvim_buf_get_lines(buf, 0, -1, false), {}
  vim.cmd("silent! checktime " .. buf)
  local after = api.nvim_buf_get_lines(buf, 0, -1, false)
  for block in vim.iter(compat.diff(before, after)):rev() do
    local count, new_count, paired = block[2], block[4], math.min(block[2], block[4])
    local row, new_row = block[1] - math.min(count, 1), block[3] - math.min(new_count, 1)
    if count ~= new_count then
      local lines = vim.list_extend(vim.list_slice(after, new_row + paired + 1, new_row + new_count), { "" })
      table.insert(splices, { from = { row + paired, 0 }, to = { row + count, 0 }, lines = lines })
    end
    for index = paired, 1, -1 do
      table.insert(splices, within_row(row + index - 1, before[row + index], after[new_row + index]))
    end
  end
  if #splices > 0 then
    restore(splices)
  end
end

return M
