-- The chat's buffer, as a list of blocks. A change redraws only its own block, and only the rows that differ.
local scratch = require("orca.scratch")

local api = vim.api
local M = {}

local BATCH_MS = 30
local NAMESPACE = api.nvim_create_namespace("orca.page")
local FOOTER = api.nvim_create_namespace("orca.footer")

---@class orca.Look
---@field lines string[]
---@field head? [string, string?][] This is the first line in parts, each with its highlight.
---@field colour? string This is the highlight of all lines.
---@field fold? "open"|"closed" This may be set only for a block that will not change again.

---@class orca.Block
---@field look fun(self: orca.Block): orca.Look
---@field path? string This is the file that the block is about.
---@field prompt? integer If the block is a prompt, this is how many prompts came before it.
---@field command? string If the block is a notice with a remedy, this is the Ex command for it.
---@field package index? integer
---@field package row? integer
---@field package drawn? orca.Look

---@type integer?
M.buf = nil
---@type orca.Block[]
local blocks = {}
---@type table<orca.Block, true>
local stale = {}
local is_due = false
---@type [string, string?][][]
local footer = {}
--- This maps a window to the place that it returns to when the page has been drawn anew: the prompt above its cursor,
--- the cursor's rows below that prompt, and its rows below the top of the window.
---@type table<integer, { prompt: integer, below: integer, height: integer }>
local places = {}

---@param win integer
---@param block orca.Block
local function fold(win, block)
  local look = block.drawn
  if look and look.fold and #look.lines > 1 then
    local first, last = block.row + 1, block.row + #look.lines
    api.nvim_win_call(win, function()
      local view = vim.fn.winsaveview()
      vim.cmd(("silent! %d,%dfold"):format(first, last))
      if look.fold == "open" or (view.lnum > first and view.lnum <= last) then
        vim.cmd(("silent! %dfoldopen"):format(first))
      end
      vim.fn.winrestview(view)
    end)
  end
end

