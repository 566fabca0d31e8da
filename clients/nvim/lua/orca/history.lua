-- Earlier chats, and going back within one.
local chat = require("orca.chat")
local daemon = require("orca.daemon")
local input = require("orca.input")
local page = require("orca.page")
local session = require("orca.session")
local task = require("orca.task")
local transcript = require("orca.transcript")
local undos = require("orca.undos")
local words = require("orca.words")

local M = {}

---@async
---@param prompt string
---@param is_everywhere boolean
---@return table
local function choose_session(prompt, is_everywhere)
  session.ensure()
  local sessions = daemon.request("orca/session/list", { all = is_everywhere }).sessions
  if #sessions == 0 then
    task.fail("There are no chats here yet. :Orca sessions all lists those of other folders.")
  end
  return task.choose(prompt, sessions, function(each)
    local where = is_everywhere and each.cwd and "  " .. vim.fn.fnamemodify(each.cwd, ":~") or ""
    return ("%s  %s%s%s%s"):format(
      each.updatedAt:sub(1, 10),
      each.title,
      each.standingLabel ~= "" and ("  [%s]"):format(each.standingLabel) or "",
      where,
      each.sessionId == session.id and "  (open)" or ""
    )
  end)
end

--- Returns how many prompts come before the chosen one. That is the prompt that `number` names, or else the one under
--- the cursor in the chat, or else one that the user picks.
---@async
---@param prompt string
---@param number string
---@return integer
local function cut(prompt, number)
  local block = vim.api.nvim_get_current_buf() == page.buf and page.above(vim.fn.line(".") - 1, "prompt")
  session.ensure()
  local count = #session.prompts
  if count == 0 then
    task.fail("This chat has no prompt yet.")
  elseif number ~= "" then
    local is_one = number:find("^%d+$") and session.prompts[tonumber(number)]
    return is_one and tonumber(number, 10) - 1
      or task.fail(("Give the number of a prompt, from 1 to %d."):format(count))
  end
  return block and block.prompt
    or task.choose(prompt, vim.fn.range(0, count - 1), function(index)
      return words.cut(words.one_line(session.prompts[index + 1]:sub(1, 400)), 70)
    end)
end

---@async
---@param id string
---@param draft? orca.Draft
local function show(id, draft)
  session.open(id)
  chat.open()
  if draft then
    input.give_back(draft)
  end
end

---@async
---@param scope string
function M.resume(scope)
  local id = choose_session("Go on with", scope == "all").sessionId
  local is_open, failure = pcall(show, id)
  if not is_open and failure and failure.code == "locked" then
    task.choose(failure.message, { "Go on in a copy of it" })
    show(daemon.request("orca/session/fork", { sessionId = id }).sessionId)
  elseif not is_open then
    error(failure, 0)
  end
end

--- Writes into the chat what a rewind, or an undo that follows it, has done and left.
---@param done table
local function report(done)
  transcript.note("info", done.summary)
  if #done.notUndone > 0 then
    transcript.note("warning", table.concat(done.notUndone, "\n"))
  end
end

---@async
---@param number string
function M.rewind(number)
  local keep = cut("Rewind to before", number)
  local text, ways = session.prompts[keep + 1], { "the chat, and the agent's edits since", "the chat only" }
  local preview = session.request("orca/session/previewRewind", { keepPrompts = keep })
  local title = ("Rewind to before “%s”:"):format(words.cut(words.one_line(text:sub(1, 400)), 40))
  local way = task.choose(title, ways, function(each)
    return each == ways[1] and ("%s. %s"):format(each, preview.summary) or each
  end)
  local done = session.request("orca/session/rewind", { keepPrompts = keep, undoFiles = way == ways[1] })
  show(session.id, done.prompt)
  report(done)
  undos.offer(assert(session.id), done, nil, report)
end

--- Copies the chat, and shows the copy. If `number` names a prompt, or the cursor is in the chat above its last line,
--- the copy ends before that prompt.
---@async
---@param number string
function M.fork(number)
  local is_pointing = vim.api.nvim_get_current_buf() == page.buf and vim.fn.line(".") < vim.fn.line("$")
  local keep = (number ~= "" or is_pointing) and cut("Fork before", number) or nil
  local made = session.request("orca/session/fork", { keepPrompts = keep })
  show(made.sessionId, made.prompt)
  task.say("This is a copy of the chat. :Orca sessions leads back.")
end

---@async
---@param title string
function M.rename(title)
  session.request("orca/session/rename", { title = title ~= "" and title or task.input("Title: ") })
end

---@async
function M.delete()
  local chosen = choose_session("Delete", false)
  local discard = chosen.standing == "unapplied"
  local loss = discard and "The work in its copy is lost." or "Its changes to files stay, and can no longer be undone."
  task.choose(loss, { "Delete " .. chosen.title })
  if chosen.sessionId == session.id then
    session.open()
  end
  daemon.request("orca/session/delete", { sessionId = chosen.sessionId, discard = discard })
end

---@async
function M.reuse_prompt()
  session.ensure()
  local prompts = daemon.request("orca/prompt/list").prompts
  if #prompts == 0 then
    task.fail("There are no earlier prompts here.")
  end
  local text = task.choose("Reuse", prompts, function(each)
    return words.cut(words.one_line(each:sub(1, 400)), 70)
  end)
  chat.write()
  input.give_back({ text = text, attachments = {} })
end

--- Exports the chat as Markdown into a new buffer, for the user to write where they like.
---@async
function M.export()
  local text = session.request("orca/session/export").text
  vim.cmd.tabnew()
  vim.bo.modeline = false
  vim.bo.filetype = "markdown"
  vim.api.nvim_buf_set_lines(0, 0, -1, true, words.lines(vim.trim(text)))
  vim.bo.modified = false
  task.say("To keep it, :write it to a file.")
end

return M
