-- Lists the subagents that are at work, and stops one alone.
local prompts = require("orca.prompts")
local session = require("orca.session")
local task = require("orca.task")

local M = {}

local STATES = { working = "working", waiting = "waits for your answer" }

--- Stops the subagent that the user picks. The daemon reads an argument, such as `stop NAME`.
---@async
---@param argument string
function M.act(argument)
  if argument ~= "" and argument ~= "stop" then
    return prompts.slash("subagents " .. argument)
  elseif #session.subagents == 0 then
    task.fail("No subagent is at work.")
  end
  local chosen = task.choose("Stop a subagent", session.subagents, function(each)
    return ("%s: %s"):format(each.name, STATES[each.status])
  end)
  session.request("orca/subagent/stop", { callId = chosen.callId })
end

return M
