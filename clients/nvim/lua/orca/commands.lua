-- The subcommands of `:Orca`. Loading this wires the plugin up.
require("orca.diagnostics")
require("orca.drafts")
require("orca.files")
require("orca.leaving")

local answers = require("orca.answers")
local chat = require("orca.chat")
local choices = require("orca.choices")
local command_line = require("orca.command_line")
local commenting = require("orca.commenting")
local commit_message = require("orca.commit_message")
local comparing = require("orca.comparing")
local compat = require("orca.compat")
local copy_work = require("orca.copy_work")
local daemon = require("orca.daemon")
local focus = require("orca.focus")
local git = require("orca.git")
local history = require("orca.history")
local input = require("orca.input")
local mcp = require("orca.mcp")
local page = require("orca.page")
local places = require("orca.places")
local processes = require("orca.processes")
local prompts = require("orca.prompts")
local questions = require("orca.questions")
local quickfix = require("orca.quickfix")
local remarks = require("orca.remarks")
local remembered = require("orca.remembered")
local review = require("orca.review")
local scratch = require("orca.scratch")
local session = require("orca.session")
local settling = require("orca.settling")
local subagents = require("orca.subagents")
local task = require("orca.task")
local trust = require("orca.trust")
local undos = require("orca.undos")

local M = {}

---@class orca.Invocation
---@field text string This is the text that follows the subcommand.
---@field has_range boolean
---@field is_forced boolean
---@field first integer
---@field last integer
---@field typing_seconds? number This says how long ago the user began to type the command, if they have typed it.

---@class orca.Command
---@field [1] async fun(call: orca.Invocation)
--- This says which argument the command takes. If it is nil, the command takes none. In a list, `...` stands for any
--- text.
---@field takes? string[]|"text"|"file"|"branch"

---@param work function
---@param argument? any This is passed to `work`. By default it is the text that follows the subcommand.
local function with(work, argument)
  return function(call)
    work(argument or call.text)
  end
end

---@param verb orca.Verb
---@return orca.Command
local function settle(verb)
  local function run(call)
    settling.settle(verb, call)
  end
  return { run, takes = { "call", "file", "all", verb == "undo" and "because ..." or nil } }
end

--- Hands over the diagnostics of the lines or, if they have none, the findings there.
local function fix(call)
  local has_diagnostic = #prompts.problems(call) > 0
  if not has_diagnostic and #commenting.findings(call) > 0 then
    commenting.fix(call)
  else
    prompts.fix(call)
  end
end

--- Lists the changes, or has the work since a branch reviewed.
local function review_changes(call)
  if call.text == "" or call.text == "all" then
    quickfix.open()
  elseif prompts.code_review("review", call.text).outcome == "command" then
    task.fail(":Orca review takes a branch, or nothing.")
  end
end

local function code_review(call)
  prompts.code_review("code-review", call.text)
end

local function toggle()
  chat.toggle()
  if scratch.window_of(page.buf) then
    choices.ensure_model()
  end
end

local function isolated(call)
  prompts.start_chat(call.text, true)
end

local function set_trust(call)
  if call.text == "no" then
    trust.revoke()
  else
    trust.offer()
  end
end

local function allow(call)
  if session.plan_mode and not questions.first() then
    return prompts.slash("approve")
  elseif questions.came_within(call.typing_seconds) then
    task.fail("A question came while you were typing that. Look at it, and answer again.")
  end
  questions.answer(call.text ~= "" and call.text or "once")
end

local function deny(call)
  local question = questions.first()
  local reason = question and call.text == "?" and task.input("Why not, or what instead? ") or call.text
  if question == questions.first() then
    questions.answer("deny", reason ~= "" and reason or nil)
  end
end

--- Answers the open question. With none, the text is a prompt, since a reply may end in a question too. So is a text
--- that was begun before the question came.
local function answer(call)
  if questions.first() and not questions.came_within(call.typing_seconds) then
    questions.reply(call.text)
  else
    prompts.ask(call)
  end
end

local function withdraw()
  chat.write()
  session.take_back()
end

local function compact()
  session.request("orca/session/compact")
end

local function background(call)
  session.ensure()
  if call.text == "stop" then
    processes.stop()
  elseif call.text == "open" then
    processes.open()
  else
    processes.follow()
  end
end

local function restart()
  daemon.stop()
  session.ensure()
  task.say("The daemon is running.")
end

local function log()
  vim.cmd.split({ compat.log_path(), mods = { tab = vim.fn.tabpagenr() }, magic = { file = false } })
  vim.cmd("$")
end

