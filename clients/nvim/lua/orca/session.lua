-- The session that the chat shows.
local daemon = require("orca.daemon")
local places = require("orca.places")
local signals = require("orca.signals")
local task = require("orca.task")

---@class orca.Draft
---@field text string
---@field attachments table[]

---@class orca.Waiting: orca.Draft
---@field is_steering boolean
---@field request? integer

---@class orca.Session
---@field id? string
---@field root? string
---@field mode? string
---@field model? string
---@field status? table The answer to `orca/status`.
---@field context? { usedTokens: integer, windowTokens: integer }
local M = {
  is_running = false,
  usage = { inputTokens = 0, outputTokens = 0, cost = 0 },
  ---@type string[] The text of each prompt.
  prompts = {},
  ---@type orca.Waiting[] Sent, and not in the conversation yet.
  waiting = {},
}

local STATUS_POLL_MS = 1000

local is_open = false
local last_seq = 0
---@type function[]? While a session is being opened, the tasks that wait for it.
local opening
---@type table[] The live events that came meanwhile.
local held = {}
---@type table<string, true> Sessions that were left in mid-run, to be closed when they end.
local left = {}
local poll = assert(vim.uv.new_timer())

---@async
function M.refresh_status()
  M.status = daemon.request("orca/status")
  signals.send("changed")
  for _, server in ipairs(M.status.mcpServers) do
    if server.state == "starting" then
      poll:start(STATUS_POLL_MS, 0, function()
        vim.schedule_wrap(task.run)(M.refresh_status)
      end)
    end
  end
end

---@param entry? orca.Waiting
---@return boolean was_waiting
local function drop(entry)
  for index, each in ipairs(M.waiting) do
    if each == entry then
      table.remove(M.waiting, index)
      signals.send("changed")
      return true
    end
  end
  return false
end

--- What both a replay and a live event tell.
local function absorb(event)
  if event.parentCallId then
    return
  elseif event.type == "context" then
    M.context = event
  elseif event.type == "user" and not event.steered then
    table.insert(M.prompts, event.text)
  end
end

local function take(event)
  absorb(event)
  local is_own = not event.parentCallId
  if event.type == "usage" then
    for name, total in pairs(M.usage) do
      M.usage[name] = total + (event[name] or 0)
    end
  elseif is_own and event.type == "user" then
    M.is_running = M.is_running or not event.steered -- steering that a stopped run left behind starts nothing
    drop(vim.iter(M.waiting):find(function(each)
      return each.text == event.text
    end) or M.waiting[1]) -- the text differs if the daemon masked a key in it
  elseif is_own and (event.type == "result" or event.type == "error") then
    M.is_running = false
    task.run(M.refresh_status)
  end
  signals.send("event", event)
  signals.publish("OrcaEvent", event)
  if not event.type:find("_delta$") and event.type ~= "tool_progress" then
    signals.send("changed")
  end
end

---@async
---@param id string
local function close_if_idle(id)
  left[id] = daemon.request("orca/session/open", { sessionId = id }).running or nil
  if not left[id] and id ~= M.id then
    daemon.request("orca/session/close", { sessionId = id })
  end
end

local function on_event(params)
  local event = params.event
  if opening then
    table.insert(held, params)
  elseif params.sessionId == M.id and event.seq > last_seq then
    take(event)
  elseif left[params.sessionId] and (event.type == "result" or event.type == "error") then
    task.run(close_if_idle, params.sessionId)
  end
end

---@async
---@param id? string
---@param mode? string
local function load(id, mode)
  id = id or daemon.request("orca/session/new", { cwd = places.root(), mode = mode }).sessionId
  local opened, previous = daemon.request("orca/session/open", { sessionId = id }), is_open and M.id
  M.id, M.root, M.mode, M.model, M.is_running = id, opened.cwd, opened.mode, opened.model, opened.running
  M.prompts, M.context, is_open = {}, nil, true
  for name in pairs(M.usage) do
    M.usage[name] = opened.usage[name] or 0
  end
  vim.tbl_map(absorb, opened.events)
  last_seq = #opened.events > 0 and opened.events[#opened.events].seq or 0
  if previous and previous ~= id then
    M.waiting = {}
    task.run(pcall, close_if_idle, previous) -- it may have been deleted
  end
  signals.send("opened", opened.events)
  task.run(M.refresh_status)
