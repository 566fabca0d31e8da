-- The pending changes of all chats: shows them, walks through them, keeps and undoes them.
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local hunks = require("orca.hunks")
local motions = require("orca.motions")
local places = require("orca.places")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {
  ---@type table[] These are the pending changes, by file and in the order of each file's text.
  changes = {},
  ---@type table[] Each of these groups holds the changes of one call that changed many files.
  groups = {},
}

---@type table<integer, orca.Hunk[]>
local placed = {}
---@type table<integer, true> These buffers are in a comparison, whose panes virtual lines would put out of step.
local unmarked = {}
local is_due = false
---@type string? This is the id of the session whose change was the last to be undone.
local last_undone

--- Has the windows of a moved file show it at its new place, if the old file is gone and has no unsaved text.
---@param from string
---@param to string
local function follow_move(from, to)
  local document, path = documents.find(from), vim.uri_to_fname(to)
  if
    document
    and not vim.bo[document.buf].modified
    and not vim.uv.fs_stat(vim.uri_to_fname(from))
    and vim.uv.fs_stat(path)
  then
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
  return change.kind ~= "delete" and change.kind ~= "git"
end

---@param changes table[]
local function show(changes)
  for _, change in ipairs(vim.list_extend(vim.list_slice(M.changes), changes)) do
    if change.oldUri then
      follow_move(change.oldUri, change.uri)
      follow_move(change.uri, change.oldUri)
    end
  end
  local by_uri = vim.defaulttable(function()
    return {}
  end)
  local stops = vim.tbl_filter(is_stop, changes)
  for number, change in ipairs(stops) do
    change.place = ("%d of %d"):format(number, #stops)
  end
  for _, change in ipairs(changes) do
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
  signals.publish("OrcaChanges", { count = #changes })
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
    local listed = session.request("orca/review/list", { all = true, diffs = true })
    if id == session.id and version == documents.newest_version() then
      M.groups = listed.groups
      return show(in_order(listed.changes))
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

---@async
function M.redo()
  session.ensure()
  local left = vim.tbl_map(places.label, session.request_of(last_undone or assert(session.id), "orca/review/redo").left)
  M.refresh_soon()
  if #left > 0 then
    task.say(("Left %s, which changed after the undo."):format(table.concat(left, ", ")), vim.log.levels.WARN)
  end
end

--- Keeps or undoes the changes in the given lines of the current buffer. Without lines, it keeps all changes, or undoes
--- all those of one chat.
---@async
---@param verb "keep"|"undo"
---@param first? integer This is counted from 1.
---@param last? integer
---@param force? boolean
function M.settle(verb, first, last, force)
  local buf = api.nvim_get_current_buf()
  M.refresh()
  local own = vim.iter(M.changes):find(function(change)
    return change.sessionId == session.id
  end)
  local latest = (own or M.changes[1] or {}).sessionId
  local chosen = vim.tbl_filter(function(change)
    return verb == "keep" or change.undoneWithAll and change.sessionId == latest
  end, first and {} or M.changes)
  for _, hunk in ipairs(first and placed[buf] or {}) do
    if hunk.first < last and hunk.last + 1 >= first then
      table.insert(chosen, hunk.change)
    end
  end
  if #chosen == 0 then
    task.fail(
      #M.changes == 0 and "There are no changes." or ("No change here. Try :Orca next or :Orca %s all"):format(verb)
    )
  end
  local by_session, left = {}, 0
  for _, change in ipairs(chosen) do
    by_session[change.sessionId] = vim.list_extend(by_session[change.sessionId] or {}, { change.changeId })
  end
  for id, ids in pairs(by_session) do
    last_undone = verb == "undo" and id or last_undone
    left = left + #session.request_of(id, "orca/review/" .. verb, { changeIds = ids, force = force }).conflicts
  end
  M.refresh_soon()
  if left > 0 then
    local advice = force and "" or " :Orca! undo takes back their edits too, and :Orca redo reverses that."
    task.say(
      ("Left %s that somebody has since edited.%s"):format(words.plural(left, "change"), advice),
      vim.log.levels.WARN
    )
  end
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
signals.on("opened", function()
  last_undone = nil
  M.refresh_soon()
end)
signals.on("stopped", function()
  show({})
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
