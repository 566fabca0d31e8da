-- The agent's pending changes: shows them, walks through them, keeps and undoes them.
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local hunks = require("orca.hunks")
local places = require("orca.places")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {
  ---@type table[] In the order of their files' text.
  changes = {},
}

local TITLE = "Orca's changes"
local KINDS = { create = "new file", move = "moved", delete = "deleted" }

---@type table<integer, orca.Hunk[]>
local placed = {}
---@type integer?
local list_id
local is_due = false

---@param change table
local function list_item(change)
  local shown = vim.trim(change.newText) ~= "" and "+ " .. vim.trim(change.newText) or "- " .. vim.trim(change.oldText)
  local what = KINDS[change.kind] or words.cut(words.one_line(shown:sub(1, 400)), 100)
  local line = change.range.start.line + 1
  return { bufnr = places.buffer(change.uri), lnum = line, text = (change.conflict and "typed over: " or "") .. what }
end

---@param changes table[]
local function show(changes)
  local by_uri = vim.defaulttable(function()
    return {}
  end)
  for _, change in ipairs(changes) do
    table.insert(by_uri[change.uri], change)
  end
  vim.tbl_map(hunks.clear, vim.tbl_filter(api.nvim_buf_is_loaded, vim.tbl_keys(placed)))
  M.changes, placed = changes, {}
  for uri, own in pairs(by_uri) do
    local document = documents.find(uri)
    if document then
      placed[document.buf] = hunks.placed(document, own)
      hunks.draw(document.buf, placed[document.buf])
    end
  end
  if list_id and vim.fn.getqflist({ id = list_id }).id == list_id then
    local at = vim.fn.getqflist({ id = list_id, idx = 0 }).idx
    vim.fn.setqflist({}, "r", { id = list_id, items = vim.tbl_map(list_item, changes), idx = math.max(1, at) })
  end
  signals.send("changed")
end

--- Asks again if a key came in between, since the ranges are then for older text.
---@async
local function refresh()
  session.ensure()
  for _ = 1, 5 do
    local id, version = session.id, documents.newest_version()
    local changes = session.request("orca/review/list").changes
    if id == session.id and version == documents.newest_version() then
      return show(changes)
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
        task.run(pcall, refresh) -- the next notice tries again
      end
    end, 20)
  end
end

---@param conflicts string[]
function M.warn_of(conflicts)
  if #conflicts > 0 then
    task.say(
      ("Left %s that somebody has since edited."):format(words.plural(#conflicts, "change")),
      vim.log.levels.WARN
    )
  end
end

--- Those in the given lines of the current buffer; without any, all.
---@async
---@param verb "keep"|"undo"
---@param first? integer From 1.
---@param last? integer
function M.settle(verb, first, last)
  local buf = api.nvim_get_current_buf()
  refresh()
  local chosen = first and {} or M.changes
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
  local ids = vim.tbl_map(function(change)
    return change.changeId
  end, chosen)
  M.warn_of(session.request("orca/review/" .. verb, { changeIds = ids }).conflicts)
end

--- Goes on into the next file, and round again.
---@async
---@param direction 1|-1
function M.step(direction)
  refresh()
  local win = places.window() or 0
  local buf, row = api.nvim_win_get_buf(win), api.nvim_win_get_cursor(win)[1] - 1
  local stops, here, target, last_here = {}, {}, nil, 0
  for _, hunk in ipairs(placed[buf] or {}) do
    here[hunk.change] = hunk
  end
  for change in direction > 0 and vim.iter(M.changes) or vim.iter(M.changes):rev() do
    if change.kind ~= "delete" then
      table.insert(stops, change)
      last_here = here[change] and #stops or last_here
      target = target or (here[change] and direction * (here[change].first - row) > 0 and change)
    end
  end
  target = target or #stops > 0 and stops[last_here % #stops + 1] or task.fail("There are no changes.")
  local hunk = here[target]
  places.show(target.uri, (hunk and hunk.first or target.range.start.line) + 1, hunk and hunk.from[2])
end

--- Puts them in the quickfix list, which then stays current.
---@async
function M.list()
  refresh()
  if #M.changes == 0 then
    task.fail("There are no changes.")
  end
  vim.fn.setqflist({}, " ", { title = TITLE, items = vim.tbl_map(list_item, M.changes) })
  list_id = vim.fn.getqflist({ id = 0 }).id
  places.enter_window()
  vim.cmd("belowright copen " .. math.min(10, #M.changes + 1))
end

--- Sets the current file beside its text without the changes.
---@async
function M.compare()
  places.enter_window()
  local win, buf = api.nvim_get_current_win(), api.nvim_get_current_buf()
  local uri = places.uri(buf) --[[@as string]]
  local text = session.request("orca/review/original", { uri = uri }).text or task.fail("This file has no changes.")
  local original = scratch.buffer("original/" .. vim.fs.basename(places.label(uri)), vim.bo[buf].filetype)
  scratch.write(original, 0, -1, words.lines((text:gsub("\r?\n$", ""))))
  vim.bo[original].bufhidden = "wipe"
  for _, each in ipairs({ api.nvim_open_win(original, false, { split = "left", win = win }), win }) do
    api.nvim_win_call(each, vim.cmd.diffthis)
  end
end

daemon.handle("orca/review/changed", M.refresh_soon)
signals.on("opened", M.refresh_soon)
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
