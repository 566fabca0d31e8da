-- The pending changes of all chats: shows them, and walks through them.
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local hunks = require("orca.hunks")
local motions = require("orca.motions")
local places = require("orca.places")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local typing = require("orca.typing")

local api = vim.api
local M = {
  ---@type table[] These are the pending changes, by file and in the order of each file's text.
  changes = {},
  ---@type table[] Each of these holds the changes of one call that changed several files, or its uncertain changes.
  groups = {},
}

---@type table<integer, orca.Hunk[]>
local placed = {}
---@type table<integer, true> These buffers are in a comparison, whose panes virtual lines would put out of step.
local unmarked = {}
local is_due = false
---@type table<string, table> This maps a session's id, joined with a change's id, to the group of that change.
local group_by_change = {}

--- Has the windows of a moved file show it at its new place, if the old file is gone and has no unsaved text. In Insert
--- mode the text must be the same too, or the next key would land somewhere else. The user is then told.
---@param from string
---@param to string
local function follow_move(from, to)
  local document, path = documents.find(from), vim.uri_to_fname(to)
  if
    not document
    or vim.bo[document.buf].modified
    or vim.uv.fs_stat(vim.uri_to_fname(from))
    or not vim.uv.fs_stat(path)
  then
    return
  end
  local lines = api.nvim_buf_get_lines(document.buf, 0, -1, false)
  if
    typing.holds_position(document.buf)
    or typing.is_inserting_in(document.buf) and not vim.deep_equal(lines, vim.fn.readfile(path))
  then
    if vim.b[document.buf].orca_moved_to ~= to then
      vim.b[document.buf].orca_moved_to = to
      local message = "This file was moved to %s. What you type goes on into the old file."
      task.say(message:format(places.label(to)), vim.log.levels.WARN)
    end
  else
    local buf = vim.fn.bufadd(path)
    vim.bo[buf].buflisted, vim.bo[buf].modeline = true, false
    for _, win in ipairs(vim.fn.win_findbuf(document.buf)) do
      local cursor = api.nvim_win_get_cursor(win)
      api.nvim_win_set_buf(win, buf)
      pcall(api.nvim_win_set_cursor, win, cursor)
    end
    api.nvim_buf_delete(document.buf, {})
  end
end

--- Returns whether the change has a place in a file that the cursor can go to.
---@param change table
local function is_stop(change)
  return change.kind == "edit" or change.kind == "create" or change.kind == "move"
end

--- Returns the group that the change is listed under, or nil.
---@param change table
---@return table?
function M.group_of(change)
  return group_by_change[change.sessionId .. change.changeId]
end

--- Returns how many rows are the agent's own changes, how many are uncertain, and how many hold the user's missing text.
---@return { own: integer, uncertain: integer, typing: integer }
function M.counts()
  local counts = { own = 0, uncertain = 0, typing = 0 }
  for _, change in ipairs(M.changes) do
    local sort = change.kind == "typing" and "typing" or change.uncertain and "uncertain" or "own"
    counts[sort] = counts[sort] + 1
  end
  return counts
end

--- Gives each change that has a place in a file the `label` that is drawn beside it. Only the agent's own are numbered.
---@param changes table[]
local function label(changes)
  local stops, number = vim.tbl_filter(is_stop, changes), 0
  local total = #vim.tbl_filter(function(change)
    return not change.uncertain
  end, stops)
  for _, change in ipairs(stops) do
    if change.uncertain then
      change.label = (M.group_of(change) or {}).title or "Changed while a command ran"
    else
      number = number + 1
      change.label = ("%d of %d"):format(number, total)
    end
    if change.sessionId ~= session.id then
      change.label = change.label .. ", in another chat"
    end
  end
end