end

---@async
local function wait_for_turn()
  while opening do
    task.await(function(resume)
      table.insert(opening, resume)
    end)
  end
end

--- Shows a stored session, or without an id, a new one.
---@async
---@param id? string
---@param mode? string
function M.open(id, mode)
  wait_for_turn()
  opening = {}
  local is_loaded, failure = pcall(function()
    daemon.start()
    load(id, mode)
  end)
  local waiters, events = opening, held
  opening, held = nil, {}
  vim.tbl_map(on_event, events)
  for _, resume in ipairs(waiters) do
    vim.schedule(resume)
  end
  return is_loaded or error(failure, 0)
end

--- Starts the daemon if need be, and comes back to the same chat after it has ended.
---@async
function M.ensure()
  wait_for_turn()
  if not is_open then
    local id, mode = M.prompts[1] and M.id or nil, M.mode
    M.id, M.prompts = nil, {} -- if it cannot be opened, the next try gives a new one
    M.open(id, not id and mode or nil)
  end
end

--- A request about this session.
---@async
---@param method string
---@param params? table
---@param on_sent? fun(id: integer)
function M.request(method, params, on_sent)
  M.ensure()
  return daemon.request(method, vim.tbl_extend("force", params or {}, { sessionId = M.id }), on_sent)
end

---@async
---@param entry orca.Waiting
---@param more table
local function deliver(entry, more)
  M.ensure()
  if #M.prompts == 0 and #M.waiting == 1 and vim.uv.fs_realpath(places.root()) ~= vim.uv.fs_realpath(M.root) then
    M.open(nil, M.mode) -- a chat works where the user is when they first write in it
    M.waiting = { entry }
  end
  if entry.is_steering then
    return M.request("orca/session/steer", { text = entry.text })
  end
  local params = vim.tbl_extend("force", more, { text = entry.text, attachments = entry.attachments, mentions = true })
  M.request("orca/session/prompt", params, function(id)
    entry.request = id
  end)
  task.fail() -- if it is still waiting, its run ended before it began
end

--- Steers a run that is under way, if the draft is plain text. What is never sent is handed back.
---@async
---@param draft orca.Draft
---@param options { queue?: boolean, active?: table, editInPlace?: boolean }
function M.send(draft, options)
  local is_steering = M.is_running and not options.queue and #draft.attachments == 0 and not draft.text:find("^/")
  local entry = { text = draft.text, attachments = draft.attachments, is_steering = is_steering }
  table.insert(M.waiting, entry)
  signals.send("changed")
  local is_sent, failure = pcall(deliver, entry, { active = options.active, editInPlace = options.editInPlace })
  if not is_sent then
    if drop(entry) then
      signals.send("unsent", draft)
    end
    error(failure, 0)
  end
end

--- Stops the run, and hands back the prompts that were queued behind it.
---@async
function M.stop()
  for _, entry in ipairs(vim.list_slice(M.waiting)) do
    if entry.request and drop(entry) then
      daemon.notify("$/cancelRequest", { id = entry.request })
      signals.send("unsent", entry)
    end
  end
  if is_open then
    M.request("orca/session/cancel")
  end
end

daemon.handle("orca/event", on_event)
signals.on("stopped", function()
  is_open, M.is_running, left = false, false, {}
  for _, entry in ipairs(vim.list_slice(M.waiting)) do
    if entry.is_steering and drop(entry) then
      signals.send("unsent", entry)
    end
  end
  signals.send("changed")
end)

return M
