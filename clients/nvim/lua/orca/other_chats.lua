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

---@type table<string, string>
local activities = {}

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
      counts[each.standing] = (counts[each.standing] or 0) + 1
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
signals.on("opened", refresh_soon)
signals.on("stopped", function()
  show({})
end)

return M
