-- Applies or ignores the settings of the chat's folder.
local daemon = require("orca.daemon")
local questions = require("orca.questions")
local session = require("orca.session")
local task = require("orca.task")

local M = {}

---@async
---@param root string
---@param question? string This is the question that the user has said yes to. Without one, trust is taken back.
local function set(root, question)
  local params = { uri = vim.uri_from_fname(root), trusted = question ~= nil, question = question }
  local mode = session.mode
  daemon.request("orca/workspace/trust", params)
  session.refresh_status() -- the chat is drawn from it
  session.open(session.id)
  local folder = vim.fn.fnamemodify(root, ":~")
  local switch = session.mode ~= mode and (" The mode is now %s."):format(session.mode) or ""
  task.say(("The settings and MCP servers of %s are %s.%s"):format(folder, question and "trusted" or "ignored", switch))
end

--- Shows what trusting the folder would apply, and applies it after a yes.
---@async
function M.offer()
  session.ensure()
  local root = assert(session.root)
  local question = daemon.request("orca/status", { cwd = root }).trustQuestion
    or task.fail("This folder is trusted. :Orca trust no takes that back.")
  if not questions.confirm(question, true) then
    task.fail("Nothing was applied.")
  end
  set(root, question)
end

---@async
function M.revoke()
  session.ensure()
  set(assert(session.root))
end

return M
