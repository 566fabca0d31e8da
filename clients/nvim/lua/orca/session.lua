-- The session that the chat shows.
local daemon = require("orca.daemon")
local places = require("orca.places")
local signals = require("orca.signals")
local task = require("orca.task")

---@class orca.Draft
---@field text string
---@field attachments table[]
---@field is_command? boolean If this is true and the draft is refused, it does not go into the input.

---@class orca.Session
---@field id? string
---@field root? string
---@field mode? string
---@field chosen_mode? string This is nil if `mode` comes from the config, or is the default.
---@field model? string
---@field effort? string This is the reasoning effort, if one is set.
---@field plan_mode? string If a plan waits to be approved, this is the mode to carry it out in.
---@field leaving_note? string If work would go on after Neovim has quit, this says so.
---@field status? table This is the latest answer to `orca/status`.
---@field passing? string This notice holds only until the run goes on, or its question closes.
---@field context? { usedTokens: integer, windowTokens: integer }
local M = {
  is_running = false,
  --- This counts the prompts and commands that have been sent, and that the daemon has not answered yet.
  sending = 0,
  usage = { inputTokens = 0, cachedTokens = 0, outputTokens = 0, cost = 0 },
  ---@type string[] This holds the text of each prompt.
  prompts = {},
  ---@type table[] These prompts have been sent, and are not in the conversation yet.
  queue = {},
  ---@type { text: string, status: string }[] This is the model's plan.
  todo = {},
  ---@type { callId: string, name: string, status: "working"|"waiting" }[]
  subagents = {},
  ---@type string[] These calls wait for an answer.
  waiting_call_ids = {},
  is_isolated = false,
  --- This counts the files in the session's copy that have work that the project lacks.
  unapplied_count = 0,
}

local STATUS_POLL_MS = 1000

local is_open = false
local last_seq = 0
---@type function[]? While a session is being opened, this holds the tasks that wait for it.
local opening
---@type table[] These are the live events that came while a session was being opened.
local held = {}
---@type table<string, true?> These are the ids of the prompts that were sent from here.
local sent_ids = {}
local poll = assert(vim.uv.new_timer())

---@async
function M.refresh_status()
  M.status = daemon.request("orca/status", M.root and { cwd = M.root })
  signals.send("changed")
  for _, server in ipairs(M.status.mcpServers) do
    if server.state == "starting" then
      poll:start(STATUS_POLL_MS, 0, function()
        vim.schedule_wrap(task.run)(M.refresh_status)
      end)
    end
  end
end

--- Returns whether a model has to be set up before a prompt can be sent.
---@param status table This is an answer to `orca/status`.
---@return boolean
function M.lacks_model(status)
  return status.provider ~= nil and not (M.model or status.ready or status.model)
end

--- Moves the prompts of this window that a failed run has left behind into the input, since nothing would send them.
local function take_back_held()
  local ids = {}
  for _, each in ipairs(M.queue) do
    if each.status == "held" and sent_ids[each.promptId] then
      sent_ids[each.promptId] = nil
      table.insert(ids, each.promptId)
    end
  end
  if #ids > 0 then
    task.run(M.take_back, ids)
  end
end

local function take_state(state)
  if state.sessionId == M.id then
    M.mode, M.model, M.is_running, M.queue = state.mode, state.model, state.activity ~= "idle", state.queue
    M.chosen_mode, M.plan_mode, M.leaving_note = state.chosenMode, state.planMode, state.leavingNote
    M.passing = M.waiting_call_ids[1] == state.waitingCallIds[1] and M.passing or nil
    M.effort, M.subagents, M.waiting_call_ids = state.effort, state.subagents, state.waitingCallIds
    M.todo, M.is_isolated, M.unapplied_count = state.todo, state.isolated, state.unappliedCount
    take_back_held()
  end
  signals.send("state", state)
  signals.send("changed")
end

--- Moves the waiting prompts with these ids back into the input. Without ids, it moves all of them.
---@async
---@param ids? string[]
function M.take_back(ids)
  local drafts = M.request("orca/session/withdraw", { promptIds = ids }).prompts
  for draft in vim.iter(drafts):rev() do
    signals.send("unsent", draft)
  end
  if #drafts > 0 and vim.fn.bufwinid("orca://input") == -1 then
    task.say("What was waiting has not been sent. :Orca ask shows it.")
  end
end

--- Records the prompt or the context size that an event tells of, whether the event is live or replayed.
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
  local passing = event.code == "passing" and event.message or nil
  if not event.parentCallId and passing ~= M.passing then
    M.passing = passing
    signals.send("changed")
  end
  if event.type == "usage" then
    for name, total in pairs(M.usage) do
      M.usage[name] = total + (event[name] or 0)
    end
  elseif not event.parentCallId and (event.type == "result" or event.type == "error") then
    task.run(M.refresh_status)
  end
  signals.send("event", event)
  signals.publish("OrcaEvent", event)
  if not event.type:find("_delta$") and event.type ~= "tool_progress" then
    signals.send("changed")
  end