---@param changes table[]
---@param groups table[]
local function show(changes, groups)
  M.groups, group_by_change = groups, {}
  for _, group in ipairs(groups) do
    for _, id in ipairs(group.changeIds) do
      group_by_change[group.sessionId .. id] = group
    end
  end
  for _, change in ipairs(vim.list_extend(vim.list_slice(M.changes), changes)) do
    if change.oldUri then
      follow_move(change.oldUri, change.uri)
      follow_move(change.uri, change.oldUri)
    end
  end
  local by_uri = vim.defaulttable(function()
    return {}
  end)
  label(changes)
  for _, change in ipairs(vim.tbl_filter(is_stop, changes)) do
    table.insert(by_uri[change.uri], change)
  end
  for _, buf in ipairs(vim.tbl_filter(api.nvim_buf_is_loaded, vim.tbl_keys(placed))) do
    hunks.clear(buf)
    motions.unmap(buf)
  end
  M.changes, placed = changes, {}
  for uri, own in pairs(by_uri) do
    local document = documents.find(uri)
    if document then
      placed[document.buf] = hunks.placed(document, own)
      hunks.draw(document.buf, unmarked[document.buf] and {} or placed[document.buf])
      motions.map(document.buf)
    end
  end
  signals.send("reviewed")
  signals.send("changed")
  signals.publish("OrcaChanges", { count = M.counts().own })
end

--- Sorts the changes in place, and returns them. Each file's changes come together and from its top, whichever chats
--- made them.
---@param changes table[]
---@return table[]
local function in_order(changes)
  local first = {}
  for index, change in ipairs(changes) do
    first[change.uri] = first[change.uri] or index
    change.order = { first[change.uri], change.range.start.line, change.range.start.character, index }
  end
  table.sort(changes, function(one, other)
    for at, value in ipairs(one.order) do
      if value ~= other.order[at] then
        return value < other.order[at]
      end
    end
    return false
  end)
  return changes
end

--- Fetches the pending changes, and draws them. It asks again if a buffer changed meanwhile, since the ranges are then
--- for older text.
---@async
function M.refresh()
  session.ensure()
  for _ = 1, 5 do
    local id, version = session.id, documents.newest_version()
    local listed = session.request("orca/review/list", { all = true, diffs = true, summary = true })
    if id == session.id and version == documents.newest_version() then
      return show(in_order(listed.changes), listed.groups)
    end
  end
  M.refresh_soon()
end

function M.refresh_soon()
  if not is_due then
    is_due = true
    vim.defer_fn(function()
      is_due = false
      if daemon.is_ready() then
        task.run(pcall, M.refresh) -- the next notice tries again
      end
    end, 20)
  end
end

---@param buf integer
---@param is_marked boolean
function M.set_marked(buf, is_marked)
  unmarked[buf] = not is_marked or nil
  if scratch.is_usable(buf) then
    hunks.clear(buf)
    M.refresh_soon()
  end
end

--- Returns the changes that are drawn in these lines of the buffer.
---@param buf integer
---@param first integer This is counted from 1.
---@param last number
---@return table[]
function M.in_lines(buf, first, last)
  local found = {}
  for _, hunk in ipairs(placed[buf] or {}) do
    if hunk.first < last and hunk.last + 1 >= first then
      table.insert(found, hunk.change)
    end
  end
  return found
end

--- Goes to the next or the previous change. It goes on into the next file, and from the last change to the first.
---@async
---@param direction 1|-1
function M.step(direction)
  M.refresh()
  local win = places.window() or 0
  local buf, row = api.nvim_win_get_buf(win), api.nvim_win_get_cursor(win)[1] - 1
  local stops, here, target, last_here = {}, {}, nil, 0
  for _, hunk in ipairs(placed[buf] or {}) do
    here[hunk.change] = hunk
  end
  for change in direction > 0 and vim.iter(M.changes) or vim.iter(M.changes):rev() do
    if is_stop(change) then
      table.insert(stops, change)
      last_here = here[change] and #stops or last_here
      target = target or (here[change] and direction * (here[change].first - row) > 0 and change)
    end
  end
  target = target or #stops > 0 and stops[last_here % #stops + 1] or task.fail("There are no changes.")
  local hunk = here[target]
  places.show(target.uri, (hunk and hunk.first or target.range.start.line) + 1, hunk and hunk.from[2])
end

daemon.handle("orca/review/changed", M.refresh_soon)
signals.on("opened", M.refresh_soon)
signals.on("stopped", function()
  show({}, {})
end)
api.nvim_create_autocmd({ "BufReadPost", "BufWinEnter" }, {
  group = api.nvim_create_augroup("orca.review", {}),
  callback = function(event)
    if #M.changes > 0 and places.uri(event.buf) then
      M.refresh_soon()
    end
  end,
})

return M
