-- What the daemon waits to hear from the user. A question is shown beside them, and never takes the cursor.
local daemon = require("orca.daemon")
local other_chats = require("orca.other_chats")
local places = require("orca.places")
local scratch = require("orca.scratch")
local remarks = require("orca.remarks")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

--- A question takes no yes for this long, so that a key that repeats cannot answer the next question unseen.
local UNSEEN_MS = 350
local NO_QUESTION = "There is no question."
local JUST_ANSWERED_MS = 1000
local PROSE_ROWS = 5
local TITLE_CELLS = 40
local NAMESPACE = api.nvim_create_namespace("orca.questions")
local SANDBOX_OFFER = ":Orca allow sandbox (gb in the chat): edits and confined commands then need no question."
local DIFF_COLOURS = { ["+"] = "OrcaAdded", ["-"] = "OrcaRemoved", ["@"] = "OrcaDim" }

---@alias orca.Decision "once"|"session"|"workspace"|"sandbox"|"deny"

---@class orca.Question
---@field lines [string, string?][] These are the lines to show, each with its highlight.
---@field is_lasting boolean This is true if a yes can cover more than this call.
---@field offers_sandbox? boolean
---@field choices? string[] If the model itself asks, these are the answers that it suggests.
---@field params? table These are the params of the `orca/approval` request.
---@field is_invited? boolean This is true if a command of the user's asks, and not a run.
---@field resume? function
---@field shown_at? integer

---@type orca.Question[]
local open = {}
local settled_at = -math.huge

---@return orca.Question?
function M.first()
  return open[1]
end

---@return boolean
function M.was_just_answered()
  return vim.uv.now() - settled_at < JUST_ANSWERED_MS
end

--- Returns whether the open question was first shown within the last `seconds`, or has not been shown at all.
---@param seconds? number
---@return boolean
function M.came_within(seconds)
  return open[1] ~= nil and seconds ~= nil and vim.uv.now() - (open[1].shown_at or math.huge) < seconds * 1000
end

---@param question orca.Question
---@return boolean
function M.is_of_another_chat(question)
  return question.params ~= nil and question.params.sessionId ~= session.id
end

--- Sorts the questions so that those of the open chat come first. A question that moves has to be seen anew before it
--- can be answered.
local function put_in_order()
  local own, others = {}, {}
  for _, question in ipairs(open) do
    table.insert(M.is_of_another_chat(question) and others or own, question)
  end
  local first = open[1]
  open = vim.list_extend(own, others)
  if first ~= open[1] then
    first.shown_at, open[1].shown_at = nil, nil
  end
end

---@param question orca.Question
---@param decision orca.Decision
---@param message? string
local function settle(question, decision, message)
  open = vim.tbl_filter(function(each)
    return each ~= question
  end, open)
  settled_at = vim.uv.now()
  question.resume(decision, message)
  signals.send("changed")
end

---@async
---@param question orca.Question
---@return orca.Decision, string?
local function ask(question)
  return task.await(function(resume)
    question.resume = resume
    table.insert(open, question)
    remarks.withdraw(NO_QUESTION)
    put_in_order()
    signals.send("changed")
    signals.publish("OrcaQuestion", question.params)
  end)
end

---@param decision orca.Decision
---@param message? string
function M.answer(decision, message)
  local question = open[1] or task.fail(NO_QUESTION)
  if question.choices and decision ~= "deny" then
    task.fail("The agent asks a question. Send your answer, or skip it with :Orca deny.")
  elseif decision == "sandbox" and not question.offers_sandbox then
    task.fail("This question does not offer that. `:Orca mode sandbox` switches the mode.")
  elseif decision == "deny" or vim.uv.now() - (question.shown_at or math.huge) >= UNSEEN_MS then
    settle(question, decision, message)
  else
    task.fail("That question has only just come. Look at it, and answer again.")
  end
end

--- Closes the questions that the user's own commands have asked, so that a later yes to the model cannot answer one.
function M.move_on()
  for _, question in ipairs(open) do
    if question.is_invited then
      settle(question, "deny")
    end
  end
end

--- Returns whether a number picks by position. Among choices that start with numbers, it means itself.
---@param choices string[]
---@return boolean
local function has_positions(choices)
  return not vim.iter(choices):any(function(choice)
    return choice:find("^%d") ~= nil
  end)
end

--- Answers the open question, if it is the model's, with a choice, its position, or any words.
---@param text string
function M.reply(text)
  local question = open[1]
  if not question.choices then
    task.fail("This question takes :Orca allow or :Orca deny.")
  elseif text == "" then
    task.fail("Give the answer after :Orca answer, or skip the question with :Orca deny.")
  end
  local by_position = has_positions(question.choices) and question.choices[tonumber(text:match("^%d+$"))]
  settle(question, "once", by_position or text)
