-- Draws the agent's changes in a buffer: added text is highlighted, and what it replaced stands above as virtual lines.
-- An uncertain change gets a sign and colours of its own.
local text = require("orca.text")
local words = require("orca.words")

local api = vim.api
local M = {}

local NAMESPACE = api.nvim_create_namespace("orca.review")
local MAX_OLD_LINES = 200
local MAX_LABEL_CELLS = 80

---@class orca.Hunk A hunk is a change together with its place in a buffer.
---@field change table
---@field from orca.Point
---@field to orca.Point
---@field first integer The hunk is shown in the rows from `first` to `last`.
---@field last integer
---@field words { from: orca.Point, to: orca.Point, old: string }[] These are the parts that differ.

---@param document orca.Document
---@param changes table[]
---@return orca.Hunk[]
function M.placed(document, changes)
  local to_point, last_row = text.locator(document.buf, document.has_cr), api.nvim_buf_line_count(document.buf) - 1
  return vim.tbl_map(function(change)
    local from, to = to_point(change.range.start), to_point(change.range["end"])
    local last = to[2] == 0 and to[1] > from[1] and to[1] - 1 or to[1]
    return {
      change = change,
      from = from,
      to = to,
      first = math.min(from[1], last_row),
      last = math.min(last, last_row),
      words = vim.tbl_map(function(word)
        return { from = to_point(word.range.start), to = to_point(word.range["end"]), old = word.shownOldText }
      end, change.words or {}),
    }
  end, changes)
end

---@param hunk orca.Hunk
local function is_whole_lines(hunk)
  return hunk.from[2] == 0 and hunk.to[2] == 0 and not hunk.change.oldText:find("[^\n]$")
end

--- Returns the old text of the rows that a group of hunks shares, as virtual lines.
---@param buf integer
---@param group orca.Hunk[]
local function old_lines(buf, group)
  local lines, at = { {} }, { group[1].from[1], 0 }
  local old_colour = group[1].change.uncertain and "OrcaDim" or "OrcaRemovedLine"
  local function add(part, colour)
    for index, piece in ipairs(words.lines(part)) do
      lines[#lines + (index > 1 and 1 or 0)] = index > 1 and {} or lines[#lines]
      table.insert(lines[#lines], { (piece:gsub("\t", (" "):rep(vim.bo[buf].tabstop))), colour })
    end
  end
  local function add_unchanged(to)
    for row = at[1], to[1] do
      local line = text.line(buf, row):sub(row == at[1] and at[2] + 1 or 1, row == to[1] and to[2] or -1)
      add(words.written_out((line:gsub("\r$", ""))) .. (row < to[1] and "\n" or ""), old_colour)
    end
  end
  for _, hunk in ipairs(group) do
    for _, word in ipairs(hunk.words) do
      add_unchanged(word.from)
      local is_all = word.from[2] == 0 and word.old:find("\n$")
      add(word.old, is_all and old_colour or { old_colour, "OrcaRemovedText" })
      at = word.to
    end
  end
  local last = group[#group]
  add_unchanged(is_whole_lines(last) and last.to or { last.to[1], #text.line(buf, last.to[1]) })
  if is_whole_lines(last) then
    table.remove(lines)
  end
  if #lines > MAX_OLD_LINES then
    local more = { { words.plural(#lines - MAX_OLD_LINES, "more line") .. ": see :Orca diff", "OrcaDim" } }
    return vim.list_extend(vim.list_slice(lines, 1, MAX_OLD_LINES), { more })
  end
  return lines
end

---@param buf integer
---@param hunk orca.Hunk
local function highlight(buf, hunk)
  local change = hunk.change
  local sign = change.uncertain and { "?", "OrcaUncertain" }
    or change.conflict and { "!", "OrcaWarning" }
    or change.newText == "" and { "‾", "OrcaRemoved" }
    or { "▎", "OrcaAdded" }
  local is_shaded = change.kind == "edit"
    and not change.uncertain
    and not (change.newText == "" and is_whole_lines(hunk))
  local marks = { end_row = hunk.last, sign_text = sign[1], sign_hl_group = sign[2] }
  api.nvim_buf_set_extmark(buf, NAMESPACE, hunk.first, 0, marks)
  if is_shaded then
    local rows = { end_row = hunk.last + 1, hl_group = "OrcaAddedLine", hl_eol = true, priority = 90, strict = false }
    api.nvim_buf_set_extmark(buf, NAMESPACE, hunk.first, 0, rows)
  end
  for _, word in ipairs(is_shaded and hunk.words or {}) do
    if word.from[2] > 0 or word.to[2] > 0 then
      local span = { end_row = word.to[1], end_col = word.to[2], hl_group = "OrcaAddedText", strict = false }
      api.nvim_buf_set_extmark(buf, NAMESPACE, word.from[1], word.from[2], span)
    end
  end
end

---@param buf integer
function M.clear(buf)
  api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
end

---@param buf integer
---@param hunks orca.Hunk[] These must be in the order of the text.
function M.draw(buf, hunks)
  local groups, labelled_row = {}, nil
  for _, hunk in ipairs(hunks) do
    local group = groups[#groups]
    if
      hunk.change.kind == "edit"
      and group
      and group[#group].to[1] == hunk.from[1]
      and group[#group].change.uncertain == hunk.change.uncertain
      and not is_whole_lines(group[#group])
    then
      table.insert(group, hunk)
    elseif hunk.change.kind == "edit" then
      table.insert(groups, { hunk })
    end
    if hunk.change.kind == "edit" or hunk.change.kind == "create" then
      highlight(buf, hunk)
    end
    if hunk.first ~= labelled_row then
      labelled_row = hunk.first
      local label = words.cut(words.one_line(hunk.change.label), MAX_LABEL_CELLS)
      local colour = hunk.change.uncertain and "OrcaUncertain" or "OrcaDim"
      api.nvim_buf_set_extmark(buf, NAMESPACE, hunk.first, 0, { virt_text = { { " " .. label, colour } } })
    end
  end
  for _, group in ipairs(groups) do
    local old = { virt_lines = old_lines(buf, group), virt_lines_above = group[1].first == group[1].from[1] }
    api.nvim_buf_set_extmark(buf, NAMESPACE, group[1].first, 0, old)
    if old.virt_lines_above and group[1].first == 0 then
      M.uncover_top(buf, #old.virt_lines)
    end
  end
end

--- Scrolls `rows` virtual lines above the first line into view. Neovim does not show them until they are scrolled to.
---@param buf integer
---@param rows integer
function M.uncover_top(buf, rows)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    api.nvim_win_call(win, function()
      if vim.fn.line("w0") == 1 and vim.fn.line(".") + rows <= api.nvim_win_get_height(win) then
        vim.fn.winrestview({ topfill = rows })
      end
    end)
  end
end

return M
