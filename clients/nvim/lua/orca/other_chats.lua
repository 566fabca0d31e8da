-- The chats of this folder that are not shown, and that are at work or have ended unseen.
local daemon = require("orca.daemon")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")

local M = {
  ---@type table<string, integer> This maps each standing, such as `waiting`, to the number of chats that have it.
  counts = {},
  ---@type table<string, string> This maps the id of each chat to its title.
  titles = {},
}

local STANDINGS_WITH_WORK = { "unapplied", "unreviewed" }

---@type table<string, string>
local activities = {}
---@type table<string, true?> These chats were running when the user left them, and have not been shown since.
local left_at_work = {}
---@type string?
local shown

local function show(counts)
  M.counts = counts
  signals.send("changed")
end

---@async
local function refresh()
  local counts = {}
  for _, each in ipairs(daemon.request("orca/session/list").sessions) do
    M.titles[each.sessionId] = each.title
    if each.sessionId ~= session.id then
      local is_news = left_at_work[each.sessionId] and vim.list_contains(STANDINGS_WITH_WORK, each.standing)
      local standing = is_news and "finished" or each.standing
      counts[standing] = (counts[standing] or 0) + 1
    end
  end
  show(counts)
end

local function refresh_soon()
  task.run(pcall, refresh) -- the next change tries again
end

signals.on("state", function(state)
  if state.sessionId ~= session.id and (state.activity == "idle" or state.activity ~= activities[state.sessionId]) then
    refresh_soon()
  end
  activities[state.sessionId] = state.activity
end)
signals.on("opened", function()
  if shown and activities[shown] ~= "idle" then
    left_at_work[shown] = true
  end
  shown = assert(session.id)
  left_at_work[shown] = nil
  refresh_soon()
end)
signals.on("stopped", function()
  show({})
end)

return M