end

--- Returns what stands above a question: the chat that it is from, or else a notice that bears on it.
---@param question orca.Question
---@return string?
function M.heading(question)
  if not M.is_of_another_chat(question) then
    return session.passing
  end
  local title = other_chats.titles[question.params.sessionId]
  return "From a chat that you have left:" .. (title and (" “%s”"):format(words.cut(title, TITLE_CELLS)) or "")
end

--- Puts a question into its buffer.
---@param question orca.Question
---@param buf integer
---@param columns integer
function M.draw(question, buf, columns)
  local lines = {}
  local function add_prose(text, colour)
    for _, row in ipairs(words.wrapped(text, columns, PROSE_ROWS)) do
      table.insert(lines, { row, colour })
    end
  end
  local heading = M.heading(question)
  if heading then
    add_prose(heading, "OrcaWarning")
  end
  vim.list_extend(lines, question.lines)
  if question.offers_sandbox then
    add_prose(SANDBOX_OFFER, "OrcaDim")
  end
  api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  scratch.write(
    buf,
    0,
    -1,
    vim.tbl_map(function(line)
      return line[1]
    end, lines)
  )
  for row, line in ipairs(lines) do
    api.nvim_buf_set_extmark(buf, NAMESPACE, row - 1, 0, { end_col = #line[1], hl_group = line[2] })
  end
  question.shown_at = question.shown_at or vim.uv.now()
end

---@param lines [string, string?][]
---@param text? string
---@param colour? string
local function add(lines, text, colour)
  for _, line in ipairs(text and words.lines(text) or {}) do
    table.insert(
      lines,
      { line, colour == "diff" and DIFF_COLOURS[line:sub(1, 1)] or colour ~= "diff" and colour or nil }
    )
  end
end

--- Shows all of `text` as a question, and returns whether the user allows it.
---@async
---@param text string
---@param is_invited? boolean
---@return boolean
function M.confirm(text, is_invited)
  local lines = {}
  add(lines, text)
  return ask({ lines = lines, is_lasting = false, is_invited = is_invited }) ~= "deny"
end

daemon.handle("orca/approval", function(params)
  local preview, lines = params.preview, {}
  if preview.choices then
    add(lines, preview.title, "OrcaPrompt")
    for number, choice in ipairs(preview.choices) do
      add(lines, (has_positions(preview.choices) and number .. ". " or "- ") .. choice)
    end
    local decision, message = ask({ lines = lines, is_lasting = false, choices = preview.choices, params = params })
    return { decision = decision, message = message }
  end
  local is_code = params.arguments.code ~= nil
  local what = is_code and "this code" or "a command"
  local title = preview.command and preview.title:gsub(vim.pesc("`" .. preview.command .. "`"), what, 1)
  add(lines, (title or preview.title) .. "?", "OrcaPrompt")
  local how = preview.accessLabel and (" (%s)"):format(preview.accessLabel) or ""
  add(lines, preview.cwd and "In " .. vim.fn.fnamemodify(preview.cwd, ":~") .. how, "OrcaDim")
  add(lines, preview.command and (is_code and "" or "$ ") .. preview.command)
  for _, change in ipairs(preview.changes or {}) do
    add(lines, #preview.changes > 1 and words.one_line(places.label(change.uri)) or nil, "OrcaTool")
    add(lines, change.diff ~= "" and change.diff:gsub("\n$", "") or nil, "diff")
  end
  add(lines, preview.grant and ("A lasting yes covers %s."):format(preview.grant), "OrcaDim")
  local decision, message =
    ask({ lines = lines, is_lasting = preview.grant ~= nil, offers_sandbox = preview.offersSandbox, params = params })
  return { decision = decision, message = message }
end)

daemon.handle("orca/approval/withdrawn", function(params)
  for _, question in ipairs(open) do
    if
      question.params
      and question.params.sessionId == params.sessionId
      and question.params.callId == params.callId
    then
      settle(question, "deny")
    end
  end
end)

-- The daemon asks like this whether to trust changed settings, with the no first. Neovim's own handler takes the keys.
daemon.handle("window/showMessageRequest", function(params)
  return params.actions[M.confirm((params.message:gsub("^Orca: ", ""))) and #params.actions or 1]
end)

signals.on("event", function(event)
  local is_of_run = open[1] and not (open[1].params or open[1].is_invited)
  if is_of_run and (event.type == "result" or event.type == "error") then
    settle(open[1], "deny")
  end
end)

signals.on("opened", put_in_order)

signals.on("stopped", function()
  open = {}
end)

return M