---@type table<string, orca.Command>
local COMMANDS = {
  [""] = { toggle },
  ask = { prompts.ask, takes = "text" },
  edit = { prompts.edit, takes = "text" },
  fix = { fix },
  attach = { prompts.attach, takes = "file" },
  detach = { input.detach },
  send = { with(prompts.submit, {}) },
  queue = { with(prompts.submit, { queue = true }) },
  withdraw = { withdraw },
  approve = { with(prompts.slash, "approve") },
  earlier = { with(prompts.slash, "earlier") },
  retry = { with(prompts.slash, "retry") },
  dismiss = { answers.dismiss },
  stop = { session.stop },
  allow = { allow, takes = { "once", "session", "workspace", "sandbox" } },
  answer = { answer, takes = "text" },
  deny = { deny, takes = "text" },
  review = { review_changes, takes = "branch" },
  next = { with(review.step, 1) },
  previous = { with(review.step, -1) },
  diff = { comparing.compare },
  keep = settle("keep"),
  undo = settle("undo"),
  redo = { undos.redo },
  undone = { undos.bring_back },
  comment = { commenting.comment, takes = "text" },
  comments = {
    commenting.act,
    takes = { "send ...", "fix ...", "fix all", "dismiss ...", "dismiss all", "dismiss answered" },
  },
  ["code-review"] = { code_review, takes = "branch" },
  ["commit-message"] = { commit_message.draft },
  new = { with(prompts.start_chat), takes = "text" },
  isolated = { isolated, takes = "text" },
  apply = { with(copy_work.apply), takes = { "preview", "mine", "theirs", "redo" } },
  branch = { with(copy_work.branch), takes = "text" },
  discard = { copy_work.discard },
  sessions = { with(history.resume), takes = { "all" } },
  rewind = { with(history.rewind), takes = "text" },
  fork = { with(history.fork), takes = "text" },
  rename = { with(history.rename), takes = "text" },
  delete = { history.delete },
  export = { history.export },
  prompts = { history.reuse_prompt },
  compact = { compact },
  mode = { with(choices.mode), takes = { "plan", "ask", "edit", "sandbox", "auto" } },
  model = { with(choices.model), takes = "text" },
  effort = { with(choices.effort), takes = { "default", "none", "minimal", "low", "medium", "high", "xhigh", "max" } },
  provider = { choices.provider },
  trust = { set_trust, takes = { "no" } },
  grants = { remembered.grants },
  memory = { remembered.notes },
  processes = { background, takes = { "open", "stop" } },
  subagents = { with(subagents.act), takes = { "stop ...", "discard ..." } },
  mcp = { mcp.list },
  restart = { restart },
  log = { log },
}

--- Returns whether `text` is one of the arguments in `takes`.
---@param takes string[]
---@param text string
---@return boolean
local function is_among(takes, text)
  return vim.list_contains(takes, text) or vim.list_contains(takes, text:match("^%S*") .. " ...")
end

--- Runs a subcommand, or ends the task if the subcommand has no use for the text of the call.
---@async
---@param name string
---@param call orca.Invocation
local function carry_out(name, call)
  local command = COMMANDS[name] or task.fail(("There is no :Orca %s. For a prompt, use :Orca ask"):format(name))
  local takes = command.takes or {}
  remarks.dismiss()
  if call.text ~= "" and type(takes) == "table" and not is_among(takes, call.text) then
    task.fail((":Orca %s takes %s."):format(name, #takes > 0 and table.concat(takes, ", ") or "no argument"))
  end
  local run = name == "" and call.has_range and prompts.ask or command[1]
  if vim.api.nvim_get_current_buf() == input.buf then
    focus.without_stray_typing(run, call)
  else
    run(call)
  end
end

prompts.subcommands = vim.tbl_keys(COMMANDS)

function prompts.carry_out(name, text)
  local line = vim.fn.line(".")
  carry_out(name, { text = text, is_forced = false, has_range = false, first = line, last = line })
end

---@param given { args: string, bang: boolean, range: integer, line1: integer, line2: integer }
function M.run(given)
  local name, text = vim.trim(given.args):match("^(%S*)%s*(.*)$")
  local has_range = given.range > 0
  local call = { text = text, is_forced = given.bang, has_range = has_range, first = given.line1, last = given.line2 }
  call.typing_seconds = command_line.typing_seconds()
  task.run(carry_out, name, call)
end

---@param word string
---@param line string This is the command line up to the cursor.
---@return string[]
function M.complete(word, line)
  local name, rest = line:match("Or?c?a?!?%s+(%S+)%s+(.*)")
  local takes = not name and vim.tbl_keys(COMMANDS) or COMMANDS[name] and COMMANDS[name].takes
  if takes == "file" then
    return vim.fn.getcompletion(word, "file")
  elseif takes == "branch" then
    takes = git.branches(session.root or places.root())
  end
  local before, matches = (rest or word):sub(1, -#word - 1):gsub("%s+", " "), {}
  for _, each in ipairs(type(takes) == "table" and takes or {}) do
    local match = vim.startswith(each, before .. word) and each:match("^%S+", #before + 1)
    if match and match ~= "..." then
      matches[match] = true
    end
  end
  return vim.fn.sort(vim.tbl_keys(matches))
end

return M
