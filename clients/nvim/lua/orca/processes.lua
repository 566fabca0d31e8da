-- The commands that the shown session has running in the background.
local daemon = require("orca.daemon")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local M = {
  ---@type { processId: integer, command: string }[]
  running = {},
}

local function show(running)
  M.running = running
  signals.send("changed")
end

---@async
local function refresh()
  local id = session.id
  local listed = daemon.request("orca/process/list", { sessionId = id }).processes
  if id == session.id then
    show(vim.tbl_filter(function(each)
      return each.running
    end, listed))
  end
end

local function refresh_soon()
  task.run(pcall, refresh) -- the next notice tries again
end

--- Lists the running processes, and stops the one that the user chooses.
---@async
function M.choose()
  if #M.running == 0 then
    task.fail("Nothing is running in the background.")
  end
  local chosen = task.choose("Stop a process", M.running, function(each)
    return words.one_line(each.command)
  end)
  session.request("orca/process/stop", { processId = chosen.processId })
  task.say("Stopped " .. words.one_line(chosen.command))
end

daemon.handle("orca/process/changed", refresh_soon)
signals.on("opened", refresh_soon)
signals.on("stopped", function()
  show({})
end)

return M
