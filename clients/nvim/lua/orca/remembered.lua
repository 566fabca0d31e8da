-- Lists the lasting permissions or the agent's notes, and removes the one that is chosen.
local session = require("orca.session")
local task = require("orca.task")
local words = require("orca.words")

local M = {}

local SCOPES = { session = "this chat", workspace = "all chats here", user = "every project" }

---@async
---@param prompt string
---@param what string
---@param list string
---@param remove string
local function choose(prompt, what, list, remove)
  local items = session.request(list).items
  if #items == 0 then
    task.fail(("There are no %s here."):format(what))
  end
  local chosen = task.choose(prompt, items, function(each)
    return ("%s  (%s)"):format(each.text, SCOPES[each.scope])
  end)
  session.request(remove, { ids = { chosen.id } })
  task.say("Removed: " .. words.one_line(chosen.text))
end

---@async
function M.grants()
  choose("Revoke", "lasting permissions", "orca/grant/list", "orca/grant/revoke")
end

---@async
function M.notes()
  choose("Forget", "notes", "orca/memory/list", "orca/memory/forget")
end

return M
