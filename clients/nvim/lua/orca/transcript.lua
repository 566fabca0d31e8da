-- Turns a session's events into the blocks of the chat.
local Call = require("orca.call")
local page = require("orca.page")
local places = require("orca.places")
local session = require("orca.session")
local signals = require("orca.signals")
local words = require("orca.words")

local M = {}

local ENDINGS = { cancelled = "Stopped.", max_turns = "It has used all its turns. Say “go on” to continue." }
local NOTES = { info = "OrcaDim", warning = "OrcaWarning", error = "OrcaError" }
local WELCOME = {
  "Orca reads, edits and runs your code. You can go on typing meanwhile, and undo whatever it changes.",
  "",
  "Enter    send, or steer a run",
  "CTRL-J   new line",
  "@ and /  files and commands",
  "g?       all keys",
}

---@class orca.Stream: orca.Block
---@field text string
---@field is_over? boolean

---@type orca.Stream?, orca.Stream?
local answer, thought
---@type table<string, orca.Call>
local running = {}
local prompts = 0
local is_in_run = false
---@type "row"|"text"|nil This is the kind of the last block on the page.
local last_kind
---@type string? This is the session on the page. When another is opened, `session.status` may be of another folder.
local shown

---@param look orca.Look
---@return orca.Block
local function fixed(look)
  return {
    look = function()
      return look
    end,
  }
end

--- Adds a block to the page, and returns it. Rows stand together, and every other block has an empty line around it.
---@generic T: orca.Block
---@param kind "row"|"text"
---@param block T
---@return T
local function add(kind, block)
  if last_kind and not (kind == "row" and last_kind == "row") then
    page.add(fixed({ lines = { "" } }))
  end
  last_kind = kind
  page.add(block)
  return block
end

---@param level "info"|"warning"|"error"
---@param message string
---@return orca.Block
function M.note(level, message)
  return add("text", fixed({ lines = words.lines(message), colour = NOTES[level] }))
end

--- Closes a code fence that `lines` leave open, since it would turn the rest of the chat into code. Returns `lines`.
---@param lines string[]
---@return string[]
local function closed(lines)
  local open
  for _, line in ipairs(lines) do
    local fence, rest = line:match("^(%s*[`~][`~][`~]+)([^`]*)$")
    if fence and not open then
      open = fence
    elseif fence and rest:find("^%s*$") and vim.startswith(vim.trim(fence), vim.trim(open)) then
      open = nil
    end
  end
  return vim.list_extend(lines, { open })
end

---@param self orca.Stream
local function answer_look(self)
  local lines = vim.split(self.text, "\r?\n", { trimempty = true })
  return { lines = self.is_over and closed(lines) or lines }
end

---@param self orca.Stream
local function thought_look(self)
  if not self.is_over then
    return { lines = { "… Thinking" }, colour = "OrcaDim" }
  end
  local lines = closed(vim.split("· Thought\n" .. self.text, "\r?\n", { trimempty = true }))
  return { lines = lines, colour = "OrcaDim", fold = "closed" }
end

---@param stream? orca.Stream
---@param text? string
local function finish(stream, text)
  if stream then
    stream.text, stream.is_over = text or stream.text, true
    page.redraw(stream)
  end
end

---@param stream orca.Stream
---@param text string
---@return orca.Stream
local function append(stream, text)
  stream.text = stream.text .. text
  page.redraw(stream)
  return stream
end

---@param call orca.Call
local function redraw(call)
  if call.parent then
    return redraw(call.parent)
  end
  page.redraw(call)
end

local function end_turn(text)
  finish(thought)
  finish(answer, text)
  answer, thought = nil, nil
end

local function end_run()
  end_turn()
  for _, call in pairs(running) do
    call:finish({ isError = true, output = call.output })
    redraw(call)
  end
  running, is_in_run = {}, false
end

