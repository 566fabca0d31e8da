-- What the user does with comments: writes them, sends them, and has findings fixed or dismisses them.
local chat = require("orca.chat")
local choices = require("orca.choices")
local comment_list = require("orca.comment_list")
local comments = require("orca.comments")
local input = require("orca.input")
local marks = require("orca.comment_marks")
local places = require("orca.places")
local scratch = require("orca.scratch")
local session = require("orca.session")
local task = require("orca.task")
local words = require("orca.words")
local writing = require("orca.writing")

local api = vim.api
local M = {}

local NAMESPACE = api.nvim_create_namespace("orca.commenting")

---@param chosen table[]
---@return string[]
local function ids_of(chosen)
  local ids = {}
  for _, comment in ipairs(chosen) do
    if not vim.list_contains(ids, comment.commentId) then
      table.insert(ids, comment.commentId)
    end
  end
  return ids
end

--- Returns the comments on the command's lines, or in its rows of the list.
---@param call orca.Invocation
---@return table[]
local function pointed_at(call)
  return comment_list.in_rows(call.first, call.last)
    or vim.tbl_map(function(each)
      return each.comment
    end, marks.in_lines(api.nvim_get_current_buf(), call.first, call.last))
end

--- Returns a form that adds a comment on these lines of the current buffer, wherever they are when it is saved.
---@param first integer
---@param last integer
---@return orca.Form
local function adding(first, last)
  local buf = api.nvim_get_current_buf()
  local place = places.uri(buf) and input.lines_of(buf, first, last) or task.fail("This buffer is no file.")
  local mark = api.nvim_buf_set_extmark(buf, NAMESPACE, first - 1, 0, { end_row = last - 1, end_right_gravity = true })
  local function save(text)
    if text == "" then
      return
    end
    session.ensure()
    local at = scratch.is_usable(buf) and api.nvim_buf_get_extmark_by_id(buf, NAMESPACE, mark, { details = true }) or {}
    place = at[1] and input.lines_of(buf, at[1] + 1, math.max(at[1], at[3].end_row) + 1) or place
    local added = session.request("orca/comment/add", { uri = place.uri, range = place.range, text = text })
    pcall(api.nvim_buf_del_extmark, buf, NAMESPACE, mark) -- the buffer may be gone
    task.say(("Added #%s. :Orca comments send sends all that wait."):format(added.commentId))
  end
  local lines = first == last and first or ("%d-%d"):format(first, last)
  return { title = ("Comment on %s:%s"):format(vim.fs.basename(places.label(place.uri)), lines), save = save }
end

--- Returns a form that replaces the text of a comment, or removes the comment if the text is empty. If the comment is
--- gone by then, the text becomes a new one in its place.
---@param comment table
---@return orca.Form
local function editing(comment)
  local function save(text)
    comments.refresh()
    local is_there = vim.iter(comments.all):any(function(each)
      return each.sessionId == comment.sessionId and each.commentId == comment.commentId
    end)
    if is_there and text == "" then
      session.request("orca/comment/remove", { commentIds = { comment.commentId } })
    elseif is_there then
      session.request("orca/comment/edit", { commentId = comment.commentId, text = text })
    elseif text ~= "" then
      session.request("orca/comment/add", { uri = comment.uri, range = comment.range, text = text })
    end
  end
  return { title = ("Edit #%s on %s"):format(comment.commentId, vim.fs.basename(comment.place)), save = save }
end

--- Returns the comment that the command means to edit: the one in the list's row, or else the user's own under the
--- cursor. With a range, that must be on just those lines.
---@param call orca.Invocation
---@return table?
local function to_edit(call)
  local rows = comment_list.in_rows(call.first, call.last)
  if rows then
    return rows[1]
  end
  local found = vim.iter(marks.in_lines(api.nvim_get_current_buf(), call.first, call.last)):rfind(function(each)
    return each.comment.author == "user" and (not call.has_range or each.first == call.first and each.last == call.last)
  end)
  return found and found.comment
end

--- Adds the command's text as a comment. Without text, it opens a window to write one, or to edit the one that is
--- there.
---@async
---@param call orca.Invocation
function M.comment(call)
  if call.text ~= "" then
    return writing.submit(adding(call.first, call.last), call.text)
  end
  local old = to_edit(call)
  writing.start(old and editing(old) or adding(call.first, call.last), old and old.text or "")
  session.ensure()
end

---@async
---@param method string
---@param params table
local function send(method, params)
  local is_sent, failure = session.while_sending(function()
    choices.ensure_model()
    chat.follow()
    local sent = session.request(method, params)
    return sent.outcome == "unsent" and task.fail(sent.message)
  end)
  return is_sent or error(failure, 0)
end

--- Returns the findings on the command's lines, or in its rows of the list.
---@param call orca.Invocation
---@return table[]
function M.findings(call)
  return vim.tbl_filter(function(comment)
    return comment.author == "agent"
  end, pointed_at(call))
end

---@async
---@param call orca.Invocation
function M.fix(call)
  local ids = ids_of(M.findings(call))
  if #ids == 0 then
    task.fail("No finding here. Try :Orca comments, or :Orca comments fix all")
  end
  send("orca/comment/send", { commentIds = ids })
end

---@async
---@param chosen table[]
---@param otherwise string This is what to say if nothing is chosen.
local function dismiss(chosen, otherwise)
  local ids = #chosen > 0 and ids_of(chosen) or task.fail(otherwise)
  session.request("orca/comment/remove", { commentIds = ids })
  task.say(("Dismissed %s."):format(#ids == 1 and "#" .. ids[1] or words.plural(#ids, "comment")))
end

--- Returns the comments that the command means to dismiss. Text that the user has not sent goes only if it is alone on
--- the cursor's line, or is chosen in the list or by a range.
---@param call orca.Invocation
---@return table[]
local function to_dismiss(call)
  local found = pointed_at(call)
  if call.has_range or #ids_of(found) < 2 then
    return found
  end
  local others = vim.tbl_filter(function(comment)
    return comment.author == "agent" or comment.status ~= "waiting"
  end, found)
  return #others > 0 and others or task.fail("Several comments are here. Name one: :Orca comments dismiss NUMBER")
end

--- Carries out `:Orca comments`. The daemon works out which comments are meant by numbers or by `all`.
---@async
---@param call orca.Invocation
function M.act(call)
  local action, rest = call.text:match("^(%S*)%s*(.*)$")
  if action == "" then
    comment_list.open()
  elseif action == "send" then
    comments.refresh() -- which takes over those that earlier chats have left
    send("orca/comment/send", { text = rest })
  elseif action == "fix" and rest == "" then
    M.fix(call)
  elseif action == "fix" then
    send("orca/session/send", { text = "/comments " .. call.text })
  elseif rest == "" then
    dismiss(to_dismiss(call), "No comment here. Try :Orca comments")
  elseif rest == "answered" then
    comments.refresh()
    local answered = vim.tbl_filter(function(comment)
      return comment.status == "answered"
    end, comments.all)
    dismiss(answered, "No comment has been answered.")
  else
    local sent = session.request("orca/session/send", { text = "/comments " .. call.text })
    return sent.outcome == "unsent" and task.fail(sent.message)
  end
end

return M
