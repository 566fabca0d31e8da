-- The ways to send a prompt.
local chat = require("orca.chat")
local choices = require("orca.choices")
local input = require("orca.input")
local places = require("orca.places")
local questions = require("orca.questions")
local session = require("orca.session")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

--- Carries out a slash command as the `:Orca` command of its name. `orca.commands` sets it.
---@type async fun(name: string, text: string)
M.carry_out = nil
--- These are the names that `carry_out` takes. `orca.commands` sets them.
---@type string[]
M.subcommands = {}

--- Runs a slash command. If it refuses its argument, all that was `typed` goes back into the input.
---@async
---@param typed string
---@param name string
---@param argument string
local function run_command(typed, name, argument)
  local is_done, failure = pcall(M.carry_out, name, argument)
  if not is_done then
    if argument ~= "" and failure and failure.message then
      input.give_back({ text = typed, attachments = {} })
    end
    error(failure, 0)
  end
end

--- Returns whether the daemon has a slash command of this name for the chat.
---@async
---@param name string
---@return boolean
local function is_listed(name)
  local is_answered, listed = pcall(session.request, "orca/command/list")
  return not is_answered or vim.iter(listed.commands):any(function(command)
    return command.name == name
  end)
end

--- Sends a draft as `session.send` does. A slash command that only `:Orca` has gets the outcome `command`.
---@async
---@param draft orca.Draft
---@param options table
---@return table
local function deliver(draft, options)
  local name, argument = draft.text:match("^/(%S+)%s*(.*)$")
  if not vim.list_contains(M.subcommands, name) then
    return session.send(draft, options)
  end
  local is_sent, sent = pcall(session.send, vim.tbl_extend("force", draft, { is_command = true }), options)
  if is_sent then
    return sent
  elseif is_listed(name) then
    input.give_back(draft)
    error(sent, 0)
  end
  return { outcome = "command", command = name, argument = argument }
end

---@async
---@param draft orca.Draft
---@param options table
local function send(draft, options)
  if draft.text:sub(1, 1) ~= "/" then
    questions.move_on()
    local is_set_up, failure = session.while_sending(choices.ensure_model)
    if not is_set_up then
      input.give_back(draft)
      error(failure, 0)
    end
  end
  local win = places.window()
  if win then
    local position = { line = api.nvim_win_get_cursor(win)[1] - 1, character = 0 }
    options.active = { uri = places.uri(api.nvim_win_get_buf(win)), position = position }
  end
  if draft.text ~= "/earlier" then
    chat.follow()
  end
  local sent = deliver(draft, options)
  if sent.command then
    vim.tbl_map(input.attach, draft.attachments)
  end
  if sent.outcome == "command" then
    run_command(draft.text, sent.command, sent.argument)
  end
end

---@param call orca.Invocation
---@return table
local function selection(call)
  local buf = api.nvim_get_current_buf()
  return places.uri(buf) and input.lines_of(buf, call.first, call.last) or task.fail("This buffer is no file.")
end

--- Sends the command's text as a prompt, with its range attached. Without text, it opens the input.
---@async
---@param call orca.Invocation
function M.ask(call)
  if call.has_range then
    input.attach(selection(call))
  end
  if call.text == "" then
    chat.write()
    return choices.ensure_model()
  end
  send({ text = call.text, attachments = input.detach_loose() }, { typingSeconds = call.typing_seconds })
end

--- Starts a chat. If there is `text`, it is sent as the first prompt, with what is attached.
---@async
---@param text string
---@param is_isolated? boolean
function M.start_chat(text, is_isolated)
  chat.write()
  session.open(nil, is_isolated and session.chosen_mode or nil, is_isolated)
  if text ~= "" then -- in a task of its own, since a prompt that fails gives itself back
    task.run(send, { text = text, attachments = input.detach_loose() }, {})
  end
end

--- Sends what is in the input, unless it is empty.
---@async
---@param options { queue?: boolean }
function M.submit(options)
  local typed = { typingSeconds = input.typing_seconds() }
  local draft = input.take()
  if draft.text ~= "" or #draft.attachments > 0 then
    send(draft, vim.tbl_extend("force", options, typed))
  end
end

---@async
---@param call orca.Invocation
function M.edit(call)
  local lines = selection(call)
  local text = call.text ~= "" and call.text or task.input("What should change? ")
  if text ~= "" then
    send({ text = text, attachments = { lines } }, { editInPlace = true })
  end
end

--- Returns the messages of the diagnostics on the command's lines.
---@param call orca.Invocation
---@return string[]
function M.problems(call)
  local messages = {}
  for _, each in ipairs(vim.diagnostic.get(0)) do
    if each.lnum < call.last and (each.end_lnum or each.lnum) + 1 >= call.first then
      table.insert(messages, each.message)
    end
  end
  return messages
end

---@async
---@param call orca.Invocation
function M.fix(call)
  local lines, messages = selection(call), M.problems(call)
  if #messages == 0 then
    task.fail("There is no diagnostic here.")
  end
  send({ text = "Fix this problem: " .. table.concat(messages, "\n"), attachments = { lines } }, {})
end

--- Attaches the named file, which may be an image. Without a name it attaches the range, or else the current file.
---@param call orca.Invocation
function M.attach(call)
  local path = call.text ~= "" and vim.fn.fnamemodify(vim.fs.normalize((call.text:gsub("\\ ", " "))), ":p")
  if path and vim.fn.filereadable(path) == 0 then
    task.fail("There is no file " .. path)
  end
  input.attach(
    path and { uri = vim.uri_from_fname(path) } or call.has_range and selection(call) or { uri = selection(call).uri }
  )
  task.say(("The next prompt has %s."):format(words.plural(#input.attachments(), "attachment")))
end

--- Has the work since `base` reviewed, or with no base, the uncommitted work. Returns the daemon's answer.
---@async
---@param command "code-review"|"review"
---@param base string
---@return table
function M.code_review(command, base)
  local is_set_up, failure = session.while_sending(choices.ensure_model)
  if not is_set_up then
    error(failure, 0)
  end
  chat.follow()
  return session.send({ text = vim.trim(("/%s %s"):format(command, base)), attachments = {}, is_command = true }, {})
end

--- Sends a slash command, which must be one that the daemon carries out.
---@async
---@param command string This has no slash in front.
function M.slash(command)
  session.send({ text = "/" .. command, attachments = {}, is_command = true }, {})
end

return M