local function attached(attachment)
  local name = attachment.uri and places.label(attachment.uri) or attachment.label or "image"
  if not attachment.range then
    return "+ " .. name
  end
  local first, ending = attachment.range.start.line + 1, attachment.range["end"]
  local last = ending.line + (ending.character > 0 and 1 or 0)
  return ("+ %s:%d%s"):format(name, first, last > first and "-" .. last or "")
end

---@type table<string, fun(event: table, is_live?: boolean)>
local ON = {}

function ON.user(event)
  local lines =
    vim.list_extend(words.lines(event.text), vim.tbl_map(words.one_line, vim.tbl_map(attached, event.attachments)))
  for index, line in ipairs(lines) do
    lines[index] = "> " .. line
  end
  local block = add("text", fixed({ lines = lines, colour = "OrcaPrompt" }))
  if not event.steered then
    block.prompt, prompts, is_in_run = prompts, prompts + 1, true
  end
end

function ON.reasoning_delta(event)
  thought = append(thought or add("row", { text = "", look = thought_look }), event.text)
end

function ON.assistant_delta(event)
  if answer or event.text:find("%S") then
    finish(thought)
    thought, answer = nil, append(answer or add("text", { text = "", look = answer_look }), event.text)
  end
end

function ON.assistant(event)
  if not answer then
    ON.assistant_delta(event, false)
  end
  end_turn(event.text)
end

function ON.retry(event)
  end_turn("")
  local wait = (". Trying again in %d s."):format(math.ceil(event.delaySeconds))
  M.note("warning", event.delaySeconds > 0 and event.message:gsub("%.$", "") .. wait or event.message)
end

function ON.tool_call(event, is_live)
  local call, parent = Call.new(event, is_live), running[event.parentCallId]
  running[event.callId], call.parent = call, parent
  call:set_waiting(vim.list_contains(session.waiting_call_ids, event.callId))
  if parent then
    table.insert(parent.children, call)
    redraw(call)
  else
    end_turn()
    add("row", call)
  end
end

function ON.tool_progress(event)
  local call = running[event.callId]
  if call then
    call:progress(event.text)
    redraw(call)
  end
end

function ON.tool_result(event)
  local call = running[event.callId]
  running[event.callId] = nil
  if call then
    call:finish(event)
    redraw(call)
  end
end

function ON.notice(event)
  if event.code ~= "passing" then
    M.note(event.level, words.notice(event)).command = event.remedy and words.remedy_command(event.remedy)
  end
end

function ON.result(event)
  local ending = is_in_run and ENDINGS[event.status] -- a queued prompt that was withdrawn has a result too
  end_run()
  if ending then
    M.note("info", ending)
  end
end

function ON.error(event)
  end_run()
  M.note("error", event.message .. "\n" .. words.advice(event))
end

---@param event table
---@param is_live boolean
local function take(event, is_live)
  if ON[event.type] and (not event.parentCallId or event.type:find("^tool_")) then
    ON[event.type](event, is_live)
  end
end

signals.on("state", function()
  for id, call in pairs(running) do
    if call:set_waiting(vim.list_contains(session.waiting_call_ids, id)) then
      redraw(call)
    end
  end
end)

signals.on("event", function(event)
  take(event, true)
end)

signals.on("opened", function(events)
  page.clear(shown == session.id)
  answer, thought, running, prompts, is_in_run, last_kind = nil, nil, {}, 0, false, nil
  if #session.prompts == 0 and session.sending == 0 then
    add("text", fixed({ lines = WELCOME, colour = "OrcaDim" }))
  end
  local is_trusted = shown == session.id and session.status and not session.status.trustQuestion
  shown = session.id
  for _, event in ipairs(events) do
    if not (is_trusted and event.remedy and event.remedy.command == "/trust") then
      take(event, false)
    end
  end
end)

signals.on("stopped", function(problem)
  end_run()
  if problem then
    M.note("error", problem)
  end
end)

return M
