-- The pending changes as a quickfix list, which stays current.
local LiveList = require("orca.live_list")
local places = require("orca.places")
local review = require("orca.review")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local M = {}

local TITLE = "Orca's changes"
local KINDS = { create = "new file", delete = "deleted", git = "git moved HEAD" }

---@type table<string, boolean> This says, for each group that the user has opened or closed, whether it is open.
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

---@param subject table This is a change or a group.
---@return string
local function whose(subject)
  return subject.sessionId ~= session.id and "  (another chat)" or ""
end

---@param change table
---@param is_in_group boolean
local function change_item(change, is_in_group)
  local parts = vim.tbl_filter(function(part)
    return part ~= ""
  end, {
    change.conflict and "typed over" or "",
    not (change.undoneWithAll or change.uncertain or change.kind == "git") and "undone only by name" or "",
    change.oldUri and "moved from " .. places.label(change.oldUri) or KINDS[change.kind] or "",
    change.note or change.kind == "edit" and summary(change.diff or "") or "",
  })
  local text, command = table.concat(parts, ": "), words.cut(words.one_line(change.command or "a command"), 50)
  if is_in_group then
    text = (change.uncertain and "│ ? " or "│ ") .. text
  elseif change.uncertain then
    text = ("? %s  (changed while %s ran)%s"):format(text, command, whose(change))
  else
    text = text .. (change.command and ("  (by %s)"):format(command) or "") .. whose(change)
  end
  if change.kind == "git" then
    return { text = text }
  elseif change.kind == "ignored" then
    return { text = ("%s: %s"):format(words.one_line(places.label(change.uri)), text) }
  end
  return { bufnr = places.buffer(change.uri), lnum = change.range.start.line + 1, text = text }
end

---@param group table
local function key_of(group)
  return group.sessionId .. group.callId .. tostring(group.uncertain)
end

---@param group table
local function is_open(group)
  return vim.F.if_nil(opened[key_of(group)], not group.folded)
end

---@param group table
local function group_item(group)
  local files, title = words.plural(group.fileCount, "file"), words.cut(words.one_line(group.title), 100)
  local text = group.uncertain and ("%s: %s"):format(title, files) or ("%s by %s"):format(files, title)
  if #group.changeIds == 0 then
    return { text = ("· %s, inside other changes%s"):format(text, whose(group)) }
  end
  return { text = (is_open(group) and "▾ " or "▸ ") .. text .. whose(group) }
end

--- Returns the changes that are in no group, and the groups, in the order of the list: the user's missing text, the
--- agent's changes, and the uncertain changes. Also returns the changes of each group.
---@return table[], table<table, table[]>
local function arranged()
  local typing, own, uncertain, members = {}, {}, {}, {}
  local function add(subject)
    table.insert(subject.kind == "typing" and typing or subject.uncertain and uncertain or own, subject)
  end
  local function add_group(group)
    if not members[group] then
      members[group] = {}
      add(group)
    end
  end
  for _, change in ipairs(review.changes) do
    local group = review.group_of(change)
    if group then
      add_group(group)
      table.insert(members[group], change)
    else
      add(change)
    end
  end
  vim.tbl_map(add_group, review.groups)
  return vim.list_extend(vim.list_extend(typing, own), uncertain), members
end

--- Returns the items of the quickfix list, and the change or the group that each stands for.
local function items()
  local rows, subjects, listed, members = {}, {}, arranged()
  local function add(subject, item)
    table.insert(subjects, subject)
    table.insert(rows, item)
  end
  for _, subject in ipairs(listed) do
    if subject.kind == "typing" then
      local text = "Your text. :Orca undo restores it, and :Orca keep dismisses it" .. whose(subject)
      add(subject, { bufnr = places.buffer(subject.uri), lnum = 1, text = text })
      for _, line in ipairs(words.lines((subject.oldText:gsub("\r?\n$", "")))) do
        add(subject, { text = "│ " .. words.written_out(line) })
      end
    elseif members[subject] then
      add(subject, group_item(subject))
      for _, change in ipairs(is_open(subject) and members[subject] or {}) do
        add(change, change_item(change, true))
      end
    else
      add(subject, change_item(subject, false))
    end
  end
  return rows, subjects
end

local list = LiveList.new(TITLE, items)

--- Returns the changes and groups in these rows of the current window, or nil if that does not show this list.
---@param first integer
---@param last integer
---@return table[]?
function M.in_rows(first, last)
  return list:in_rows(first, last)
end

local function update()
  list:update()
end

---@async
function M.open()
  review.refresh()
  local in_copy = session.unapplied_count > 0 and "This chat has work in its copy. See :Orca apply preview"
  if #review.changes == 0 then
    task.fail(in_copy or "There are no changes.")
  end
  list:open()
  if in_copy then
    task.say(in_copy)
  end
  vim.keymap.set("n", "<CR>", function()
    local group = (M.in_rows(vim.fn.line("."), vim.fn.line(".")) or {})[1]
    if not (group and group.undoIds) then
      return "<CR>"
    end
    opened[key_of(group)] = not is_open(group)
    vim.schedule(update)
    return ""
  end, { buffer = true, expr = true, desc = "Go to the change, or open or close the group" })
end

signals.on("reviewed", update)

return M