end

local function on_event(params)
  local event = params.event
  if opening then
    return table.insert(held, params)
  elseif event.type == "file_changed" then
    signals.send("file_changed", event, params.sessionId == M.id)
  end
  if params.sessionId == M.id and event.seq > last_seq then
    take(event)
  end
end

---@async
---@param id? string
---@param mode? string
---@param isolated? boolean
local function load(id, mode, isolated)
  id = id or daemon.request("orca/session/new", { cwd = places.root(), mode = mode, isolated = isolated }).sessionId
  local opened, previous = daemon.request("orca/session/open", { sessionId = id, summary = true }), is_open and M.id
  M.id, M.root, M.prompts, M.context, M.passing, is_open = id, opened.cwd, {}, nil, nil, true
  take_state(opened.state)
  for name in pairs(M.usage) do
    M.usage[name] = opened.usage[name] or 0
  end
  vim.tbl_map(absorb, opened.events)
  last_seq = #opened.events > 0 and opened.events[#opened.events].seq or 0
  if previous and previous ~= id then
    task.run(pcall, daemon.request, "orca/session/close", { sessionId = previous, whenIdle = true }) -- it may be gone
  end
  signals.send("opened", opened.events, opened.draft)
  task.run(M.refresh_status)
  local unsent = vim.iter(M.queue):map(function(each)
    return each.status == "held" and each.promptId or nil
  end)
  if unsent:peek() then
    task.run(M.take_back, unsent:totable())
  end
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
---@param isolated? boolean
function M.open(id, mode, isolated)
  wait_for_turn()
  opening = {}
  local is_loaded, failure = pcall(function()
    daemon.start()
    load(id, mode, isolated)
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
    local id, mode = M.prompts[1] and M.id or nil, M.chosen_mode
    M.id, M.prompts = nil, {} -- if it cannot be opened, the next try gives a new one
    M.open(id, not id and mode or nil)
  end
end

--- Sends a request about the shown session, and returns the result.
---@async
---@param method string
---@param params? table
function M.request(method, params)
  M.ensure()
  return daemon.request(method, vim.tbl_extend("force", params or {}, { sessionId = M.id }))
end

--- Sends a request about the session `id`, and returns the result. If that is not the shown session, it is then closed
--- again.
---@async
---@param id string
---@param method string
---@param params? table
function M.request_of(id, method, params)
  local answer = daemon.request(method, vim.tbl_extend("force", params or {}, { sessionId = id }))
  if id ~= M.id then
    daemon.request("orca/session/close", { sessionId = id, whenIdle = true })
  end
  return answer
end

--- Calls `work` as `pcall` does. The session counts as working meanwhile.
---@async
---@param work async fun(): any
---@return boolean, any
function M.while_sending(work)
  M.sending = M.sending + 1
  signals.send("changed")
  local is_done, result = pcall(work)
  M.sending = M.sending - 1
  signals.send("changed")
  return is_done, result
end

--- Sends a draft, and returns the daemon's answer. A draft that is not sent goes back into the input.
---@async
---@param draft orca.Draft
---@param options { queue?: boolean, active?: table, editInPlace?: boolean, typingSeconds?: number }
---@return table
function M.send(draft, options)
  local is_answered, sent = M.while_sending(function()
    M.ensure()
    if #M.prompts == 0 and not M.is_running and vim.uv.fs_realpath(places.root()) ~= vim.uv.fs_realpath(M.root) then
      M.open(nil, M.chosen_mode, M.is_isolated) -- a chat works where the user is when they first write in it
    end
    return M.request(
      "orca/session/send",
      vim.tbl_extend("force", options, { text = draft.text, attachments = draft.attachments, mentions = true })
    )
  end)
  if is_answered and sent.promptId then
    sent_ids[sent.promptId] = true
  end
  if not is_answered or sent.outcome == "unsent" then
    if not draft.is_command then
      signals.send("unsent", draft)
    end
    return is_answered and task.fail(sent.message) or error(sent, 0)
  end
  return sent
end

--- Stops the run, and hands back the prompts that were queued behind it.
---@async
function M.stop()
  if is_open then
    M.take_back()
    M.request("orca/session/cancel")
  end
end

daemon.handle("orca/event", on_event)
daemon.handle("orca/session/state", take_state)
daemon.handle("orca/session/rebuilt", function(params)
  if params.sessionId == M.id then
    task.run(M.open, M.id)
  end
end)
signals.on("lost", function()
  task.run(M.ensure)
end)
signals.on("stopped", function()
  is_open, M.is_running, M.queue, M.leaving_note = false, false, {}, nil
  M.passing, M.subagents, M.waiting_call_ids = nil, {}, {}
  signals.send("changed")
end)

return M
