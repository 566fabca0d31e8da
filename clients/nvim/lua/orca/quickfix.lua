-- The pending changes as a quickfix list, which stays current.
local places = require("orca.places")
local review = require("orca.review")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local M = {}

local TITLE = "Orca's changes"
local KINDS = { create = "new file", delete = "deleted", git = "git moved HEAD" }

---@type integer?
local list_id
---@type table<string, true> This holds the ids of the calls whose row in the list has been opened.
local opened = {}

--- Returns how many lines the diff adds and removes, with the first added line, or else the first removed line.
---@param diff string
---@return string
local function summary(diff)
  local counts, first = { ["+"] = 0, ["-"] = 0 }, {}
  for sign, line in ("\n" .. diff):gmatch("\n([-+])([^\n]*)") do
    counts[sign], first[sign] = counts[sign] + 1, first[sign] or line:match("%S.*")
  end
  local line = (first["+"] or first["-"] or ""):sub(1, 400)
  return vim.trim(("+%d -%d  %s"):format(counts["+"], counts["-"], words.cut(words.one_line(line), 100)))
end

---@param change table
local function item(change)
  local parts = vim.tbl_filter(function(part)
    return part ~= ""
  end, {
    change.conflict and "typed over" or "",
    change.uncertain and "maybe not Orca's" or "",
    change.oldUri and "moved from " .. places.label(change.oldUri) or KINDS[change.kind] or "",
    change.note or change.kind == "edit" and summary(change.diff or "") or "",
  })
  local buf = change.kind ~= "git" and places.buffer(change.uri) or nil
  local origin = change.command and ("  (by %s)"):format(words.cut(words.one_line(change.command), 50)) or ""
  return { bufnr = buf, lnum = buf and change.range.start.line + 1, text = table.concat(parts, ": ") .. origin }
end

--- Returns the items of the quickfix list. A call that changed many files is one row, until that row is opened.
local function items()
  local group_of, rows, seen = {}, {}, {}
  for _, group in ipairs(review.groups) do
    for _, id in ipairs(opened[group.callId] and {} or group.changeIds) do
      group_of[group.sessionId .. id] = group
    end
  end
  for _, change in ipairs(review.changes) do
    local group = group_of[change.sessionId .. change.changeId]
    if not group then
      table.insert(rows, item(change))
    elseif not seen[group] then
      seen[group] = true
      local text = ("▸ %s by %s"):format(words.plural(group.fileCount, "file"), words.cut(group.title, 100))
      table.insert(rows, { text = text, user_data = group.callId })
    end
  end
  return rows
end

local function update()
  if list_id and vim.fn.getqflist({ id = list_id }).id == list_id then
    local at = vim.fn.getqflist({ id = list_id, idx = 0 }).idx
    vim.fn.setqflist({}, "r", { id = list_id, items = items(), idx = math.max(1, at) })
  end
end

---@async
function M.open()
  review.refresh()
  if #review.changes == 0 then
    task.fail("There are no changes.")
  end
  vim.fn.setqflist({}, " ", { title = TITLE, items = items() })
  list_id = vim.fn.getqflist({ id = 0 }).id
  places.enter_window()
  vim.cmd("belowright copen " .. math.min(10, #review.changes + 1))
  vim.api.nvim_win_set_cursor(0, { 1, 0 })
  vim.keymap.set("n", "<CR>", function()
    local list = vim.fn.getqflist({ id = 0, items = 0 })
    local call_id = list.id == list_id and (list.items[vim.fn.line(".")] or {}).user_data
    if type(call_id) ~= "string" then
      return "<CR>"
    end
    opened[call_id] = true
    vim.schedule(update)
    return ""
  end, { buffer = true, expr = true, desc = "Go to the change, or open the row" })
end

signals.on("reviewed", update)

return M
