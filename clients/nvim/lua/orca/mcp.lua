-- Lists the MCP servers, and lets the user add or mend one.
local places = require("orca.places")
local scratch = require("orca.scratch")
local session = require("orca.session")
local task = require("orca.task")
local trust = require("orca.trust")
local words = require("orca.words")

local M = {}

local OUTPUT_ROWS = 12
local NEW_FILE = {
  "{",
  '  "mcpServers": {',
  '    "NAME": { "command": "PROGRAM", "args": [] }',
  "  }",
  "}",
}
local LABELS = {
  restart = "Restart",
  off = "Turn off",
  on = "Turn on",
  login = "Log in",
  inputs = "Enter its values",
  output = "Show its last output",
  file = "Open its settings",
}

---@param server table
---@return string
function M.line(server)
  if not server.state then
    return server.name .. ": off"
  end
  local state = server.state == "ready" and words.plural(server.toolCount, "tool") or server.state:gsub("_", " ")
  return vim.trim(
    ("%s: %s. %s %s"):format(server.name, state, server.lastError or "", table.concat(server.setAside, " "))
  )
end

--- Shows the end of what a server wrote before it failed, in a window that does not take the cursor.
---@param server table
local function show_output(server)
  local buf, lines = scratch.buffer("mcp-output", "orca-output"), words.lines(vim.trim(server.lastOutput))
  scratch.write(buf, 0, -1, lines)
  vim.bo[buf].bufhidden = "wipe"
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = buf, nowait = true, desc = "Close" })
  local place = { split = "below", win = -1, height = math.min(#lines, OUTPUT_ROWS) + 1 }
  vim.api.nvim_win_set_cursor(scratch.window(buf, place, { winbar = words.literal(server.name) }), { #lines, 0 })
end

--- Opens the folder's `.mcp.json`. If there is none, the buffer gets an example.
local function add()
  local path = vim.fs.joinpath(assert(session.root), ".mcp.json")
  places.show(vim.uri_from_fname(path))
  if not vim.uv.fs_stat(path) and not vim.bo.modified then
    vim.api.nvim_buf_set_lines(0, 0, -1, true, NEW_FILE)
  end
  task.say("Save it, and then :Orca trust starts the server.")
end

---@async
---@param server table
---@param action string
local function control(server, action)
  local values = vim.empty_dict()
  for _, input in ipairs(action == "inputs" and server.inputs or {}) do
    values[input.id] = vim.fn.inputsecret(input.description .. ": ")
  end
  local done = session.request("orca/mcp/control", { name = server.name, action = action, values = values })
  if done.url then
    task.say("To log in, open " .. done.url)
    vim.ui.open(done.url)
  elseif done.message then
    task.say(done.message, vim.log.levels.WARN)
  end
  session.refresh_status()
end

---@async
---@param server table
local function act_on(server)
  local actions = server.state and { "restart", "off" } or { "on" }
  vim.list_extend(actions, { server.canLogIn and "login" or nil })
  vim.list_extend(actions, { server.inputs and server.inputs[1] and "inputs" or nil })
  vim.list_extend(actions, { server.lastOutput and "output" })
  vim.list_extend(actions, { server.file and "file" })
  local action = task.choose(server.name, actions, function(each)
    return LABELS[each]
  end)
  if action == "output" then
    show_output(server)
  elseif action == "file" then
    places.show(server.file)
  else
    control(server, action)
  end
end

---@async
function M.list()
  session.ensure()
  session.refresh_status()
  local status = assert(session.status)
  local rows = vim.list_slice(status.mcpServers)
  for _, name in ipairs(status.mcpServersOff) do
    table.insert(rows, { name = name })
  end
  if #status.ignoredSettings > 0 then
    local label = "Review what is ignored: " .. table.concat(status.ignoredSettings, ", ")
    table.insert(rows, { label = label, act = trust.offer })
  end
  table.insert(rows, { label = "Add a server", act = add })
  local row = task.choose("MCP servers", rows, function(each)
    return each.label or M.line(each)
  end)
  local act = row.act or act_on
  act(row)
end

return M