---@param buf integer
---@param row integer
---@param look orca.Look
local function colour(buf, row, look)
  api.nvim_buf_clear_namespace(buf, NAMESPACE, row, row + #look.lines)
  local column = 0
  for _, part in ipairs(look.head or {}) do
    api.nvim_buf_set_extmark(buf, NAMESPACE, row, column, { end_col = column + #part[1], hl_group = part[2] })
    column = column + #part[1]
  end
  for index = look.head and 2 or 1, look.colour and #look.lines or 0 do
    local line = look.lines[index]
    local by_sign = look.colour == "diff"
      and (({ ["+"] = "OrcaAdded", ["-"] = "OrcaRemoved" })[line:sub(1, 1)] or "OrcaDim")
    api.nvim_buf_set_extmark(buf, NAMESPACE, row + index - 1, 0, { end_col = #line, hl_group = by_sign or look.colour })
  end
end

---@param buf integer
---@param block orca.Block
local function draw(buf, block)
  local look, old, same = block:look(), block.drawn and block.drawn.lines or {}, 0
  while same < #old and old[same + 1] == look.lines[same + 1] do
    same = same + 1
  end
  if same < math.max(#old, #look.lines) then
    scratch.write(buf, block.row + same, block.row + #old, vim.list_slice(look.lines, same + 1))
  end
  block.drawn = look
  if look.head or look.colour then
    colour(buf, block.row, look)
  end
  for _, win in ipairs(look.fold and vim.fn.win_findbuf(buf) or {}) do
    fold(win, block)
  end
end

--- Moves the window's cursor to the empty line that ends the buffer. A window whose cursor is there follows new text,
--- and any other window stays where it is.
---@param win integer
function M.follow(win)
  api.nvim_win_call(win, function()
    vim.fn.winrestview({ topline = 1, skipcol = 0 }) -- from there, Neovim scrolls no further than it must
  end)
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(api.nvim_win_get_buf(win)), 0 })
end

---@param buf integer
local function draw_footer(buf)
  api.nvim_buf_clear_namespace(buf, FOOTER, 0, -1)
  if #footer > 0 then
    local last = api.nvim_buf_line_count(buf) - 1
    api.nvim_buf_set_extmark(buf, FOOTER, last, 0, { virt_lines = footer, virt_lines_above = true })
  end
end

--- Takes each window back to its place. One whose prompt is gone, as after a rewind, goes on following.
local function return_to_places()
  for win, place in pairs(places) do
    local block = vim.iter(blocks):find(function(each)
      return each.prompt == place.prompt
    end)
    if block and vim.list_contains(vim.fn.win_findbuf(M.buf), win) then
      local line = block.row + 1 + place.below
      api.nvim_win_call(win, function()
        vim.fn.winrestview({ lnum = line, topline = math.max(1, line - place.height), skipcol = 0 })
      end)
    end
  end
  places = {}
end

local function flush()
  local buf, first = M.buf, #blocks + 1
  is_due = false
  if not (buf and scratch.is_usable(buf)) then
    return
  end
  local followers = vim.tbl_filter(function(win)
    return api.nvim_win_get_cursor(win)[1] == api.nvim_buf_line_count(buf)
  end, vim.fn.win_findbuf(buf))
  for block in pairs(stale) do
    first = math.min(first, block.index)
  end
  for index = first, #blocks do
    local block, above = blocks[index], blocks[index - 1]
    block.row = above and above.row + #above.drawn.lines or 0
    if stale[block] then
      draw(buf, block)
    end
  end
  stale = {}
  draw_footer(buf)
  vim.tbl_map(M.follow, followers)
  return_to_places()
end

--- Shows lines below all blocks, without making them text of the buffer.
---@param lines [string, string?][][]
function M.set_footer(lines)
  if not vim.deep_equal(lines, footer) then
    footer = lines
    flush()
  end
end

---@param block orca.Block
function M.redraw(block)
  stale[block] = true
  if not is_due then
    is_due = true
    vim.defer_fn(flush, BATCH_MS)
  end
end

---@param block orca.Block
function M.add(block)
  table.insert(blocks, block)
  block.index = #blocks
  M.redraw(block)
end

--- Empties the page. If the same chat is about to be drawn again, a window that does not follow the text keeps its place.
---@param is_same_chat boolean
function M.clear(is_same_chat)
  places = is_same_chat and places or {}
  for _, win in ipairs(is_same_chat and vim.fn.win_findbuf(M.buf or -1) or {}) do
    local line = vim.fn.line(".", win)
    local block = line < vim.fn.line("$", win) and M.above(line - 1, "prompt")
    if block then
      places[win] = { prompt = block.prompt, below = line - 1 - block.row, height = line - vim.fn.line("w0", win) }
    end
  end
  blocks, stale = {}, {}
  if scratch.is_usable(M.buf) then
    api.nvim_buf_clear_namespace(M.buf, NAMESPACE, 0, -1)
    scratch.write(M.buf, 0, -1, {})
  end
end

local function redraw_all()
  for _, block in ipairs(blocks) do
    block.drawn = nil
    M.redraw(block)
  end
end

--- Returns the chat's buffer. It makes one if there is none, or if the user has deleted it.
---@return integer buf
---@return boolean is_new
function M.buffer()
  local is_new = not scratch.is_usable(M.buf)
  if is_new then
    M.buf = scratch.buffer("chat", "markdown")
    vim.bo[M.buf].modifiable = false
    api.nvim_create_autocmd("BufReadCmd", {
      buffer = M.buf,
      desc = ":edit empties the buffer",
      callback = function(event)
        vim.bo[event.buf].filetype = "markdown"
        redraw_all()
      end,
    })
    redraw_all()
  end
  return M.buf, is_new
end

--- Gives a new window its folds. They are made by hand, since Neovim computes none while the user is in Insert mode.
---@param win integer
function M.furnish(win)
  scratch.set(
    win,
    { foldmethod = "manual", foldenable = true, foldtext = "", foldminlines = 0, fillchars = "fold: ,eob: " }
  )
  api.nvim_win_call(win, function()
    vim.cmd("normal! zE")
  end)
  for _, block in ipairs(blocks) do
    fold(win, block)
  end
  M.follow(win)
end

--- Returns the nearest block at or above `row`. If `field` is given, only blocks that have that field count.
---@param row integer
---@param field? string
---@return orca.Block?
function M.above(row, field)
  return vim.iter(blocks):rfind(function(block)
    return block.row ~= nil and block.row <= row and (not field or block[field] ~= nil)
  end)
end

return M
